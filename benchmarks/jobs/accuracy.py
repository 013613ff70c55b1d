"""How often the planted straggler is named, and how well its cost is predicted.

python -m benchmarks.jobs.accuracy FOLDER    scores what `record` wrote
python -m benchmarks.jobs.accuracy           scores random jobs of the tests' model, in which no GPU runs
"""

import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import hipstream_trace
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.traces.search import open_trace_set
from tests.support import cluster

_CAUSES = {"host": "host_late", "once": "host_late", "compute": "compute"}
_KINDS = ("costly", "harmless", "healthy")
_HARMLESS = 1.05  # a backlog or a bubble can swallow a pause, and then naming nobody is right too
_SEEDS = range(2000, 2010)  # the tests use others


def modelled(folder):
    """Named as `record` names its jobs. A set has its own size and noise."""
    for seed in _SEEDS:
        for shape in cluster.SHAPES:
            chance = random.Random(f"{seed} {shape.__name__}")
            size, late = (size := chance.choice((4, 6, 8))), chance.randrange(size)
            faults = {
                "healthy": None,
                f"host{late}": cluster.Fault(late, pause=chance.uniform(3000, 20_000)),
                f"compute{late}": cluster.Fault(late, slowdown=chance.uniform(1.2, 2)),
                f"once{late}": cluster.Fault(late, pause=chance.uniform(8000, 30_000), step=chance.randrange(4)),
            }
            noise = chance.choice((0.01, 0.03, 0.1))
            for name, fault in faults.items():
                ranks = cluster.simulate(shape, fault, size=size, seed=seed, noise=noise)
                cluster.save(ranks, folder / f"{seed}-{shape.__name__}-{name}", apart=True)


def score(folder):
    """Times are those of the steps' own work: a host that runs ahead leaves a backlog of any length before them."""
    counts, errors = defaultdict(Counter), defaultdict(list)
    for job in sorted(folder.glob("*-*-*")):
        name, shape, fault, rank = re.fullmatch(r"(\w+)-(\w+)-([a-z]+)(\d*)", job.name).groups()
        found, kind = summarise(open_trace_set([job])).straggler, "healthy"
        if rank:
            steps, balanced = (
                hipstream_trace.load(path).select(range="ProfilerStep#*")
                for path in (job, folder / f"{name}-{shape}-healthy")
            )
            prediction, balanced_ns = steps.predict(without="straggler", as_traced=True), balanced.metrics()["wall_ns"]
            kind = "costly" if prediction["recorded_ns"] > _HARMLESS * balanced_ns else "harmless"
        planted, named = (int(rank), _CAUSES[fault]) if rank else None, found and (found.rank, found.cause)
        right = named in {"healthy": [None], "costly": [planted], "harmless": [planted, None]}[kind]
        counts[shape].update([kind, *[f"{kind} right"] * right])
        if not right:
            print("wrong:", job.name, found)
        if kind == "costly":
            errors[shape].append(abs(prediction["predicted_ns"] / balanced_ns - 1))
    for shape, own in errors.items():
        verdicts = ", ".join(f"{kind} {counts[shape][f'{kind} right']} of {counts[shape][kind]}" for kind in _KINDS)
        within = sum(error <= 0.15 for error in own)
        print(f"{shape}: {verdicts}; median error {median(own):.1%}, worst {max(own):.0%}, {within} within 15%")


if __name__ == "__main__":
    if sys.argv[1:]:
        score(Path(sys.argv[1]))
    else:
        with TemporaryDirectory() as scratch:
            modelled(Path(scratch))
            score(Path(scratch))
