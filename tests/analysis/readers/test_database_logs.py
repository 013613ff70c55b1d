"""A database whose writer was killed, so that a part of its content is in a log beside it."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

import hipstream_trace
from tests.support import writers
from tests.support.scene import PIPELINE_METRICS, pipeline
from tests.support.tools import contents, subset


def with_wal(live, folder):
    """The kernels are only in the write-ahead log."""
    with closing(sqlite3.connect(live, isolation_level=None)) as database:
        database.executescript(
            """
            CREATE TABLE later AS SELECT * FROM rocpd_kernel_dispatch_a1;
            DELETE FROM rocpd_kernel_dispatch_a1;
            PRAGMA journal_mode = WAL;
            INSERT INTO rocpd_kernel_dispatch_a1 SELECT * FROM later;
            """
        )
        shutil.copytree(live.parent, folder)


def with_hot_journal(live, folder):
    """A change that was never committed has reached the main file, and only the journal can undo it."""
    with closing(sqlite3.connect(live, isolation_level=None)) as database:
        database.executescript(
            """
            CREATE TABLE filler (content);
            PRAGMA cache_size = 1;
            BEGIN;
            DELETE FROM rocpd_kernel_dispatch_a1;
            INSERT INTO filler VALUES (zeroblob(200000));
            """
        )
        shutil.copytree(live.parent, folder)


@pytest.fixture(params=[with_wal, with_hot_journal])
def database(request, tmp_path):
    request.param(writers.rocpd(pipeline(), tmp_path / "live"), tmp_path / "killed")
    return tmp_path / "killed/100_results.db"


def is_whole(path):
    return subset(hipstream_trace.load(path).metrics(), PIPELINE_METRICS) == PIPELINE_METRICS


def test_it_is_read_whole_every_time_and_never_changed(database, tmp_path):
    before = contents(database.parent)
    assert all(is_whole(path) for path in [database, database.parent] * 10)
    assert contents(database.parent) == before
    alone = shutil.copy(database, tmp_path)
    assert hipstream_trace.load(alone).metrics()["kernel_count"] == 0


@pytest.mark.parametrize("given", ["killed", "killed/100_results.db", "links", "links/latest.db"])
def test_ingest_keeps_the_log_also_through_a_link(cli, database, tmp_path, given):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/latest.db").symlink_to(database)
    before = contents(database.parent)
    assert cli("ingest", given, "-o", "run").status == 0
    assert is_whole(tmp_path / "run") and is_whole(tmp_path / "run/raw")
    assert contents(database.parent) == before


@pytest.mark.parametrize("packed", ["*", "*.db"])
def test_a_gzipped_database_finds_its_log(cli, database, tmp_path, packed):
    for file in list(database.parent.glob(packed)):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert is_whole(f"{database}.gz")
    assert "passed over" not in cli("ingest", "killed", "-o", "run").text
    assert is_whole(tmp_path / "run/raw")


def test_no_output_may_replace_the_log(cli, database):
    before = contents(database.parent)
    (log,) = (name for name in before if name.name.endswith(("-wal", "-journal")))
    assert cli("report", database, "-o", database.parent / log).status == 2
    assert contents(database.parent) == before
