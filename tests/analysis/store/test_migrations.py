import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hipstream_trace
from tests.support.scene import GPU, pipeline
from tests.support.tools import FIXTURES, contents

TABLES = ("kernels", "copies", "calls", "ranges")


def test_a_version_1_directory_opens_whole_and_stays_as_it_is():
    """A real recording from an NVIDIA H100. Never write this fixture again."""
    before = contents(FIXTURES / "run-v1")
    stored, raw = (hipstream_trace.load(FIXTURES / path) for path in ("run-v1", "run-v1/raw"))
    assert stored.metrics() == raw.metrics()
    assert round(stored.metrics()["copy_overlap"], 3) == 0.822
    assert [len(table) for table in (stored.kernels, stored.copies, stored.ranges)] == [8, 17, 7]
    for name in TABLES:
        assert getattr(stored, name).to_csv() == getattr(raw, name).to_csv()
    assert stored.explain() == raw.explain()
    assert contents(FIXTURES / "run-v1") == before


def test_a_version_2_directory_opens_whole_and_stays_as_it_is(cli):
    """A real job on an NVIDIA H200, as 0.2.0 stored it. Never write this fixture again."""
    before = contents(FIXTURES / "run-v2")
    stored, raw = (hipstream_trace.load(FIXTURES / path) for path in ("run-v2", "run-v2/raw"))
    for name in TABLES:
        assert getattr(stored, name).to_csv() == getattr(raw, name).to_csv()
    for query in ("FROM collectives ORDER BY ALL", "FROM kernels ORDER BY rank, id"):
        assert stored.sql(query).equals(raw.sql(query)) and len(stored.sql(query))
    assert stored.explain() == raw.explain() and stored.predict(queues=1) == raw.predict(queues=1)
    assert contents(FIXTURES / "run-v2") == before
    cli("ingest", FIXTURES / "run-v2", "-o", "run")
    assert {process["runtime"] for process in json.loads(Path("run/manifest.json").read_text())["processes"]} == {
        "cuda"
    }


@pytest.mark.parametrize(("has_raw_files", "within"), [(True, 0), (False, 0.1)])
def test_version_2_knows_the_tracers_cost_from_its_raw_files_or_its_totals(cli, has_raw_files, within):
    cli("ingest", trace := FIXTURES / "untraced/vit-inference/before-all-1.json.gz", "-o", "run")
    manifest = json.loads(Path("run/manifest.json").read_text()) | {"format_version": 2}
    del manifest["processes"][0]["records_shapes"]
    Path("run/manifest.json").write_text(json.dumps(manifest))
    [calls] = Path("run/calls").rglob("*.parquet")
    rows = pq.ParquetFile(calls).read()
    pq.write_table(rows.select([name for name in rows.column_names if not name.endswith("_before")]), calls)
    if not has_raw_files:
        shutil.rmtree("run/raw")
    stored, raw = (hipstream_trace.load(path).predict(graph=True)["baseline_ns"] for path in ("run", trace))
    assert stored == pytest.approx(raw, rel=within)


def test_ingest_turns_version_1_into_the_current_one(cli, tmp_path):
    assert cli("ingest", FIXTURES / "run-v1", "-o", "run").status == 0
    assert json.loads((tmp_path / "run/manifest.json").read_text())["format_version"] == 3
    assert cli("analyze", "run", "--json").json == cli("analyze", FIXTURES / "run-v1", "--json").json
    assert pd.read_parquet(tmp_path / "run/ranges")["id"].tolist() == list(range(7))


@pytest.mark.parametrize("stored", [False, True])
def test_keys_survive_a_selection(cli, save, tmp_path, stored):
    path = save(pipeline())
    cli("ingest", path, "-o", "run")
    whole = hipstream_trace.load(tmp_path / "run" if stored else path)
    assert (whole.kernels["id"].tolist(), whole.copies["id"].tolist()) == ([2, 3, 6], [0, 1, 4, 5])
    tail = whole.select(range="tail")
    joined = tail.kernels.merge(tail.calls, left_on="call_id", right_on="id", suffixes=("", "_of_call"))
    assert joined[["id", "call_id", "name_of_call"]].values.tolist() == [[6, 7, "hipLaunchKernel"]]
    assert tail.ranges["id"].tolist() == [1]


def delay_last_row(run, table, column, ns):
    rows = pq.read_table(file := run / table / "process=1099/data.parquet", partitioning=None)
    *others, last = rows[column].to_pylist()
    times = pa.array([*others, last + ns])
    pq.write_table(rows.set_column(rows.column_names.index(column), rows.field(column), times), file)


def test_a_version_1_directory_gets_the_audits_that_came_later(cli, tmp_path):
    assert cli("check", FIXTURES / "run-v1", "kernel_count == 8", "span > 0ns").status == 0
    # As version 1 stored, without a warning, a kernel that ends 1 ms into the next copy on its stream.
    run = shutil.copytree(FIXTURES / "run-v1", tmp_path / "old")
    delay_last_row(run, "kernels", "end_ns", 10**6)
    delay_last_row(run, "copies", "stream_free_ns", 10**6)
    assert cli("ingest", run, "-o", "new").status == 0
    for folder in (run, "new"):
        assert "operation_overruns_next" in [item["code"] for item in cli("analyze", folder, "--json").json["warnings"]]
        assert cli("check", folder, "span > 0ns").status == 3
        assert cli("check", folder, "span > 0ns", "--range", "pipeline").status == 3


def test_version_2_learns_its_peer_copies_from_its_raw_files(cli, save):
    scene = pipeline()
    scene.copy("d2d", 150, 160, call=(141, 142))
    cli("ingest", save(scene, "csv"), "-o", "run")
    manifest = json.loads(Path("run/manifest.json").read_text()) | {"format_version": 2}
    Path("run/manifest.json").write_text(json.dumps(manifest))
    [copies] = Path("run/copies").rglob("*.parquet")
    pq.write_table(pq.ParquetFile(copies).read().drop_columns("peer_device"), copies)
    assert hipstream_trace.load("run").copies["peer_device"].dropna().tolist() == [GPU + 1]
