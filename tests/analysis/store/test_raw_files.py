"""raw/ holds the tracer's files without the environment, and shows them to nobody new."""

import gzip
import json
import shlex
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import hipstream_trace
from hipstream_trace.cli.recording import recorder
from tests.support import other_writers, writers
from tests.support.scene import pipeline
from tests.support.tools import contents
from tests.support.writers import SECRET

LONG = json.dumps({"RANK": "3", "WORLD_SIZE": "4", "HSA_XNACK": "1", **{f"KEY_{n}": SECRET for n in range(200)}})


def leaks(folder):
    found = {name: gzip.decompress(data) if name.suffix == ".gz" else data for name, data in contents(folder).items()}
    assert found
    return [name for name, data in found.items() if SECRET.encode() in data]


def rocpd(folder):
    """With an earlier environment in its free pages."""
    file = writers.rocpd(pipeline(), folder)
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        for environment in (LONG * 5, LONG):
            database.execute("UPDATE rocpd_info_process_a1 SET environment = ?", [environment])
    return file


def packed(folder):
    (file := rocpd(folder)).with_suffix(".db.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()


def in_its_log(folder):
    with closing(sqlite3.connect(writers.rocpd(pipeline(), Path("live")), isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("UPDATE rocpd_info_process_a1 SET environment = ?", [LONG])
        shutil.copytree("live", folder, ignore=shutil.ignore_patterns("*-shm"))


def merged(folder):
    file = rocpd(folder)
    writers.rocpd(pipeline(pid=101, origin=10**9), folder, suffix="_b2", file=file)


def nsight(folder):
    (scene := pipeline()).kernels[0].name = "tile<N=4>"
    capture = [("PROCESS_0:ENVIRONMENT_VARIABLE", f'TOKEN="{SECRET}"'), ("PROCESS_0:COMMAND", "python")]
    other_writers.nsight(scene, folder, {"META_DATA_CAPTURE name value": capture})


def pytorch(folder):
    others = {"ENV": [f"TOKEN={SECRET}"], "os_environ": json.dumps({"TOKEN": SECRET}), "envVars": {"KEY": SECRET}}
    writers.kineto(
        pipeline(), folder, machine={"env": {"PS1": '"}', "HF_TOKEN": SECRET, "more": {"a": [1]}}, "cores": 8}, **others
    )


@pytest.mark.parametrize("write", [rocpd, packed, in_its_log, merged, nsight, pytorch])
def test_ingest_leaves_out_the_environment_and_nothing_else(cli, write):
    write(given := Path("given"))
    for file in given.iterdir():
        file.chmod(0o600)
    before = contents(given)
    assert leaks(given) and cli("ingest", given, "-o", "run").status == 0
    assert not leaks(Path("run")) and contents(given) == before
    assert {stat.S_IMODE(file.stat().st_mode) for file in Path("run/raw").iterdir()} == {0o600}
    ours, theirs = hipstream_trace.load("run/raw"), hipstream_trace.load(given)
    assert ours.kernels.equals(theirs.kernels) and ours.calls.equals(theirs.calls) and ours.warnings == theirs.warnings


def test_the_rank_and_the_gpus_settings_stay(cli):
    cli("ingest", file := rocpd(Path("given")), "-o", "run")
    with closing(sqlite3.connect(Path("run/raw", file.name))) as database:
        (kept,) = database.execute("SELECT environment FROM rocpd_info_process_a1").fetchone()
    assert json.loads(kept) == {"RANK": "3", "WORLD_SIZE": "4", "HSA_XNACK": "1"}


def test_ingesting_an_older_run_again_cleans_it(cli):
    cli("ingest", file := rocpd(Path("given")), "-o", "old")
    shutil.copy(file, "old/raw")
    assert cli("ingest", "old", "-o", "new").status == 0 and leaks(Path("old")) and not leaks(Path("new"))


@pytest.mark.parametrize("fails", [False, True])
def test_a_recording_holds_no_environment_even_if_it_is_rescued(cli, rocprofv3, monkeypatch, fails):
    Path("config").write_text(json.dumps({"rocprofiler-sdk-tool": [{"metadata": {"environment": {"KEY": SECRET}}}]}))
    if fails:
        monkeypatch.setattr(recorder, "write_run", lambda *_: open("no/such/file"))  # noqa: PTH123, SIM115
    script = shlex.join(["sh", "-c", "cp config out/.run.partial-*/raw/"])
    done = cli("record", "-o", "out/run", "--env", f"TOKEN={SECRET}", "--", "sh", "-c", script)
    assert done.status == 2 * fails and not leaks(Path("out")) and SECRET not in done.text
    assert {file.name for file in contents(Path("out"))} >= {"config", "100_results.db"}


def test_a_database_too_damaged_to_clean_is_kept_for_its_owner_alone(cli, rocprofv3, tmp_path):
    file = tmp_path / "fake/100_results.db"
    file.write_bytes(damaged := file.read_bytes()[:-700])
    done = cli("record", "-o", "run", "--", "true")
    kept = Path("run/raw", file.name)
    assert done.status == 4 and "only you can read it" in done.text
    assert kept.read_bytes() == damaged and stat.S_IMODE(kept.stat().st_mode) == 0o600


def test_a_private_run_stays_private_when_it_is_replaced(cli, save):
    cli("ingest", trace := save(pipeline()), "-o", "run")
    private = {Path("run"): 0o700, Path("run/manifest.json"): 0o600}
    for path, mode in private.items():
        path.chmod(mode)
    assert cli("ingest", trace, "-o", "run", "--force").status == 0
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in private} == private
