"""How often compare is right about single runs: python -m benchmarks.twins.accuracy FOLDER

Each recording is compared with the twins of two other rounds. Two kinds of plant can hide, and are then harmless: a
larger batch that adds less GPU time than the limit, and host code in a program whose best run still keeps the GPU busy.
"""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from hipstream_trace.analysis.gates.compare import compare
from hipstream_trace.analysis.gates.verdicts import Limits
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.traces.search import open_trace_set

NEXT_ROUNDS = 2
LIMIT = Limits().span_growth


def outcomes_of(program):
    """By version, how often each outcome came."""
    runs = {
        tuple(file.name.partition(".")[0].rsplit("-", 1)): open_trace_set([file]).held() for file in program.iterdir()
    }
    metrics = {key: summarise(run, brief=True).metrics for key, run in runs.items()}
    rounds, found = sorted({number for _, number in runs}), defaultdict(Counter)

    def values(version, name):
        return [metrics[version, number][name] for number in rounds]

    added = median(values("batch", "busy_ns")) - median(values("twin-a", "busy_ns"))
    hidden = {"batch"} if added < LIMIT * min(values("twin-a", "wall_ns")) else set()
    hidden |= {"host", "stalls"} if max(values("host", "busy_share")) > 1 / (1 + LIMIT) else set()
    for (version, number), new in runs.items():
        counts = found["twin" if version.startswith("twin") else "a plant that hides" if version in hidden else version]
        for ahead in range(1, NEXT_ROUNDS + 1):
            for twin in ("twin-a", "twin-b"):
                base = twin, rounds[(rounds.index(number) + ahead) % len(rounds)]
                counts[compare([runs[base]], [new], Limits()).outcome] += 1
                counts["past the limit"] += metrics[version, number]["wall_ns"] > (1 + LIMIT) * metrics[base]["wall_ns"]
    return found


def main(folder):
    programs, totals = sorted(path for path in Path(folder).iterdir() if path.is_dir()), defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for program, versions in zip(programs, pool.map(outcomes_of, programs), strict=True):
            for version, counts in sorted(versions.items()):
                print(f"{program.name}, {version}: {dict(counts)}", flush=True)
                totals[version] += counts
    print("\n| Version | Pass | Fail | Cannot tell | Measured past the limit |\n|---|---|---|---|---|")
    for version, counts in sorted(totals.items()):
        cells = (counts[key] for key in ("pass", "fail", "cannot_tell", "past the limit"))
        print(f"| {version} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
