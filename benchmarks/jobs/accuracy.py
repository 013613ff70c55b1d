"""How often the planted straggler is named, and how well a job's changes are predicted.

python -m benchmarks.jobs.accuracy FOLDER [PATTERN]    scores what `record` wrote
python -m benchmarks.jobs.accuracy                     scores random jobs of the tests' model, in which no GPU runs
"""

import random
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import hipstream_trace
from benchmarks.common import print_table
from hipstream_trace.analysis.render.report import gather
from hipstream_trace.analysis.traces.search import open_trace_set
from tests.support import cluster

_CAUSES = {"host": "host_late", "once": "host_late", "compute": "compute"}
_HEALTHY = ("healthy", "again", "slower")
_HARMLESS = 1.05  # a backlog or a bubble can swallow a pause, and then naming nobody is right too
_LAYERS = r"sgemm|xmma_gemm|^layer"
_SEEDS = range(4000, 4010)  # the tests use others


def modelled(folder):
    """Named as `record` names its jobs. A set has its own size and noise."""
    for seed in _SEEDS:
        for shape in cluster.SHAPES:
            chance = random.Random(f"{seed} {shape.__name__}")
            size, late = (size := chance.choice((4, 6, 8))), chance.randrange(size)
            pause, noise = chance.uniform(3000, 20_000), chance.choice((0, 0.003, 0.01))
            faults = {
                "healthy": [],
                f"host{late}": [cluster.Fault(late, pause=pause)],
                f"compute{late}": [cluster.Fault(late, slowdown=chance.uniform(1.2, 2))],
                f"once{late}": [cluster.Fault(late, pause=chance.uniform(8000, 30_000), step=chance.randrange(4))],
                "rotating": [cluster.Fault((late + step) % size, pause=pause, step=step) for step in range(4)],
                "most": [cluster.Fault(rank, pause=pause) for rank in range(size) if rank != late],
                "slower": [cluster.Fault(rank, slowdown=2) for rank in range(size)],
            }
            for name, own in faults.items():
                ranks = cluster.simulate(shape, *own, size=size, seed=seed, noise=noise)
                cluster.save(ranks, folder / f"{seed}-{shape.__name__}-{name}", apart=True)


def score(folder, pattern="*-*-*"):
    """Times are those of the steps' own work: a host that runs ahead leaves a backlog of any length before them."""
    seen = defaultdict(lambda: defaultdict(list))
    for job in sorted(folder.glob(pattern)):
        name, shape, fault, rank = re.fullmatch(r"(\w+)-(\w+)-([a-z]+)(\d*)", job.name).groups()
        analysis, is_costly, results = gather([open_trace_set([job]).held()]).analysis, False, {}
        # A spinning kernel ends only in its process's next turn, so twice the cycles do not take twice as long.
        spins = fault == "slower" and any("spin_kernel" in top.name for top in analysis.devices[0].top_kernels)
        if fault not in ("healthy", "again") and not spins:
            steps, healthy = (
                hipstream_trace.load(path).select(range="ProfilerStep#*")
                for path in (job, folder / f"{name}-{shape}-healthy")
            )
            change = {"speedup": {_LAYERS: 2}} if fault == "slower" else {"without": "straggler"}
            found, true_ns = steps.predict(as_traced=True, **change), healthy.metrics()["wall_ns"]
            if is_costly := found["recorded_ns"] > _HARMLESS * true_ns:
                kind, error = next(iter(change)), found["predicted_ns"] / true_ns - 1
                results = {kind: abs(error), f"{kind} held": found["low_ns"] <= true_ns <= found["high_ns"]}
                times = (found[key] / true_ns for key in ("recorded_ns", "low_ns", "predicted_ns", "high_ns"))
                print(job.name, *(f"{ratio:.3f}" for ratio in times), file=sys.stderr)
        late = analysis.straggler or analysis.unequal_stage
        named, planted = late and (late.rank, late.cause), rank and (int(rank), _CAUSES[fault])
        if fault in _HEALTHY:
            results["healthy"] = not named
        elif rank:
            results["planted" if is_costly else "harmless"] = named == planted or not (is_costly or named)
        if not all(results.get(key, True) for key in ("healthy", "planted", "harmless")):
            print("wrong:", job.name, late, file=sys.stderr)
        for key, value in results.items():
            seen[shape][key].append(value)
            seen["all"][key].append(value)
    headings = ("Shape", "Planted", "Harmless", "Healthy", "--without straggler", "--speedup")
    print_table(headings, (_row(shape, seen[shape]) for shape in sorted(seen, key="all".__eq__)))


def _row(shape, seen):
    def share(values):
        return f"{sum(values)} of {len(values)}"

    def errors(kind):
        own = seen[kind] or [float("nan")]
        within, held = share([error <= 0.15 for error in own]), share(seen[f"{kind} held"])
        return f"median {median(own):.1%}, worst {max(own):.1%}, {within} within 15%, range holds {held}"

    return (
        shape,
        *(share(seen[key]) for key in ("planted", "harmless", "healthy")),
        errors("without"),
        errors("speedup"),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        score(Path(sys.argv[1]), *sys.argv[2:])
    else:
        with TemporaryDirectory() as scratch:
            modelled(Path(scratch))
            score(Path(scratch))
