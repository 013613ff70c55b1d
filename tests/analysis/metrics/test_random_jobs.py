"""Ranges and steps of random jobs, against sets of microseconds."""

import random
from collections import defaultdict
from typing import NamedTuple

import pytest

from tests.analysis.metrics.test_steps import job
from tests.support.scene import GPU, US, Scene
from tests.support.tools import subset

STEPS, RANGES = 5, ("a", "b", "c")


class Operation(NamedTuple):
    rank: int
    gpu: tuple[int, int]
    step: int
    range: str
    occurrence: int
    kind: str
    start: int
    end: int


def random_rank(chance, rank):
    """Each step holds three ranges, and each of those up to three launches on any of two GPUs' two streams."""
    scene, operations, free = Scene(origin=10**12 * (rank + 1)), [], defaultdict(int)
    for step in range(STEPS):
        scene.range("step", 30 * step, 30 * step + 30)
        for at in range(30 * step, 30 * step + 30, 10):
            scene.range(name := chance.choice(RANGES), at, at + 10)
            for call in range(at, at + chance.randint(at % 30 == 0, 3)):
                stream, kind = chance.randint(1, 4), chance.choice(["work", "work", "ncclKernel", "h2d"])
                start = max(free[stream], call + 1) + chance.choice([0, 0, 9])
                free[stream] = end = start + chance.randint(1, 40)
                where = {"stream": stream, "call": (call, call + 1), "device": GPU + stream % 2}
                scene.copy(kind, start, end, **where) if kind == "h2d" else scene.kernel(start, end, name=kind, **where)
                operations.append(Operation(rank, (rank, stream % 2), step, name, at, kind, start, end))
    return scene, operations


def by(field, operations):
    groups = defaultdict(list)
    for operation in operations:
        groups[getattr(operation, field)].append(operation)
    return groups


def running(operations, kind=None):
    return {time for op in operations if kind in (None, op.kind) for time in range(op.start, op.end)}


def hull(operations):
    return set(range(min(op.start for op in operations), max(op.end for op in operations)))


def covered(operations, by_range):
    return set().union(*map(hull, by("occurrence", operations).values())) if by_range else hull(operations)


def expected(everything, chosen, *, by_range, skipped=()):
    """The metrics of the chosen operations, and their steps' times."""
    sums, spans, walls, slowest = defaultdict(int), [], [], defaultdict(int)
    for gpu, mine in by("gpu", chosen).items():
        compute, span = running(by("gpu", everything)[gpu], "work"), covered(mine, by_range)
        spans.append(len(span))
        sums["busy_ns"] += len(running(mine + by("gpu", skipped)[gpu]) & span)
        sums["compute_ns"] += len(running(mine, "work"))
        sums["could_hide"] += len(span & compute)
        for name, kind in (("copy", "h2d"), ("comm", "ncclKernel")):
            sums[f"{name}_hidden_ns"] += len(running(mine, kind) & compute)
            sums[f"{name}_exposed_ns"] += len(running(mine, kind) - compute)
    for rank, mine in by("rank", chosen).items():
        walls.append(len(covered(mine, by_range)))
        previous = None
        for step, work in by("step", by("rank", everything)[rank]).items():
            previous = min(hull(work)) if previous is None else previous
            end = max(previous, *(op.end for op in work))
            if step in by("step", mine):
                slowest[step] = max(slowest[step], end - previous)
            previous = end
    most = min(sums.pop("could_hide"), sums["copy_hidden_ns"] + sums["copy_exposed_ns"])
    times = [US * slowest[step] for step in sorted(slowest)]
    return {name: US * time for name, time in sums.items()} | {
        "span_ns": US * sum(spans),
        "wall_ns": US * max(walls),
        "busy_share": sums["busy_ns"] / sum(spans),
        "overlap_efficiency": sums["copy_hidden_ns"] / most if most else None,
        "step_count": len(times),
        "step_time_mean_ns": round(sum(times) / len(times)),
        "step_time_p50_ns": sorted(times)[(len(times) - 1) // 2],
        "step_time_max_ns": max(times),
    }, times


@pytest.mark.parametrize("seed", range(12))
def test_random_jobs(cli, tmp_path, seed):
    chance = random.Random(seed)
    scenes, ranks = zip(*(random_rank(chance, rank) for rank in range(2)), strict=True)
    everything, trace = [op for rank in ranks for op in rank], job(tmp_path / "job", *scenes)
    if seed % 2:
        cli("ingest", trace, "-o", trace := "stored")
    for names, skip in (((), 0), ((), 2), (("a",), 0), (("a", "b"), 0), (("b", "c"), 1)):
        options = [word for name in names for word in ("--range", name)] + (["--skip", skip] if skip else [])
        document = cli("analyze", trace, "--steps", "step", "--json", *options).json
        chosen = [op for op in everything if op.step >= skip and op.range in (names or RANGES)]
        skipped = [op for op in everything if op.step < skip and op.range in (names or RANGES)]
        metrics, times = expected(everything, chosen, by_range=bool(names), skipped=skipped)
        assert subset(document["metrics"], metrics) == metrics
        assert [step["time_ns"] for step in document["steps"]] == times
        rows = {row["name"]: row["metrics"] for row in document["ranges"]}
        for name, work in by("range", chosen).items():
            metrics, _ = expected(everything, work, by_range=True)
            assert subset(rows[name], metrics) == metrics
