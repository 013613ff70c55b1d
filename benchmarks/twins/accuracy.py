"""How often compare is right about single runs: python -m benchmarks.twins.accuracy FOLDER

Every twin is the BASE of every recording from another round. A version counts as a regression if its median step
is slower than the twins' by twice the limit, and as harmless if the plant hid behind the GPU or the host.
"""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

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
    steps = {key: summarise(run, brief=True).metrics["step_time_mean_ns"] for key, run in runs.items()}
    rounds, times, found = sorted({number for _, number in runs}), defaultdict(list), defaultdict(list)
    for (version, number), new in runs.items():
        kind = "twin" if version.startswith("twin") else version
        times[kind].append(steps[version, number])
        for ahead in range(1, NEXT_ROUNDS + 1):
            for twin in ("twin-a", "twin-b"):
                base = twin, rounds[(rounds.index(number) + ahead) % len(rounds)]
                outcome = compare([runs[base]], [new], Limits()).outcome
                found[kind].append((outcome, steps[version, number] / steps[base] - 1))
    return {kind: (median(times[kind]) / median(times["twin"]) - 1, found[kind]) for kind in sorted(found)}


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
