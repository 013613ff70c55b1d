"""The workloads, untraced, against native builds of the programs that they replicate. Needs a GPU."""

import argparse
import re
import subprocess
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
    native, ours = defaultdict(list), defaultdict(list)
    for _ in range(options.rounds):
        for name, (pattern, unit) in FIGURES.items():
            output = subprocess.run([options.programs / name], capture_output=True, text=True, check=True).stdout
            figures = [float(item) * unit for item in re.findall(pattern, output)]
            for timing, figure in zip(run_child(name, options.backend, {})["timings"], figures, strict=True):
                native[name, timing["label"]].append(figure)
                ours[name, timing["label"]].append(timing["ns"])
    rows = [(key, median(native[key]), median(ours[key])) for key in native]
    print_table(
        ("Workload", "Native ms", "Python ms", "Difference"),
        [(": ".join(key), f"{a / 1e6:.2f}", f"{b / 1e6:.2f}", f"{b / a - 1:+.0%}") for key, a, b in rows],
    )


if __name__ == "__main__":
    main()
