"""What --force may delete: the files that this tool wrote, and no others."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.scene import pipeline, serial
from tests.support.tools import FIXTURES, contents

MINE = ("notes.txt", "report.html", "kernels/saxpy.hip", "kernels/process=100/why.md", "raw/log.txt", "src/a/b.py")


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my {name}")
    return {Path(name): f"my {name}".encode() for name in names}


@pytest.mark.parametrize(
    "files",
    [
        {"manifest.json": '{"name": "my project"}', "kernels/saxpy.hip": "source"},
        {"manifest.json": '{"format_version": 2}', "kernels/x/data.parquet": "mine"},
        {"manifest.json": '{"tool": "hipstream-trace 9", "format_version": 99}', "raw/trace.db": "from the future"},
        {"manifest.json": '{"tool": "hipstream-trace 0.1.0", "form', "raw/trace.db": "damaged"},
        {"runs.json": '{"runs": ["a"]}', "a/results.csv": "mine"},
    ],
    ids=["project", "lookalike", "newer", "damaged", "list of runs"],
)
def test_force_leaves_what_is_not_provably_a_run(cli, save, tmp_path, files):
    add(tmp_path / "proj", *files)
    for name, text in files.items():
        (tmp_path / "proj" / name).write_text(text)
    trace = save(pipeline())
    before = contents(tmp_path)
    done = cli("ingest", trace, "-o", "proj", "--force")
    assert done.status == 2 and "even --force leaves it" in done.err and contents(tmp_path) == before


def test_force_replaces_our_files_and_keeps_the_users(cli, save, tmp_path):
    cli("ingest", save(pipeline(), "csv"), "-o", "run")
    mine = add(tmp_path / "run", *MINE)
    cli("ingest", other := save(serial(pid=200)), "-o", "fresh")
    assert cli("ingest", other, "-o", "run", "--force").status == 0
    assert contents(tmp_path / "run") == contents(tmp_path / "fresh") | mine
    assert not list(tmp_path.glob(".*"))


def test_force_does_not_follow_links(cli, save, tmp_path):
    cli("ingest", save(pipeline()), "-o", "run")
    (tmp_path / "run/raw").rename(tmp_path / "archive")
    (tmp_path / "run/raw").symlink_to(tmp_path / "archive")
    before = contents(tmp_path / "archive")
    assert cli("ingest", save(serial()), "-o", "run", "--force").status == 0
    assert contents(tmp_path / "archive") == before


def test_a_manifest_cannot_claim_files_outside_its_folder(cli, save, tmp_path):
    cli("ingest", save(pipeline()), "-o", "run")
    mine, manifest = add(tmp_path / "home", "thesis"), tmp_path / "run/manifest.json"
    claimed = {"raw_files": ["../../home/thesis", str(tmp_path / "home/thesis")]}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | claimed))
    assert cli("ingest", save(serial(pid=200)), "-o", "run", "--force").status == 0
    assert contents(tmp_path / "home") == mine


def test_a_users_file_whose_name_the_new_run_takes_is_moved_and_named(cli, save, tmp_path):
    cli("ingest", save(pipeline()), "-o", "run")
    mine = add(tmp_path / "run", "raw/200_results.db")
    done = cli("ingest", save(serial(pid=200)), "-o", "run", "--force")
    (aside,) = (tmp_path / "run").glob("earlier-files-*")
    assert done.status == 0 and aside.name in done.err and contents(aside) == mine


def test_force_on_a_group_keeps_the_users_files_at_each_level(cli, save, tmp_path):
    cli("run", "transpose", "--backend", "sim", "--repeat", "2", "-o", "run")
    mine = add(tmp_path / "run", "sweep.parquet", "repeat-2/notes.txt")
    cli("ingest", trace := save(pipeline()), "-o", "fresh")
    assert cli("ingest", trace, "-o", "run", "--force").status == 0
    assert contents(tmp_path / "run") == contents(tmp_path / "fresh") | mine


def test_force_on_a_version_1_directory(cli, save, tmp_path):
    mine = add(shutil.copytree(FIXTURES / "run-v1", tmp_path / "run"), "raw/log.txt")
    cli("ingest", trace := save(pipeline()), "-o", "fresh")
    assert cli("ingest", trace, "-o", "run", "--force").status == 0
    assert contents(tmp_path / "run") == contents(tmp_path / "fresh") | mine


def test_a_mount_point_is_refused_before_the_program_runs(cli, rocprofv3, tmp_path, monkeypatch):
    (tmp_path / "volume").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path / "volume")
    done = cli("record", "-o", "volume", "--", "touch", "ran")
    assert done.status == 2 and "-o volume/run" in done.err and not (tmp_path / "ran").exists()
