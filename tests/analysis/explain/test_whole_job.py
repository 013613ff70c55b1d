"""The joined replay. Each prediction is checked against `cluster`'s run of the changed job."""

import random

import pytest

import hipstream_trace
from hipstream_trace.analysis.explain import whole_job
from hipstream_trace.errors import TraceError, UsageError
from tests.support.cluster import SHAPES, Fault, data_parallel, grid, pipeline, save, sharded, simulate, wall_ns

LATE = Fault(1, pause=9000)


@pytest.fixture
def load(tmp_path):
    def run(ranks, **more):
        return hipstream_trace.load(save(ranks, tmp_path / f"job{len(list(tmp_path.iterdir()))}", **more))

    return run


def predicted(trace, **changes):
    return trace.predict(as_traced=True, **changes)["predicted_ns"]


def as_long_as(ranks):
    return pytest.approx(wall_ns(ranks), rel=0.01)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_faster_network_shortens_transfers_and_no_wait(load, shape):
    trace = load(simulate(shape, LATE, steps=2), apart=True)
    assert predicted(trace, speedup="nccl=4") == as_long_as(simulate(shape, LATE, steps=2, network=4))


def two_sizes(gigabytes_per_second):
    """An all-reduce of four ranks puts one and a half times its bytes on the bus, and has a fixed cost of 150 µs."""

    def shape(rank):
        for size in (40_000, 30_000_000):
            rank.compute(300)
            rank.needs(
                (yield from rank.collective("allreduce", None, 150 + 1.5 * size / gigabytes_per_second / 1000, size))
            )

    return shape


def test_a_bandwidth_leaves_the_fixed_cost_and_the_waits(load):
    found = load(simulate(two_sizes(50), Fault(2, slowdown=2))).predict(comm_bandwidth="300GB/s", as_traced=True)
    assert found["predicted_ns"] == as_long_as(simulate(two_sizes(300), Fault(2, slowdown=2)))
    assert "A collective keeps its fixed cost, which is about 150 µs." in found["assumptions"]


def test_the_bandwidth_that_a_job_has_gains_nothing(load):
    assert load(simulate(data_parallel, steps=1)).predict(comm_bandwidth="30GB/s", as_traced=True)["gain_ns"] == 0


def test_a_bandwidth_needs_sizes(load):
    with pytest.raises(UsageError, match="needs collectives and their sizes"):
        load(simulate(data_parallel, detail="names", steps=1)).predict(comm_bandwidth="300GB/s")


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(step, pause=9000, step=step) for step in range(4)],
        [Fault(rank, pause=9000) for rank in (0, 2, 3)],
    ],
    ids=["another in each step", "most"],
)
@pytest.mark.parametrize("shape", [sharded, pipeline])
def test_without_one_straggler_the_cause_is_still_there(load, shape, faults):
    trace = load(simulate(shape, *faults))
    assert trace.explain(as_traced=True)[0]["cause"] == "straggler"
    assert predicted(trace, without="straggler") == as_long_as(simulate(shape))


def test_a_pause_that_all_ranks_make_is_no_straggling(load):
    everyone = [Fault(rank, pause=3000) for rank in range(4)]
    trace = load(simulate(data_parallel, *everyone, LATE))
    assert predicted(trace, without="straggler") == as_long_as(simulate(data_parallel, *everyone))
    assert predicted(trace, without="host_late") == pytest.approx(wall_ns(simulate(data_parallel)), rel=0.02)


def test_a_change_of_one_rank_gains_what_the_others_let_it(load):
    trace = load(simulate(data_parallel, LATE, Fault(2, pause=4000)))
    rest = simulate(data_parallel, Fault(2, pause=4000))
    found = trace.select(process="rank1").predict(without="host_late", as_traced=True)
    assert found["predicted_ns"] == as_long_as(rest) and "Only the selected process" in found["assumptions"][-1]
    assert trace.select(process="rank2").predict(without="host_late", as_traced=True)["gain_ns"] <= 0


def test_only_a_late_ranks_slow_kernels_get_faster(load):
    """The first kernel is hidden behind a transfer, so a cut that was spread over both would gain too little."""

    def shape(slow):
        def step(rank):
            done = yield from rank.collective("allreduce", transfer=3000)
            rank.compute(2000), rank.needs(done)
            rank.slowdown = slow if rank.number == 1 else 1
            rank.compute(1000)
            rank.slowdown = 1

        return step

    assert predicted(load(simulate(shape(1.5))), without="straggler") == as_long_as(simulate(shape(1)))


def test_the_critical_path_crosses_to_the_rank_that_came_last(cli, tmp_path):
    def shape(rank):
        rank.compute(100)
        rank.needs((yield from rank.collective("allreduce", transfer=2000)))
        rank.compute(4000 if rank.number == 0 else 100)

    job = save(simulate(shape, Fault(3, pause=9000), steps=1, noise=0), tmp_path / "job", apart=True)
    legs = cli("explain", job, "--as-traced", "--json").json["job_path"]
    assert [(leg["rank"], max(leg["parts"], key=leg["parts"].get)) for leg in legs] == [
        (3, "host_late"),
        (0, "compute"),
    ]
    assert legs[1]["parts"]["comm"] == 2_000_000
    said = cli("explain", job, "--as-traced").text
    assert (
        "critical path: the host on rank 3 (9.00 ms), then communication kernels on rank 0 (2.00 ms), then compute"
        in said
    )


def test_a_wait_for_another_ranks_launches_is_the_hosts_time_and_no_communication(public_traces):
    """Every host of this job is bound by its launches, and rank 0 spends half of its span waiting for rank 3's."""
    found = hipstream_trace.load(public_traces / "ranks-amd-ddp").explain(as_traced=True)[0]
    assert (found["cause"], found["rank"]) == ("host_late", 0) and found["share_of_span"] > 0.6


def staged(more_layers, width=1):
    """Three stages of `width` ranks. The last has more to do."""

    def shape(rank):
        for _ in range(4):
            yield from rank.exchange(("recv", rank.number - width))
            for _ in range(2 + more_layers * (rank.number >= 2 * width)):
                rank.compute(300)
            yield from rank.exchange(("send", rank.number + width))

    return shape


@pytest.mark.parametrize("width", [1, 2])
def test_a_stage_with_more_work_is_called_that(cli, tmp_path, width):
    job = save(simulate(staged(2, width), size=3 * width, steps=2), tmp_path / "job")
    for command in ("analyze", "explain"):
        found = cli(command, job, "--json").json
        assert found["straggler"] is None and found["unequal_stage"]["stage"] == 2
    assert "the pipeline's stages are unequal. Stage 2" in cli("analyze", job).text
    assert found["findings"][0]["remedy"].startswith("Move work from that stage")


def test_a_slow_rank_in_a_light_stage_is_held_to_its_own_stage(cli, tmp_path):
    def shape(rank):
        yield from staged(1, 2)(rank)
        rank.needs((yield from rank.collective("allreduce", transfer=10)))

    job = save(simulate(shape, Fault(1, slowdown=1.5), size=6, steps=2), tmp_path / "job")
    assert cli("analyze", job, "--json").json["straggler"]["rank"] == 1
    found = cli("predict", job, "--without", "straggler", "--as-traced", "--json").json
    assert found["predicted_ns"] == as_long_as(simulate(shape, size=6, steps=2))


def test_a_rank_that_comes_last_and_costs_the_job_nothing_is_no_straggler(cli, tmp_path, monkeypatch):
    """Its peers wait for it on the GPU, but every host then pauses for longer."""

    def shape(rank):
        rank.compute(1000)
        rank.needs((yield from rank.collective("allreduce")))
        rank.host += 9000

    job = save(simulate(shape, Fault(1, slowdown=4), synchronizes=False), tmp_path / "job")
    assert [cli(command, job, "--json").json["straggler"] for command in ("analyze", "explain")] == [None, None]
    monkeypatch.setattr(whole_job, "MOST_CONFIRMED", 0)
    assert cli("analyze", job, "--json").json["straggler"]["rank"] == 1


def test_a_rank_that_causes_most_of_long_waits_is_named_though_another_paused_too(cli, tmp_path):
    faults = Fault(1, pause=9000, step=1), Fault(2, pause=2000, step=0), Fault(3, pause=2000, step=0)
    job = save(simulate(data_parallel, *faults, steps=2), tmp_path / "job")
    assert cli("analyze", job, "--json").json["straggler"]["rank"] == 1


def test_a_buffered_send_does_not_wait_for_a_receiver_that_becomes_late(load):
    def shape(rank):
        rank.compute(1000 + rank.number)
        yield from rank.exchange(("send", 1) if rank.number == 0 else ("recv", 0))
        rank.compute(3000 if rank.number == 0 else 500)

    ranks = simulate(shape, Fault(1, pause=500, step=0), size=2, steps=3, noise=0)
    first = next(kernel for kernel in ranks[0].scene.kernels if kernel.arguments)
    first.end = first.start + 50_000
    sender = load(ranks).select(process="rank0")
    slower = load(ranks).predict(speedup="layer1001=0.25", as_traced=True)
    assert slower["predicted_ns"] < sender.metrics()["wall_ns"] + 2_000_000


def test_clocks_that_drift_give_the_same_waits_and_predictions(load):
    ranks = simulate(grid, Fault(1, slowdown=1.2), steps=8, noise=0)
    scene = ranks[2].scene
    for record in (*scene.kernels, *scene.calls, *scene.ranges, *scene.python):
        record.start, record.end = (time + (time - scene.origin) // 200 for time in (record.start, record.end))
    trace = load(ranks, apart=True)
    waited = trace.collectives.groupby("rank")["wait_ns"].sum() / 1000
    assert waited.tolist() == pytest.approx([rank.waited for rank in ranks], rel=0.02, abs=30)
    assert predicted(trace, without="straggler") == pytest.approx(wall_ns(simulate(grid, steps=8, noise=0)), rel=0.02)


def test_collectives_that_wait_in_a_circle_are_no_silent_cycle(load):
    """Each rank's first collective is the other's second, and the clocks are such that each seems to have waited."""

    def shape(rank):
        for _ in range(2):
            rank.needs((yield from rank.collective("allreduce", transfer=2000)))

    ranks = simulate(shape, size=2, steps=1, noise=0)
    for rank in ranks:
        first, second = (kernel for kernel in rank.scene.kernels if kernel.arguments)
        first.arguments["Seq"], second.arguments["Seq"] = (1, 2)[:: 1 - 2 * rank.number]
        first.end = second.start - 1000
        second.end = second.start + 20_000
    trace = load(ranks)
    with pytest.raises(TraceError, match="wait for each other in a circle"):
        trace.predict(speedup="layer=2")
    assert predicted(trace, speedup="layer=2", ignore_warnings=["collectives_in_a_cycle"]) < wall_ns(ranks)


def test_a_rank_that_was_not_read_keeps_its_arrivals(load):
    late = Fault(3, pause=9000, step=2)
    trace, accepted = load(simulate(data_parallel, late)[:3]), {"ignore_warnings": ["rank_missing"], "as_traced": True}
    found = trace.predict(speedup="nccl=4", **accepted)
    assert found["predicted_ns"] == pytest.approx(wall_ns(simulate(data_parallel, late, network=4)), rel=0.02)
    assert any("were not read keep their recorded arrivals" in words for words in found["assumptions"])
    assert trace.predict(speedup="layer=2", **accepted)["high_ns"] > 0.99 * found["recorded_ns"]


def test_of_a_job_that_is_too_large_the_last_steps_are_replayed(load, monkeypatch):
    monkeypatch.setattr(whole_job, "MOST_OPERATIONS", 90)
    found = load(simulate(data_parallel, LATE)).predict(without="straggler", as_traced=True)
    assert found["selection"]["skip"] == 2 and "its last 2 steps of 4 (--skip 2)" in found["assumptions"][0]
    assert found["predicted_ns"] == as_long_as(simulate(data_parallel, steps=2))
    monkeypatch.setattr(whole_job, "MOST_OPERATIONS", 20)
    assert "its beginning (--to " in load(simulate(data_parallel)).predict(graph=True)["assumptions"][0]


@pytest.mark.parametrize("seed", range(6))
def test_random_faults_and_speedups_on_every_shape(load, seed):
    chance, shape = random.Random(seed), SHAPES[seed]
    faults = [Fault(rank, chance.uniform(0, 3000), chance.choice([None, 1]), chance.uniform(1, 2)) for rank in range(4)]
    factor, more = chance.uniform(1.5, 4), {"steps": 2, "synchronizes": seed % 2 == 0}
    faster = simulate(shape, *faults, *(Fault(rank, slowdown=1 / factor) for rank in range(4)), network=2, **more)
    trace = load(simulate(shape, *faults, **more), apart=True)
    assert predicted(trace, speedup={"layer": factor, "nccl": 2}) == as_long_as(faster)


def turns(factor):
    """In each step, another rank has more of the work."""

    def shape(rank):
        rank.step = getattr(rank, "step", -1) + 1
        rank.slowdown = factor if rank.step % rank.size == rank.number else 1
        rank.compute(3000)
        rank.slowdown = 1
        rank.needs((yield from rank.collective("allreduce")))
        rank.compute(2000)

    return shape


def test_work_that_changes_hands_is_evened_out(load):
    found = predicted(load(simulate(turns(1.3), noise=0.002)), without="straggler")
    assert found == as_long_as(simulate(turns(1), noise=0.002))


def test_two_ranks_cannot_show_whether_that_is_chance_and_the_range_has_both(load):
    found = load(simulate(turns(1.3), size=2)).predict(without="straggler", as_traced=True)
    assert found["low_ns"] < wall_ns(simulate(turns(1), size=2)) < found["recorded_ns"] < found["high_ns"]


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(rank, slowdown=1.3) for rank in (0, 2, 3)],
        [Fault(1, slowdown=1.25, pause=2000)],
        [Fault(1, slowdown=1.4), Fault(2, slowdown=1.2)],
    ],
)
def test_all_that_late_ranks_need_beyond_their_peers_goes(load, faults):
    found = predicted(load(simulate(data_parallel, *faults, size=6, noise=0.002, steps=2)), without="straggler")
    assert found == as_long_as(simulate(data_parallel, size=6, noise=0.002, steps=2))


@pytest.mark.parametrize("fault", [Fault(1, slowdown=1.4), LATE])
def test_a_straggler_goes_wholly_without_steps(load, fault):
    for rank in (ranks := simulate(data_parallel, fault, noise=0)):
        rank.scene.ranges.clear()
    assert predicted(load(ranks), without="straggler") == as_long_as(simulate(data_parallel, noise=0))


def test_a_rank_without_calls_can_be_a_peer(load):
    ranks = simulate(data_parallel, Fault(1, slowdown=1.5), steps=2)
    ranks[2].scene.calls.clear()
    assert load(ranks).metrics()["wall_ns"] and "straggler" in [one["cause"] for one in load(ranks).explain()]


def test_a_collective_of_the_chosen_rank_is_faster_on_all_its_members(load):
    trace = load(simulate(data_parallel, LATE, steps=2)).select(process="rank0")
    assert predicted(trace, speedup="nccl=4") == as_long_as(simulate(data_parallel, LATE, steps=2, network=4))


def test_a_slow_host_counts_once_in_a_job_of_short_kernels(load):
    def shape(rank):
        for _ in range(20):
            rank.host += 80 if rank.number == 1 else 40
            rank.compute(15)
        rank.needs((yield from rank.collective("allreduce", None, 50)))

    ranks = simulate(shape)
    assert sum(one["lost_ns"] for one in load(ranks).explain(as_traced=True)) < wall_ns(ranks)
