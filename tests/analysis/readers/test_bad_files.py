import gzip
import random
import sqlite3
from contextlib import closing

import pytest

import hipstream_trace
from hipstream_trace.analysis.readers.parsing import files
from tests.support import writers
from tests.support.fuzz import mutated
from tests.support.scene import pipeline
from tests.support.tools import PROJECT

KEY = b'{"rocprofiler-sdk-tool": '


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)), "not a rocprofv3 trace"),
        (KEY + b'[{"buffer_records": {"kernel_dispatch": [{"size"', "cut short"),
        (KEY + b'{"a": 1}}', "not laid out"),
        (KEY + b"[]}", "no process"),
        (KEY + b'[{"x": ' + b"[" * 100_000, "nested"),
        (gzip.compress(KEY + random.Random(0).randbytes(3000).hex().encode())[:-500], "gzip"),
        (b'{"hipstream_events": 2}', "Upgrade"),
        ("Kind,Kernel_Name".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_message_names_the_file_and_the_cause(cli, tmp_path, content, cause):
    (tmp_path / "1_results.json").write_bytes(content)
    for path in ("1_results.json", "."):
        done = cli("analyze", path, "--json")
        assert (done.status, done.out) == (2, "") and "1_results.json" in done.err and cause in done.err


def test_a_truncated_database(cli, save):
    path = save(pipeline())
    path.write_bytes(path.read_bytes()[:-600])
    assert "cut short" in cli("analyze", path).err


def test_a_newer_rocpd_schema(cli, save):
    with closing(sqlite3.connect(path := save(pipeline()))) as database, database:
        database.execute("UPDATE rocpd_metadata_a1 SET value = '4.1.0'")
    assert "schema is version 4.1.0" in cli("analyze", path).err


def test_limits(cli, save, tmp_path, monkeypatch):
    scene = pipeline()
    scene.kernels[0].name = "x" * 1_000_001
    assert "the limit is 1,000,000" in cli("analyze", save(scene, "json")).err
    monkeypatch.setattr(files, "_EXPANSION_GRACE_BYTES", 1 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(KEY + b" " * (200 << 20), 6))
    assert "expands over 500 times" in cli("analyze", "bomb.gz").err


def fixture_files(form, folder):
    if form == "events":
        (folder / "events.json").write_bytes((PROJECT / "examples/h100/transpose.json").read_bytes())
    else:
        writers.FORMATS[form](pipeline(), folder)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("form", [*writers.FORMATS, "events"])
def test_seeded_mutations_give_a_result_or_our_error(cli, tmp_path, form):
    chance, paths, statuses = random.Random(form), fixture_files(form, tmp_path), set()
    for _ in range(45):
        path = chance.choice(paths)
        original = path.read_bytes()
        path.write_bytes(mutated(original, chance))
        statuses.add(cli("analyze", tmp_path).status)
        path.write_bytes(original)
    assert statuses == {0, 2}


@pytest.mark.parametrize("form", [*writers.FORMATS, "events"])
def test_a_file_cut_anywhere_is_never_silently_misread(tmp_path, form):
    path = next(
        fixture_file for fixture_file in fixture_files(form, tmp_path) if form != "csv" or "kernel" in fixture_file.name
    )
    original, expected = path.read_bytes(), hipstream_trace.load(tmp_path).metrics()
    for length in random.Random(form).sample(range(len(original)), 40):
        path.write_bytes(original[:length])
        try:
            trace = hipstream_trace.load(tmp_path)
        except hipstream_trace.TraceError:
            continue
        assert trace.warnings or trace.metrics() == expected, length
