"""Deeply nested ranges get the metrics that each would get if it were measured apart."""

import random

import pytest

from hipstream_trace.analysis.metrics import ranges
from tests.support import writers
from tests.support.scene import GPU, Scene


def tangle(seed, rank):
    """Work that overlaps, on two GPUs and out of its launches' order, in steps and in ranges that nest or cross."""
    chance, scene = random.Random(f"{seed} {rank}"), Scene(pid=rank + 1, rank=rank)
    for at in range(0, 600, 10):
        start, stream = at + chance.choice((3, 5, 40, 90)), chance.randrange(1, 7)
        times, device = (start, start + chance.choice((0, 4, 12, 70))), GPU + (stream > 4) * (seed % 2)
        if chance.random() < 0.3:
            scene.copy(chance.choice(("h2d", "d2h")), *times, stream, call=(at, at + 2), device=device)
        else:
            name = chance.choice(("work", "work", "ncclDevKernel_Generic"))
            scene.kernel(*times, stream, call=(at, at + chance.choice((1, 2))), name=name, device=device)
    for number in range(40):
        scene.range(f"range {number % 35}", first := chance.randrange(620), chance.randrange(first + 1, 700))
    for step in range(5):
        scene.range(f"ProfilerStep#{step}", 110 * step, 110 * step + 95)
    return scene


@pytest.mark.parametrize("seed", range(8))
def test_both_ways_of_measuring_agree(cli, tmp_path, monkeypatch, seed):
    for rank in range(1 + seed // 4):
        writers.rocpd(tangle(seed, rank), tmp_path / "job")
    for selection in ([], ["--from", "100us", "--to", "400us"], ["--range", "ProfilerStep#*"], ["--skip", "2"]):
        found = []
        for depth in (0, 10**9):
            monkeypatch.setattr(ranges, "DEEP", depth)
            found.append(cli("analyze", "job", "--json", *selection).json["ranges"])
        assert found[0] == found[1] and len(found[0]) > 10
