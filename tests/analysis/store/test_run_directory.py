import errno
import json
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import hipstream_trace
from hipstream_trace.analysis.store import layout
from tests.support.scene import PIPELINE_METRICS, Scene, pipeline, serial
from tests.support.tools import contents, subset


def test_ingest_keeps_raw_files_and_tables_that_pandas_opens(cli, save, tmp_path):
    source = save(scene := pipeline(), "csv")
    assert cli("ingest", source, "-o", "run").status == 0
    assert contents(tmp_path / "run/raw") == contents(source)
    tables = {name: pd.read_parquet(tmp_path / "run" / name) for name in layout.LAYOUTS}
    assert {name: len(table) for name, table in tables.items()} == {
        "kernels": 3,
        "copies": 4,
        "calls": 8,
        "ranges": 2,
        "counters": 0,
    }
    assert tables["kernels"]["start_ns"].tolist() == [kernel.start for kernel in scene.kernels]
    shutil.rmtree(tmp_path / "run/raw")
    assert subset(hipstream_trace.load(tmp_path / "run").metrics(), PIPELINE_METRICS) == PIPELINE_METRICS


def test_nothing_is_replaced_without_force_and_never_a_foreign_folder(cli, save, tmp_path):
    cli("ingest", save(pipeline()), "-o", "run")
    other = save(serial())
    assert "--force" in cli("ingest", other, "-o", "run").err
    assert cli("ingest", other, "-o", "run", "--force").status == 0
    assert cli("analyze", "run", "--json").json["metrics"]["copy_overlap"] == 0
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft").write_text("years of work")
    before = contents(tmp_path)
    for words in (
        ("ingest", other, "-o", "thesis", "--force"),
        ("ingest", "run/raw", "-o", "run", "--force"),
        ("export", other, "-o", other),
        ("export", "run", "-o", "run/manifest.json"),
        ("report", "run", "-o", "run/kernels/process=100/data.parquet"),
    ):
        assert cli(*words).status == 2
    assert contents(tmp_path) == before


def test_a_full_disk_harms_no_earlier_run(cli, save, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "")

    cli("ingest", source := save(pipeline()), "-o", "run")
    before = contents(tmp_path)
    monkeypatch.setattr(pq, "write_table", full)
    done = cli("ingest", source, "-o", "run", "--force")
    assert done.status == 2 and "No space left" in done.err and contents(tmp_path) == before


def test_a_kill_leaves_no_half_written_run(cli, save, tmp_path):
    cli("ingest", source := save(pipeline()), "-o", "runs/run")
    before = contents(tmp_path / "runs/run")
    killed = "shutil.copyfileobj = lambda *_: os._exit(9)"
    code = f"import os, shutil; from hipstream_trace.cli.main import main; {killed}; main()"
    for output in ("runs/run", "runs/new"):
        assert (
            subprocess.run(
                [sys.executable, "-c", code, "ingest", source, "-o", output, "--force"], check=False
            ).returncode
            == 9
        )
    assert contents(tmp_path / "runs/run") == before and not (tmp_path / "runs/new").exists()
    assert len(cli("analyze", "runs", "--json").json["processes"]) == 1


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("manifest.json", json.dumps({"format_version": 99}), "format version 99, which is newer"),
        ("manifest.json", "{", "damaged"),
        ("kernels/process=100/data.parquet", "PAR1", "damaged"),
    ],
)
def test_a_newer_or_damaged_run_directory_is_refused(cli, save, tmp_path, file, content, message):
    cli("ingest", save(pipeline()), "-o", "run")
    (tmp_path / "run" / file).write_text(content)
    done = cli("analyze", "run")
    assert done.status == 2 and message in done.err


def test_the_manifest_names_the_gpus_settings(cli, rocprofv3):
    printed = cli("record", "-o", "run", "--json", "--env", "HIP_TOKEN=x", "--env", "GPU_MAX_HW_QUEUES=2", "--", "true")
    assert printed.json["run"]["environment"]["GPU_MAX_HW_QUEUES"] == "2" and "HIP_TOKEN" not in printed.out


@pytest.mark.parametrize("selection", [("--from", "400us", "--to", "450us"), ("--range", "late")])
def test_a_selection_reads_only_its_row_groups_and_columns(cli, save, monkeypatch, selection):
    scene, reads, read = Scene(), [], pq.ParquetFile.read_row_groups
    for start in range(0, 1000, 10):
        scene.kernel(start + 2, start + 9, call=(start, start + 1))
    scene.range("late", 900, 950)
    monkeypatch.setattr(layout, "ROW_GROUP", 10)
    cli("ingest", source := save(scene), "-o", "run")
    monkeypatch.setattr(
        pq.ParquetFile, "read_row_groups", lambda file, *which: reads.append(which) or read(file, *which)
    )
    assert (
        cli("analyze", "run", "--json", *selection).json["metrics"]
        == cli("analyze", source, "--json", *selection).json["metrics"]
    )
    assert max(len(groups) for groups, _ in reads) <= 2
    assert not any({"workgroups", "domain"} & set(columns) for _, columns in reads)
