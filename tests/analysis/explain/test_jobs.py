"""Findings and predictions for collectives. A gain is checked against `cluster`'s run of the changed job."""

import pytest

import hipstream_trace
from tests.support.cluster import Fault, data_parallel, grid, save, simulate, wall_ns


@pytest.fixture
def load(tmp_path):
    return lambda ranks: hipstream_trace.load(save(ranks, tmp_path / f"job{len(list(tmp_path.iterdir()))}"))


def of_cause(trace, cause):
    return [finding for finding in trace.explain() if finding["cause"] == cause]


@pytest.mark.parametrize(("fault", "remedy"), [(Fault(1, pause=3000), "loader"), (Fault(1, slowdown=1.5), "Balance")])
def test_the_job_has_one_finding_and_it_names_the_straggler(load, fault, remedy):
    trace, healthy = load(ranks := simulate(grid, fault)), wall_ns(simulate(grid))
    found, *others = trace.explain()
    assert [one["cause"] for one in (found, *others)] == ["straggler", "exposed_comm"]
    assert found["processes"] == ["100", "102", "103"] and "rank 1" in found["summary"] and remedy in found["remedy"]
    assert found["gain_ns"] == pytest.approx(wall_ns(ranks) - healthy, rel=0.02)
    assert of_cause(trace.select(process="rank2"), "straggler")[0]["rank"] == 2


def test_a_change_that_speeds_the_straggler_up_speeds_the_job_up(load):
    trace = load(simulate(grid, Fault(1, slowdown=1.5), noise=0))

    def faster(rank):
        rank.slowdown = (1.5 if rank.number == 1 else 1) / 2
        return grid(rank)

    assert trace.predict(speedup="layer=2")["predicted_ns"] == pytest.approx(
        wall_ns(simulate(faster, noise=0)), rel=0.02
    )


def test_a_change_that_does_nothing_for_the_straggler_gains_nothing(load):
    found = load(simulate(grid, Fault(1, pause=3000))).predict(without="null_stream")
    assert found["gain_ns"] == 0


@pytest.mark.parametrize("fault", [Fault(1, pause=3000), Fault(1, slowdown=1.5)])
def test_the_stored_prediction_is_a_balanced_job(cli, tmp_path, fault):
    job = save(simulate(data_parallel, fault), tmp_path / "job")
    assert "--without straggler" in cli("predict", job).text
    cli("predict", job, "--without", "straggler", "-o", "predicted")
    found = cli("analyze", "predicted", "--json").json
    assert found["metrics"]["wall_ns"] == pytest.approx(wall_ns(simulate(data_parallel)), rel=0.03)
    assert found["collectives"][0]["bytes"] == 12 * 4_000_000


def reducing(buckets, kind="allreduce", transfer=1200):
    def shape(rank):
        for _ in range(buckets):
            rank.compute(4800 // buckets)
            done = yield from rank.collective(kind, transfer=transfer / buckets)
        rank.needs(done)

    return shape


def test_exposed_comm_gains_at_most_what_smaller_buckets_do(load):
    trace, fixed = load(simulate(reducing(1), noise=0)), simulate(reducing(24), noise=0)
    found, predicted = of_cause(trace, "exposed_comm")[0], trace.predict(without="exposed_comm")
    assert (found["confidence"], found["count"]) == ("proven", 4) and "bucket_cap_mb" in found["remedy"]
    assert predicted["predicted_ns"] == pytest.approx(wall_ns(fixed), rel=0.03)
    assert predicted["high_ns"] >= predicted["recorded_ns"] and not of_cause(load(fixed), "exposed_comm")


def test_waiting_is_not_exposed_transfer(load):
    (found, *_) = of_cause(load(simulate(reducing(1), Fault(1, slowdown=1.5), noise=0)), "exposed_comm")
    assert found["gain_ns"] == pytest.approx(4 * 1_200_000, rel=0.01)


def test_no_more_can_be_hidden_than_there_is_compute(load):
    (found, *_) = of_cause(load(simulate(reducing(1, transfer=50_000), noise=0)), "exposed_comm")
    assert found["gain_ns"] == pytest.approx(4 * 4_900_000, rel=0.01)


def test_the_remedy_fits_the_kind(load):
    assert "forward_prefetch" in of_cause(load(simulate(reducing(1, "_allgather_base"))), "exposed_comm")[0]["remedy"]
    ranks = simulate(reducing(2, transfer=0.1), steps=1)
    for rank in ranks:
        rank.scene.kernels[-2].stream, rank.scene.kernels[-2].end = 1, rank.scene.kernels[-2].end + 900_000
        rank.scene.kernels[-1].start, rank.scene.kernels[-1].end = (
            time + 900_000 for time in (rank.scene.kernels[-1].start, rank.scene.kernels[-1].end)
        )
        rank.scene.calls[-1].end += 900_000
    assert "its own stream" in of_cause(load(ranks), "exposed_comm")[0]["remedy"]


def test_many_small_collectives_gain_what_one_flat_one_does(load):
    def in_pieces(count):
        def shape(rank):
            rank.compute(1000)
            for _ in range(count):
                done = yield from rank.collective("allreduce", transfer=40, size=40_000 // count)
            rank.needs(done)

        return shape

    trace = load(simulate(in_pieces(20), noise=0))
    assert "bucket_cap_mb" in of_cause(trace, "small_transfers")[0]["remedy"]
    expected = wall_ns(simulate(in_pieces(1), noise=0))
    assert trace.predict(without="small_transfers")["predicted_ns"] == pytest.approx(expected, rel=0.03)


def test_a_long_series_of_tiny_collectives_is_small_however_long_each_takes(load):
    """Over a slow network, the fixed cost alone is 2 ms."""

    def in_pieces(count):
        def shape(rank):
            rank.compute(100)
            for _ in range(count):
                done = yield from rank.collective("allreduce", transfer=2000, size=4)
            rank.needs(done)

        return shape

    trace = load(simulate(in_pieces(30), noise=0))
    assert trace.explain()[0]["cause"] == "small_transfers"
    expected = wall_ns(simulate(in_pieces(1), noise=0))
    assert trace.predict(without="small_transfers")["predicted_ns"] == pytest.approx(expected, rel=0.03)
