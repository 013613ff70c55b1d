"""Whether `run`'s calibration gives the workloads' untraced times: python -m benchmarks.calibration FOLDER [--record]

Each round calibrates anew, and runs each launch-bound workload with the tracer and without.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import hipstream_trace
from benchmarks.common import COMMAND, print_table

ROUNDS = 15
SETTINGS = {
    "graph": ["steps=100", "elements=65536"],
    "launch": ["kernel_us=0", "streams=2,16", "warmup_rounds=2", "dispatches=100"],
}


def record(folder):
    for number in range(1, ROUNDS + 1):
        environment = os.environ | {"XDG_CACHE_HOME": str(folder / f"cache-{number}")}
        for name, settings in SETTINGS.items():
            options = ["--untraced", "-o", folder / f"{name}-{number}", *(f"--set={setting}" for setting in settings)]
            subprocess.run([*COMMAND, "run", name, *options], env=environment, stdout=subprocess.DEVNULL, check=True)


def main(folder, *options):
    if "--record" in options:
        record(Path(folder))
    found = defaultdict(list)
    for manifest in sorted(Path(folder).glob("*/manifest.json")):
        run, trace = json.loads(manifest.read_text())["run"], hipstream_trace.load(manifest.parent)
        for timing in run["timings"]:
            if timing["range"] != "with graph":  # that includes the capture, before the first kernel
                prediction = trace.select(range=timing["range"]).predict()
                times = prediction["recorded_ns"], prediction["baseline_ns"], timing["untraced_ns"]
                found[f"{run['workload']}, {timing['range']}"].append(times)
    rows = []
    for name, rounds in found.items():
        traced, baseline, real = map(median, zip(*rounds, strict=True))
        errors = f"{median(abs(ns / real - 1) for _, ns, _ in rounds):.1%}"
        rows.append(
            [name, *(f"{ns / 1e6:.2f}" for ns in (traced, baseline, real)), f"{baseline / real - 1:+.1%}", errors]
        )
    print_table(("Work", "Traced ms", "Baseline", "Untraced", "Error", "A single run's median error"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
