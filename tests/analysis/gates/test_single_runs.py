"""With one run a side, the host's noise neither fails a program nor hides its slowdown."""

import random

import pytest

from tests.support.scene import Scene
from tests.support.tools import FIXTURES

LAUNCHES, STEPS = 20, 12


def program(pace=1.0, kernel=20, pauses=(), loader=0, syncs=False, jitter=0.0, calls=True, steps=STEPS, sleep=0):
    """Each step uploads, and then launches 20 kernels, 50 µs apart. `pauses` is 500 µs in each of these steps."""
    scene, chance, host, gpu = Scene(), random.Random(pace), 0.0, 0.0

    def work(time):
        return time * pace * (1 + jitter * chance.expovariate(1))

    for step in range(steps):
        begun, host = host, host + work(loader + 500 * (step in pauses)) + sleep * (1 + (step % 4 == 1) * 9)
        for number in range(LAUNCHES):
            call = (start := host + work(45), host := start + work(5))
            scene.kernel(start := max(gpu, host + 3), gpu := start + kernel, call=calls and call, name=f"k{number % 7}")
            if calls and (syncs or number == LAUNCHES - 1):
                scene.call("hipDeviceSynchronize", host + 0.5, host := gpu + 2)
        scene.range(f"ProfilerStep#{step}", begun, host := max(host, gpu))
    return scene


@pytest.mark.parametrize("jitter", [0, 0.1])
@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"pace": 1.01}, 0),
        ({"pace": 0.8}, 0),
        ({"pace": 1.2}, 3),
        ({"pace": 2}, 3),
        ({"pace": 10}, 1),
        ({"kernel": 58}, 1),
        ({"syncs": True}, 1),
        ({"loader": 110}, 1),
        ({"loader": 110, "pace": 1.2}, 1),
        ({"loader": 130, "pace": 0.9}, 1),
        ({"loader": 300, "pace": 0.5}, 1),
        ({"pauses": (2, 6, 7)}, 1),
        ({"pauses": (2, 6, 7), "steps": 10}, 1),
    ],
    ids=str,
)
def test_what_changed_decides(cli, save, change, status, jitter):
    assert cli("compare", save(program(jitter=jitter)), save(program(jitter=jitter, **change))).status == status


@pytest.mark.parametrize(("change", "status"), [({"pace": 1.2}, 3), ({"loader": 110}, 1)], ids=str)
def test_without_calls_the_gaps_stand_for_the_host(cli, save, change, status):
    assert cli("compare", save(program(calls=False)), save(program(calls=False, **change))).status == status


def test_a_gpu_bound_program_passes_on_a_slower_host(cli, save):
    assert cli("compare", save(program(kernel=200)), save(program(kernel=200, pace=1.5))).status == 0


def test_a_run_that_is_far_faster_than_any_lucky_host_passes(cli, save):
    assert cli("compare", save(program(kernel=5)), save(program(kernel=5, pace=0.27, loader=150))).status == 0


@pytest.mark.parametrize("jitter", [0, 0.1])
@pytest.mark.parametrize(("change", "status"), [({"pace": 0.6}, 0), ({"pace": 1.6, "kernel": 250}, 1)], ids=str)
def test_waits_for_data_do_not_follow_the_hosts_pace(cli, save, change, status, jitter):
    base, new = (save(program(sleep=2000, jitter=jitter, **own)) for own in ({}, change))
    assert cli("compare", base, new).status == status


def test_one_pause_of_a_real_host_proves_nothing(cli, save):
    base, new = (save(program(jitter=0.1, steps=5, pauses=pauses)) for pauses in ((), (3,)))
    done = cli("compare", base, new)
    assert done.status == 3 and "paused once for" in done.text


def test_a_slower_start_up_neither_fails_nor_magnifies_a_small_change(cli, save):
    def loading(until, kernel):
        scene = Scene()
        scene.kernel(5, 10, call=(0, 2), name="first")
        scene.call("hipModuleLoadData", 3, until)
        scene.kernel(until + 5, until + 5 + kernel, call=(until + 1, until + 3))
        return save(scene)

    assert [cli("compare", loading(9000, 1000), loading(*new)).status for new in ((9000, 1200), (12_000, 1000))] == [
        0,
        3,
    ]


def test_overlap_that_a_slower_host_lost_does_not_fail(cli, save):
    def prefetching(pace):
        scene = Scene()
        for at in (step * 200 * pace for step in range(10)):
            scene.copy("h2d", at + 5, at + 100, 2, call=(at, at + 2))
            scene.kernel(at + 50 * pace + 5, at + 50 * pace + 80, call=(at + 50 * pace, at + 50 * pace + 2))
        return save(scene)

    rows = cli("compare", prefetching(1), prefetching(1.4), "--json").json["metrics"]
    assert {row["name"]: row["outcome"] for row in rows}["copy_overlap"] == "cannot_tell"


@pytest.mark.parametrize(
    ("base", "new", "status"),
    [
        ("twin-b-4", "twin-a-3", 0),
        ("twin-a-3", "twin-b-4", 3),
        ("twin-a-3", "batch-6", 3),  # its larger batch hides behind the host, which was very noisy
        *(
            (base, new, 1)
            for base in ("twin-a-3", "twin-b-4")
            for new in ("host-3", "stalls-3", "kernel-1", "synchronize-1")
        ),
    ],
)
def test_a_real_model_on_an_h200(cli, base, new, status):
    """From the tuning set of benchmarks/twins. The second twin is 17% slower, and slower than three of the plants."""
    assert cli("compare", *(FIXTURES / f"twins/vit-{name}.json.gz" for name in (base, new))).status == status
