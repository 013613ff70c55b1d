"""The workloads, untraced, against native builds of the programs that they replicate. Needs a GPU."""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.common import print_table, run_child

# How each native program prints its times, and nanoseconds per unit.
FIGURES = {"overlap": (r"([\d.]+) ms", 1e6), "graph": (r"([\d.]+) millisec", 1e6), "launch": (r"\|\s*([\d.]+)", 1e3)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="a folder with the executables overlap, graph and launch")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    native, ours, bare = defaultdict(list), defaultdict(list), defaultdict(list)
    for _ in range(options.rounds):
        if options.backend == "cuda":
            for label, ns in json.loads(
                subprocess.check_output([sys.executable, "-m", "benchmarks.bare_launch"])
            ).items():
                bare["launch", label].append(ns)
        for name, (pattern, unit) in FIGURES.items():
            output = subprocess.run([options.programs / name], capture_output=True, text=True, check=True).stdout
            figures = [float(item) * unit for item in re.findall(pattern, output)]
            for timing, figure in zip(run_child(name, options.backend, {})["timings"], figures, strict=True):
                native[name, timing["label"]].append(figure)
                ours[name, timing["label"]].append(timing["ns"])

    def difference(times, key):
        return f"{median(times[key]) / median(native[key]) - 1:+.0%}" if key in times else ""

    print_table(
        ("Workload", "Native ms", "Python ms", "Difference", "Without the binding"),
        [
            (
                ": ".join(key),
                *(f"{median(times[key]) / 1e6:.2f}" for times in (native, ours)),
                difference(ours, key),
                difference(bare, key),
            )
            for key in native
        ],
    )


if __name__ == "__main__":
    main()
