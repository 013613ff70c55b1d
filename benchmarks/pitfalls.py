"""Is each planted cause found first, and gone once fixed? Recording needs an NVIDIA GPU and PyTorch."""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import hipstream_trace
from benchmarks.common import print_table, run_child
from hipstream_trace.cli.recording.plan import for_workload
from hipstream_trace.workloads.pitfalls import LESSONS

SIZES = {
    "small": {"streams": "2", "elements": "1048576", "kernel_us": "500"},
    "default": {},
    "large": {"streams": "8", "elements": "16777216", "kernel_us": "4000"},
}
TRACERS = ("cupti", "torch")


def file_of(folder, tracer, size, cause, fixed):
    return folder / f"{tracer}-{size}-{cause}-{'fixed' if fixed else 'broken'}.json"


def record(folder):
    folder.mkdir(parents=True, exist_ok=True)
    by_environment = defaultdict(dict)  # PyTorch is slow to start, so one process records all that it can
    for size, cause, fixed in product(SIZES, LESSONS, (False, True)):
        settings = SIZES[size] | {"cause": cause, "fixed": str(fixed)}
        run_child("pitfalls", "cuda", settings, file_of(folder, "cupti", size, cause, fixed))
        environment = tuple(for_workload("pitfalls", "cuda", settings, {}).environment().items())
        by_environment[environment][str(file_of(folder, "torch", size, cause, fixed))] = settings
    for environment, files in by_environment.items():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.torch_recording", json.dumps(files)], env=dict(environment), check=True
        )


def judge(folder, tracer, size, cause):
    """Whether it is right, the time that it calls lost, and the time that the fix saved."""
    broken, fixed = (hipstream_trace.load(file_of(folder, tracer, size, cause, mended)) for mended in (False, True))
    before, after = ({finding["cause"]: finding["lost_ns"] for finding in trace.explain()} for trace in (broken, fixed))
    right = next(iter(before), None) == cause and cause not in after
    if not right:
        print(f"{tracer} {size} {cause}: broken {before}, fixed {after}", file=sys.stderr)
    return right, before.get(cause, 0), broken.metrics()["span_ns"] - fixed.metrics()["span_ns"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the recordings are, or go")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if options.record:
        record(options.folder)
    rows = []
    for cause, tracer in product(LESSONS, TRACERS):
        found = [judge(options.folder, tracer, size, cause) for size in SIZES]
        figures = [f"{lost / 1e6:.2f} / {saved / 1e6:.2f}" for _, lost, saved in found]
        rows.append((f"`{cause}`", tracer, f"{sum(right for right, _, _ in found)} of {len(found)}", *figures))
    print_table(("Cause", "Tracer", "Right", *(f"{size}: lost / saved ms" for size in SIZES)), rows)


if __name__ == "__main__":
    main()
