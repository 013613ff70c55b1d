"""Exported timelines, loaded in the real Perfetto trace processor."""

import hipstream_trace
from hipstream_trace.analysis.render.perfetto import timeline, writer
from tests.support import perfetto
from tests.support.programs import about
from tests.support.scene import ORIGIN, pipeline, serial

SLICES = "SELECT t.name AS track, s.name, ts, dur FROM slice s JOIN track t ON t.id = track_id WHERE category = '{}'"
COUNTER = (
    "SELECT ts, value FROM counter c JOIN track t ON t.id = track_id WHERE t.name = 'Kernels in flight' ORDER BY ts"
)


def assert_every_slice(query, trace, by="stream"):
    for category, tables in (
        ("gpu", (trace.kernels, trace.copies)),
        ("call", (trace.calls,)),
        ("range", (trace.ranges,)),
    ):
        rows = [row for table in tables for row in table.itertuples()]
        found = query(SLICES.format(category))
        assert sorted(row[1:] for row in found) == sorted(
            (row.name, row.start_ns, row.end_ns - row.start_ns) for row in rows
        )
    tracks = {(row[2], row[0]) for row in query(SLICES.format("gpu"))}
    assert {(row.start_ns, f"{by.title()} {getattr(row, by)}") for row in trace.kernels.itertuples()} <= tracks
    assert query("SELECT name FROM stats WHERE value > 0 AND (severity != 'info' OR name GLOB '*error*')") == []


def test_slices_flows_arguments_and_counters(load, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "BATCH", 3)
    scene = pipeline()
    scene.kernel(135, 160, 1, call=(124, 125), queue=3, name="overlaps <b>its</b> stream's last")
    scene.kernel(160, 160, 1, call=(125, 126), name="takes no time")
    scene.range("crosses the others", 100, 120)
    trace = load(scene)
    trace.export(tmp_path / "t.pftrace")
    with perfetto.loaded(tmp_path / "t.pftrace") as query:
        assert_every_slice(query, trace)
        flows = query(
            "SELECT a.ts AS x, b.ts AS y FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in"
        )
        calls = {call.correlation: call.start for call in scene.calls}
        assert sorted(flows) == sorted((calls[copy.correlation], copy.start) for copy in scene.kernels + scene.copies)
        levels = [(30, 1), (50, 2), (70, 1), (90, 0), (130, 1), (135, 2), (140, 1), (160, 0)]
        assert query(COUNTER) == [(ORIGIN + 1000 * at, level) for at, level in levels]
        assert query(
            "SELECT DISTINCT extract_arg(arg_set_id, 'debug.bytes') AS n FROM slice WHERE name = 'copy h2d'"
        ) == [(1_000_000,)]


def test_queue_tracks_the_critical_path_and_waits(cli, save, tmp_path):
    cli("export", path := save(serial()), "-o", "t.pftrace.gz", "--by", "queue")
    with perfetto.loaded(tmp_path / "t.pftrace.gz") as query:
        assert_every_slice(query, hipstream_trace.load(path), "queue")
        path = query(SLICES.format("critical_path"))
        assert sum(row[3] for row in path) == 150_000
        assert sum(row[3] for row in path if row[1] == "host_sync") == about(60)
        waits = {row[:2] for row in query(SLICES.format("wait"))}
        assert waits == {("Waits", "host_sync"), ("Waits", "profiler_overhead")}


def test_a_real_amd_trace(public_traces, tmp_path):
    trace = hipstream_trace.load(public_traces / "json-mi350x-training")
    trace.export(tmp_path / "t.pftrace")
    with perfetto.loaded(tmp_path / "t.pftrace") as query:
        assert_every_slice(query, trace)


def test_a_timeline_too_large_for_the_ui_is_announced(cli, save, monkeypatch):
    monkeypatch.setattr(timeline, "UI_LIMIT", 10)
    assert "17 slices" in cli("export", path := save(pipeline())).err
    assert "slices" not in cli("export", path, "--range", "tail").err
