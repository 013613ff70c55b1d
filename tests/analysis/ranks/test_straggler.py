"""Against stragglers that were planted in `cluster`'s model of a job."""

import pytest

from tests.support.cluster import SHAPES, Fault, data_parallel, grid, pipeline, save, sharded, simulate, wall_ns

FAULTS = {
    "host_late": Fault(1, pause=3000),
    "compute": Fault(2, slowdown=1.3),
    "host_late once": Fault(3, pause=8000, step=2),
}


@pytest.fixture
def analyze(cli, tmp_path):
    def run(ranks, *words, form="kineto", apart=False):
        folder = tmp_path / f"job{len(list(tmp_path.iterdir()))}"
        return cli("analyze", save(ranks, folder, form, apart=apart), "--json", *words).json

    return run


def named(analysis):
    return analysis["straggler"] and (analysis["straggler"]["rank"], analysis["straggler"]["cause"])


def waited_us(analysis):
    return pytest.approx([process["waited_ns"] / 1000 for process in analysis["processes"]], abs=1)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_planted_rank_and_its_cause_on_clocks_that_are_seconds_apart(analyze, shape, fault):
    found = analyze(ranks := simulate(shape, FAULTS[fault]), apart=True)
    assert named(found) == (FAULTS[fault].rank, fault.split()[0])
    assert not found["warnings"]
    assert [rank.waited for rank in ranks] == waited_us(found)
    waited, caused = (sum(process[key] for process in found["processes"]) for key in ("waited_ns", "caused_ns"))
    assert caused == pytest.approx(waited, abs=4)


@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_healthy_job_has_none(analyze, shape, noise):
    assert [named(analyze(simulate(shape, seed=seed, noise=noise, steps=6))) for seed in range(4)] == [None] * 4


def test_a_rank_that_was_held_up_in_another_group_is_not_at_fault(analyze):
    """Rank 0 arrives last at every all-reduce with rank 2, but only because it waited for rank 1."""
    found = analyze(simulate(grid, Fault(1, pause=3000), noise=0))
    assert [process["caused_ns"] for process in found["processes"]] == [0, 3 * 4 * 3_000_000, 0, 0]
    assert (found["straggler"]["caused_ns"], found["straggler"]["late_ns"]) == (36_000_000, 12_000_000)


def test_blame_follows_a_long_pipeline_back(analyze):
    healthy, late = (analyze(simulate(pipeline, fault, size=9, noise=0)) for fault in (None, Fault(0, pause=50_000)))
    more = [
        after["caused_ns"] - before["caused_ns"]
        for before, after in zip(healthy["processes"], late["processes"], strict=True)
    ]
    assert more[0] > 0.95 * sum(more) > 0


@pytest.mark.parametrize(("slowdown", "expected"), [(1.015, None), (1.03, (2, "compute"))])
def test_a_straggler_costs_two_percent(analyze, slowdown, expected):
    assert named(analyze(simulate(data_parallel, Fault(2, slowdown=slowdown), noise=0))) == expected


def with_faults(*faults):
    def shape(rank):
        own, step = next((fault for fault in faults if fault.rank == rank.number), Fault()), len(rank.scene.ranges)
        rank.slowdown = own.slowdown
        rank.host += own.pause * (own.step in (None, step))
        return data_parallel(rank)

    return shape


def test_ranks_that_differ_all_round_have_no_straggler(analyze):
    faults = [Fault(rank, slowdown=1 + 0.05 * rank) for rank in range(4)]
    assert named(analyze(simulate(with_faults(*faults), noise=0))) is None


def test_a_slow_node_is_several_late_ranks(cli, tmp_path):
    shape = with_faults(*(Fault(rank, slowdown=1.3 + 0.02 * (rank == 5)) for rank in (4, 5, 6, 7)))
    job = save(simulate(shape, size=8, noise=0), tmp_path / "job")
    assert "Straggler rank 5," in (text := cli("analyze", job).text) and "as late: rank 4, rank 6, rank 7." in text
    predicted = cli("predict", job, "--without", "straggler", "--json").json["predicted_ns"]
    assert predicted == pytest.approx(wall_ns(simulate(data_parallel, size=8, noise=0)), rel=0.01)


def test_one_pause_of_another_rank_does_not_hide_the_straggler(analyze):
    shape = with_faults(Fault(1, pause=3000), Fault(2, pause=7000, step=0))
    assert named(analyze(simulate(shape))) == (1, "host_late")


def test_a_rank_that_has_more_work_in_each_step_is_the_cause_and_no_straggler(cli, tmp_path):
    def shape(rank):
        rank.compute(5000 if rank.turns[(0, 1, 2, 3), True] == rank.number else 100)
        rank.needs((yield from rank.collective("allreduce", transfer=10)))

    text = cli("analyze", save(simulate(shape), tmp_path / "job")).text
    assert "none stands clear of the others" in text and "1. straggler" in text and "the same work in each step" in text


def three_dimensional(rank):
    """Two stages, each of two tensor-parallel pairs."""
    pair, stage, other = rank.number // 2 * 2, rank.number // 4, rank.number ^ 4
    for receiver in (1, 0):
        for _ in range(2):
            yield from rank.exchange(*[("recv", other)] * (stage == receiver))
            for _ in range(4):
                rank.compute(300)
                rank.needs((yield from rank.collective("allreduce", (pair, pair + 1), 20)))
            yield from rank.exchange(*[("send", other)] * (stage != receiver))
    rank.needs((yield from rank.collective("allreduce", sorted((rank.number, rank.number ^ 2)))))


def test_a_job_in_three_dimensions(cli, tmp_path):
    job = save(simulate(three_dimensional, Fault(5, slowdown=1.5), size=8), tmp_path / "job")
    found = cli("analyze", job, "--json").json
    caused = [process["caused_ns"] for process in found["processes"]]
    assert named(found) == (5, "compute") and caused[0] == pytest.approx(caused[1], rel=0.1)
    predicted = cli("predict", job, "--without", "straggler", "--json").json["predicted_ns"]
    assert predicted == pytest.approx(wall_ns(simulate(three_dimensional, size=8)), rel=0.05)


@pytest.mark.parametrize("words", [("--range", "ProfilerStep#*"), ("--device", 2), ("--process", "rank0")])
def test_a_selection_keeps_the_straggler(analyze, words):
    ranks = simulate(grid, Fault(1, pause=3000), noise=0)
    found = analyze(ranks, *words)
    assert found["straggler"] == analyze(ranks)["straggler"] and found["processes"][0]["waited_ns"] == 12_000_000


def test_two_ranks_that_take_turns_being_late_have_none(analyze):
    def shape(rank):
        rank.host += {(0, 1): 3000, (1, 2): 4000}.get((rank.number, len(rank.scene.ranges)), 0)
        rank.compute(1000)
        rank.needs((yield from rank.collective("allreduce")))

    assert named(analyze(simulate(shape, size=2, noise=0))) is None


def test_a_member_that_seems_to_end_just_before_the_last_arrives_still_waited_for_it(analyze):
    ranks = simulate(grid, Fault(1, pause=3000), steps=1, noise=0)
    next(kernel for kernel in ranks[0].scene.kernels if kernel.arguments).end -= 110_000
    assert analyze(ranks)["processes"][0]["waited_ns"] == 2_990_000


def test_buffered_sends_do_not_mislead_the_clocks(analyze):
    def shape(rank):
        for kind in ("send", "send", "send", "recv") if rank.number == 0 else ("recv", "recv", "recv", "send"):
            rank.compute(100 if rank.number == 0 else 1000)
            yield from rank.exchange((kind, 1 - rank.number))

    ranks = simulate(shape, size=2, steps=1, noise=0)
    *sends, receive = (kernel for kernel in ranks[0].scene.kernels if kernel.arguments)
    for number, send in enumerate(sends):
        send.start, send.end = sends[0].start + 10_000 * number, sends[0].start + 10_000 * number + 5000
    waited = analyze(ranks, apart=True)["processes"][0]["waited_ns"]
    assert waited == pytest.approx(receive.end - receive.start - 50_000, abs=60_000)


def test_work_after_the_last_collective_holds_nobody_up(analyze):
    ranks = simulate(data_parallel)
    ranks[1].compute(9000)
    assert named(analyze(ranks)) is None


def test_a_rank_whose_profiler_started_late_is_not_late(analyze):
    ranks = simulate(data_parallel, Fault(1, pause=9000, step=0))
    assert named(analyze(ranks)) == (1, "host_late")
    ranks[1].scene.ranges[0].start += 9_000_000
    assert named(analyze(ranks)) is None


def test_skipping_the_step_in_which_it_was_late(analyze):
    ranks = simulate(sharded, Fault(1, pause=9000, step=1))
    assert named(analyze(ranks, "--skip", 2)) is None and named(analyze(ranks, "--skip", 1)) == (1, "host_late")


@pytest.mark.parametrize(
    ("call", "domain", "cause"),
    [
        ("hipFree", "HIP_RUNTIME_API", "implicit_sync"),
        ("hipMemcpy", "HIP_RUNTIME_API", "blocking_copy"),
        ("hipModuleLoad", "HIP_RUNTIME_API", "warm_up"),
        ("Buffer Flush", "overhead", "profiler_overhead"),
    ],
)
def test_the_cause_is_the_call_that_its_host_sat_in(analyze, call, domain, cause):
    def shape(rank):
        if rank.number == 1:
            rank.scene.call(call, rank.host, rank.host + 3000, domain)
            rank.host += 3001
        return data_parallel(rank)

    assert named(analyze(simulate(shape))) == (1, cause)


def test_a_gpu_that_starts_launched_work_late_is_late_for_an_unknown_reason(analyze):
    def shape(rank):
        rank.free[1] = rank.host + 3000 * (rank.number == 1)
        return data_parallel(rank)

    assert named(analyze(simulate(shape))) == (1, "unknown")


@pytest.mark.parametrize("detail", ["rccl", "names"])
@pytest.mark.parametrize("form", ["rocpd", "csv"])
@pytest.mark.parametrize(("shape", "apart"), [(data_parallel, True), (sharded, True), (grid, False)])
def test_without_groups_collectives_go_by_their_order(analyze, shape, apart, form, detail):
    found = analyze(ranks := simulate(shape, Fault(1, pause=3000), detail=detail), form=form, apart=apart)
    assert named(found) == (1, "host_late")
    assert found["straggler"]["caused_ns"] > 0.9 * sum(process["waited_ns"] for process in found["processes"])
    assert [warning["code"] for warning in found["warnings"]] == ["collectives_matched_by_order"]
    assert [rank.waited for rank in ranks] == pytest.approx(
        [p["waited_ns"] / 1000 for p in found["processes"]], abs=1000
    )
    kinds = {"allgather", "reduce_scatter"} if shape is sharded else {"allreduce"}
    assert {total["kind"] for total in found["collectives"]} == (kinds if detail == "rccl" else {None})
    assert {total["bytes"] for total in found["collectives"]} == {None}


@pytest.mark.parametrize("form", ["rocpd", "csv"])
@pytest.mark.parametrize(("shape", "apart"), [(grid, True), (pipeline, False)])
def test_an_order_that_the_trace_contradicts_is_not_used(cli, tmp_path, shape, apart, form):
    job = save(simulate(shape, Fault(1, pause=3000), detail="names"), tmp_path / "job", form, apart=apart)
    text = cli("analyze", job).text
    assert "Straggler cannot tell" in text and "warning collectives_unmatched" in text


@pytest.mark.parametrize(("fault", "synchronizes"), [("host_late", False), ("compute", True)])
@pytest.mark.parametrize("shape", SHAPES)
def test_without_the_straggler_is_within_1_percent_of_the_balanced_job(cli, tmp_path, shape, fault, synchronizes):
    job = save(simulate(shape, FAULTS[fault], synchronizes=synchronizes), tmp_path / "job")
    found = cli("predict", job, "--without", "straggler", "--as-traced", "--json").json
    balanced = wall_ns(simulate(shape, synchronizes=synchronizes))
    assert found["predicted_ns"] == pytest.approx(balanced, rel=0.01)


def test_the_public_jobs(cli, public_traces):
    for name in ("ranks-amd-ddp", "kineto-fused-ranks"):
        found = cli("analyze", public_traces / name, "--json").json
        assert found["straggler"]["rank"] == 3 and sum(total["count"] for total in found["collectives"]) == 21
    found = cli("analyze", public_traces / "ranks-h100-ddp", "--json").json
    assert named(found) == (1, "host_late")
    assert [round(process["waited_ns"] / 1e6) for process in found["processes"]] == [652, 30, 631, 616]
    # It sleeps 150 ms before each of four steps.
    predicted = cli("predict", public_traces / "ranks-h100-ddp", "--without", "straggler", "--json").json
    assert predicted["gain_ns"] == pytest.approx(600e6, rel=0.03)
