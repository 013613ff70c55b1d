"""How often compare is right about single runs: python -m benchmarks.twins.accuracy FOLDER

Each recording is compared with the twins of two other rounds. A plant can hide behind the GPU or the host, so its
real size is measured, on the fastest tenth of the steps of all rounds: the host's noise spares those. The stalls
add up to the same time as the plant in the host, and take its size.
"""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import quantiles

from hipstream_trace.analysis.gates.compare import compare
from hipstream_trace.analysis.gates.verdicts import Limits
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.ranks.search import open_trace_set

NEXT_ROUNDS = 2
"""The rounds that each twin is compared with."""


def outcomes_of(program):
    """By version: its slowdown, and each comparison's outcome with the measured growth."""
    runs = {
        tuple(file.name.partition(".")[0].rsplit("-", 1)): open_trace_set([file]).held() for file in program.iterdir()
    }
    steps = {key: [step.time_ns for step in summarise(run).steps] for key, run in runs.items()}
    rounds, times, found = sorted({number for _, number in runs}), defaultdict(list), defaultdict(list)
    for (version, number), new in runs.items():
        kind = "twin" if version.startswith("twin") else version
        times[kind] += steps[version, number][1:]  # the first begins with its GPU work, after a plant in the host
        for ahead in range(1, NEXT_ROUNDS + 1):
            for twin in ("twin-a", "twin-b"):
                base = twin, rounds[(rounds.index(number) + ahead) % len(rounds)]
                outcome = compare([runs[base]], [new], Limits()).outcome
                found[kind].append((outcome, sum(steps[version, number]) / sum(steps[base]) - 1))
    quiet = {kind: quantiles(times["host" if kind == "stalls" else kind], n=10)[0] for kind in times}
    return {kind: (quiet[kind] / quiet["twin"] - 1, found[kind]) for kind in sorted(found)}


def main(folder):
    programs, limit = sorted(path for path in Path(folder).iterdir() if path.is_dir()), Limits().span_growth
    totals = defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for program, versions in zip(programs, pool.map(outcomes_of, programs), strict=True):
            for version, (slowdown, found) in versions.items():
                counts = Counter(outcome for outcome, _ in found)
                counts["past the limit"] = sum(growth > limit for _, growth in found)
                print(f"{program.name} {version} {slowdown:+.1%}: {dict(counts)}", flush=True)
                size = "of twice the limit or more" if slowdown >= 2 * limit else "smaller"
                totals["twin" if version == "twin" else f"{version}, {size}"] += counts
    print("\n| Version | Pass | Fail | Cannot tell | Measured past the limit |\n|---|---|---|---|---|")
    for version, counts in sorted(totals.items()):
        cells = (counts[key] for key in ("pass", "fail", "cannot_tell", "past the limit"))
        print(f"| {version} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
