import csv
import io
import subprocess

import pytest

import hipstream_trace
from tests.support import cluster
from tests.support.scene import pipeline
from tests.support.tools import COMMAND


@pytest.fixture
def run(cli, save):
    cli("ingest", save(pipeline(rank=3)), "-o", "my [run]*")
    return "my [run]*"


def rows(cli, trace, sql, *words):
    return cli("query", trace, sql, "--json", *words).json["rows"]


def test_files_and_run_directories_give_the_same_rows_under_a_selection(cli, save, run):
    sql = "SELECT process, rank, k.start_ns, c.name FROM kernels k JOIN calls c USING (process, rank)"
    sql += " WHERE c.id = call_id ORDER BY 3"
    expected = [["100", 3, kernel.start, "hipLaunchKernel"] for kernel in pipeline().kernels]
    for trace in (run, save(pipeline(rank=3))):
        assert rows(cli, trace, sql) == expected and rows(cli, trace, sql, "--range", "tail") == expected[2:]
    assert rows(cli, run, "SELECT count(*) FROM kernels WHERE category = 'comm'", "--comm", "work") == [[2]]


def test_a_run_directory_is_read_in_place(cli, run, monkeypatch):
    monkeypatch.delattr("hipstream_trace.analysis.store.source.StoredSource.read")
    assert rows(cli, run, "SELECT sum(end_ns - start_ns), 1.5 FROM copies") == [[60_000, 1.5]]


def test_a_pivot_is_a_query_too(cli, run):
    assert rows(cli, run, "PIVOT (SELECT direction FROM copies) ON direction USING count(*)") == [[2, 2]]


def test_steps_and_collectives_have_rows_for_every_process(cli, tmp_path):
    ranks = cluster.simulate(cluster.interleaved, cluster.Fault(1, pause=3000), steps=2)
    job = cluster.save(ranks, tmp_path / "job")
    assert rows(cli, job, "SELECT count(*), count(DISTINCT name), max(step) FROM steps") == [[8, 2, 1]]
    waits = rows(cli, job, "SELECT sum(wait_ns) / 1000 FROM collectives GROUP BY rank ORDER BY rank")
    assert [wait for (wait,) in waits] == pytest.approx([rank.waited for rank in ranks], abs=1)
    pairs = "SELECT DISTINCT list(kind ORDER BY kind), sum(rank) - sum(peer) FROM collectives GROUP BY collective"
    assert rows(cli, job, pairs) == [[["recv", "send"], 0]]


def test_without_sql_it_lists_the_tables(cli, run):
    assert "ranges process, rank, name, thread" in cli("query", run).text
    listed = cli("query", run, "--json").json["rows"]
    assert {table for table, *_ in listed} == {
        "kernels",
        "copies",
        "calls",
        "ranges",
        "counters",
        "steps",
        "collectives",
    }


def test_names_stay_text_in_a_spreadsheet_and_on_a_terminal(cli, save):
    scene = pipeline()
    scene.kernels[0].name, scene.kernels[1].name = '=HYPERLINK("x")', "[red]\x1b[2J,'); DROP"
    sql = "SELECT name, -1 AS number, NULL FROM kernels ORDER BY id LIMIT 2"
    found = list(csv.reader(io.StringIO(cli("query", trace := save(scene), sql, "--csv").out)))
    assert found[1:] == [["'" + scene.kernels[0].name, "-1", ""], [scene.kernels[1].name, "-1", ""]]
    assert r"[red]\x1b[2J" in cli("query", trace, sql).out


def test_a_long_result_is_cut_and_says_so(cli, run):
    assert "The first 200 of 50,000 rows" in cli("query", run, "FROM range(50000)").text
    assert len(cli("query", run, "FROM range(50000)", "--csv").out.splitlines()) == 50_001
    assert cli("query", run, "FROM range(50000)", "--json").json["rows"] == [[number] for number in range(50_000)]


def test_an_endless_result_is_streamed(cli, run):
    endless = "FROM kernels, range(1e15::BIGINT)"
    assert "The first 200 of over 100,000 rows" in cli("query", run, endless).text
    for form in ("--csv", "--json"):
        with subprocess.Popen([*COMMAND, "query", run, endless, form], stdout=subprocess.PIPE) as command:
            assert b"work" in command.stdout.read(100_000)
            command.stdout.close()
            assert command.wait() == 0


def test_a_semicolon_splits_no_cell(cli, run):
    done = cli("query", run, "SELECT 'a;=1+1' AS \"b;=c\", ['a;=1'] AS list, 'tab\t=1' AS tab", "--csv")
    assert done.out.splitlines() == ['"b;=c",list,tab', '"a;=1+1","[\'a;=1\']","tab\t=1"']


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT nothing FROM kernels", "nothing"),
        ("SELEC 1", "syntax error"),
        ("", "one SQL statement"),
        ("SELECT 1; SELECT 2", "one SQL statement"),
        ("SELECT name::INT FROM kernels", "Could not convert"),
        ("DELETE FROM kernels", "can only read"),
        ("EXPLAIN ANALYZE COPY kernels TO 'out.csv'", "can only read"),
        ("COPY kernels TO 'my [run]*/manifest.json'", "can only read"),
        ("FROM read_text('my [[]run*/manifest.json')", "can only read"),
        ("SET enable_external_access = true", "can only read"),
        ("LOAD 'no-such.duckdb_extension'", "can only read"),
    ],
)
def test_an_error_is_one_message_and_changes_nothing(cli, run, tmp_path, sql, words):
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.is_file()}
    done = cli("query", run, sql)
    assert (done.status, done.out) == (2, "") and words in done.err and done.err.count("error: ") == 1
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*") if file.is_file()} == before


def test_no_extension_is_fetched(cli, run):
    settings = "SELECT DISTINCT value FROM duckdb_settings() WHERE name ~ 'auto.*known_extensions|.*external_access'"
    assert rows(cli, run, settings) == [["false"]]


def test_a_damaged_table_is_named_as_such(cli, run, tmp_path):
    next((tmp_path / run / "kernels").rglob("*.parquet")).write_bytes(b"not Parquet")
    assert "Ingest the raw/ folder again" in cli("query", run, "FROM kernels").text


def test_warnings_and_the_simulated_label_go_beside_the_rows(cli):
    cli("run", "overlap", "--backend", "sim", "-o", "sim")
    done = cli("query", "sim", "SELECT 1", "--csv")
    assert done.out.split() == ["1", "1"] and "Simulated" in done.err


def test_in_python_it_gives_a_data_frame_of_exact_integers(load):
    frame = (
        load(scene := pipeline())
        .select(range="step")
        .sql("SELECT sum(start_ns) AS total, max(rank) AS rank FROM kernels")
    )
    assert frame["total"][0] == sum(kernel.start for kernel in scene.kernels[:2]) and frame["rank"].isna().all()
    assert str(frame["total"].dtype) == "Int64"
    with pytest.raises(hipstream_trace.UsageError, match="nothing"):
        load(scene).sql("SELECT nothing")
