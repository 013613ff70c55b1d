"""What `explain` concludes of a whole trace, and that a tiny change to a trace makes a tiny change to that."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import cluster
from tests.support.programs import causes, in_turn, launches, synchronize, waiting_in
from tests.support.scene import Scene


def spaced(gap, length=10):
    """100 kernels that were all launched early."""
    scene = Scene()
    for number in range(100):
        scene.kernel(start := 20 + number * (length + gap), start + length, call=(number / 10, number / 10 + 0.05))
    return scene


@pytest.mark.parametrize(
    ("gap", "length", "verdict"),
    [
        (9, 10, "Nothing avoidable. The limit is compute kernels"),
        (11, 10, "Cannot tell what is avoidable: the GPU was idle for 52.1% of its span, most of that in dispatch"),
        (49, 10, "Cannot tell what is avoidable: the trace leaves 2.87 ms"),
        (51, 10, "Cannot tell what is avoidable: the trace leaves 3.07 ms"),
        (110, 900, "Nothing avoidable"),
        (130, 900, "Cannot tell"),
    ],
)
def test_an_idle_gpu_is_never_called_fine(cli, save, gap, length, verdict):
    assert cli("explain", save(spaced(gap, length)), "--json").json["verdict"].startswith(verdict)


@pytest.mark.parametrize(("pause", "expected"), [(180, []), (250, [("host_late", "proven")])])
def test_a_finding_is_at_least_a_fiftieth_of_the_span(load, pause, expected):
    scene = Scene()
    scene.kernel(4, 5004, call=(0, 2))
    scene.kernel(5004 + pause, 10_004 + pause, call=(5000 + pause, 5002 + pause))
    assert causes(load(scene)) == expected


def test_nothing_is_proven_over_missing_records(cli, save):
    scene = in_turn(synchronize)
    del scene.kernels[1]
    document = cli("explain", save(scene), "--json").json
    assert document["verdict"].startswith("Cannot tell") and "launch_without_record" in document["verdict"]
    assert {(found["confidence"], found["gain_ns"]) for found in document["findings"]} == {("likely", None)}


def test_without_calls_nothing_is_called_avoidable(cli, save):
    (scene := in_turn(streams=1)).calls.clear()
    document = cli("explain", save(scene), "--json").json
    assert document["verdict"].startswith("Cannot tell") and document["findings"] == []


def test_whether_overlap_paid(cli, save):
    scene = Scene()
    for start, end, stream in ((0, 100, 1), (200, 500, 1), (200, 500, 2)):
        scene.kernel(start, end, stream)
    (device,) = cli("explain", path := save(scene), "--json").json["devices"]
    assert (device["contention"]["slowdown"], device["contention"]["paid"]) == (3, False)
    assert "Overlap did not pay" in cli("explain", path, "--all").text


def test_only_the_selected_kernels_count_as_slowed(cli, save):
    scene = Scene()
    scene.kernel(0, 100)
    for start, length in ((200, 500), (1000, 500), (2000, 200)):
        for stream in (1, 2):
            scene.kernel(start, start + length, stream)
    (device,) = cli("explain", save(scene), "--from", "2ms", "--json").json["devices"]
    assert device["contention"]["slowdown"] == 2


PROGRAMS = st.one_of(
    st.builds(
        in_turn,
        st.sampled_from([None, synchronize, waiting_in("hipFree")]),
        streams=st.just(1),
        up=st.integers(5, 2000),
    ),
    st.builds(in_turn, st.just(synchronize), kernel=st.integers(5, 2000), down=st.integers(0, 500)),
    st.builds(launches, every=st.integers(8, 500), pause=st.integers(0, 1000)),
    st.builds(spaced, st.integers(1, 120)),
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(PROGRAMS, st.sampled_from(["slower", "later", "bystander"]), st.randoms(use_true_random=False))
def test_a_tiny_change_to_a_trace_makes_a_tiny_change_to_its_parts(cli, save, scene, change, chance):
    def parts():
        (device,) = cli("explain", save(scene), "--json").json["devices"]
        return {name: ns / device["span_ns"] for name, ns in device["critical_path"].items()}

    before, moment = parts(), chance.choice(scene.kernels).end
    for record in (*scene.kernels, *scene.copies, *scene.calls):
        for edge in ("start", "end"):
            time = getattr(record, edge)
            later = {"slower": (time - scene.origin) // 200, "later": 1000 * (time > moment), "bystander": 0}[change]
            setattr(record, edge, time + later)
    if change == "bystander":
        scene.kernel(-3, -2, 9, call=(-6, -5), name="other")
    after = parts()
    assert all(abs(before.get(name, 0) - after.get(name, 0)) < 0.03 for name in before | after), (before, after)


def test_no_gain_is_given_for_a_job_that_predict_refuses(cli, tmp_path):
    cluster.save(cluster.simulate(cluster.data_parallel, cluster.Fault(1, pause=3000), size=4), job := tmp_path / "job")
    assert cli("explain", job, "--json").json["findings"][0]["gain_ns"] > 0
    shutil.rmtree(job / "rank2")
    assert cli("predict", job).status == 3
    findings = cli("explain", job, "--json").json["findings"]
    assert findings[0]["gpu_gain_ns"] > 0 and {finding["gain_ns"] for finding in findings} == {None}
