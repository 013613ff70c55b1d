"""An output replaces only an empty file or an earlier output of its kind, and tells no secret."""

import gzip
import os
import stat
from pathlib import Path

import pytest

import hipstream_trace
from tests.support import jobs, writers
from tests.support.scene import serial
from tests.support.tools import contents

WRITERS = {
    "report": ("page", "report {0} -o"),
    "export": ("timeline", "export {0} -o"),
    "junit": ("junit", "check {0} span>0ns --junit"),
    "check's summary": ("markdown", "check {0} span>0ns --markdown"),
    "compare's summary": ("markdown", "compare {0} {0} --markdown"),
    "compare's page": ("page", "compare {0} {0} --html"),
    "predict's page": ("page", "predict {0} --without host_sync --html"),
}


@pytest.fixture
def write(cli, save):
    trace = save(serial())
    return lambda writer, *words: cli(*WRITERS[writer][1].format(trace).split(), *words)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_users_file_is_replaced_only_by_force(write, writer):
    (file := Path("mine")).write_text("<!doctype html>\nmy notes on hipstream-trace")
    refused = write(writer, file)
    assert refused.status == 2 and "--force" in refused.err and file.read_text().endswith("on hipstream-trace")
    assert write(writer, file, "--force").status == 0 and b"my notes" not in file.read_bytes()


@pytest.mark.parametrize("writer", WRITERS)
def test_an_empty_file_and_an_earlier_output_are_replaced_and_stay_private(write, writer):
    (file := Path("out")).touch(0o600)
    assert [write(writer, file).status for _ in range(2)] == [0, 0]
    assert file.stat().st_size and stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize("first", ["report", "export", "junit", "check's summary"])
def test_an_output_of_another_kind_is_kept(write, first):
    write(first, "out")
    before = Path("out").read_bytes()
    others = [writer for writer, (kind, _) in WRITERS.items() if kind != WRITERS[first][0]]
    assert {write(writer, "out").status for writer in others} == {2} and Path("out").read_bytes() == before


def test_a_forgotten_name_does_not_cost_a_rank(cli, tmp_path):
    files = jobs.job(tmp_path / "job", [{}] * 4)
    before = contents(tmp_path / "job")
    assert cli("report", "-o", *files).status == 2 and contents(tmp_path / "job") == before


def test_a_profilers_timeline_is_kept_and_our_packed_one_is_replaced(cli, load):
    writers.pftrace(serial(), Path("theirs")).rename("timeline.pftrace")
    trace, before = load(serial()), Path("timeline.pftrace").read_bytes()
    with pytest.raises(hipstream_trace.UsageError, match="not a timeline that hipstream-trace wrote"):
        trace.export("timeline.pftrace")
    assert cli("export", "trace1").status == 2 and Path("timeline.pftrace").read_bytes() == before
    trace.export("timeline.pftrace", force=True)
    assert [cli("export", "trace1", "-o", "ours.gz").status for _ in range(2)] == [0, 0]
    assert gzip.decompress(Path("ours.gz").read_bytes()) == Path("timeline.pftrace").read_bytes()


@pytest.mark.parametrize(
    ("writer", "second"), [("junit", "--markdown"), ("compare's page", "--markdown"), ("predict's page", "-o")]
)
def test_two_outputs_cannot_share_a_name(write, writer, second):
    Path("link").symlink_to("out")
    done = write(writer, "out", second, "link", "--force")
    assert done.status == 2 and "two outputs" in done.err and not Path("out").exists()


def test_two_outputs_can_be_thrown_away(write):
    assert write("junit", os.devnull, "--markdown", os.devnull).status == 0


def test_what_is_passed_on_names_the_program_and_no_argument(cli, rocprofv3, tmp_path):
    for name in ("base", "new"):
        cli("record", "-o", name, "--", "true", "--hf-token", f"{writers.SECRET}-{name}")
    cli("compare", "base", "new", "--markdown", "compare.md", "--html", "compare.html")
    cli("check", "new", "span > 0ns", "--markdown", "check.md", "--junit", "check.xml")
    cli("predict", "new", "--speedup", "work=2", "--html", "predict.html", "-o", "predicted")
    cli("history", "add", "history", "new", "--label", "one")
    cli("history", "show", "history", "--html", "history.html")
    written = {file: content for file, content in contents(tmp_path).items() if file.parts[0] != "fake"}
    told = {file.as_posix() for file, content in written.items() if writers.SECRET[:8].encode() in content}
    assert told == {"base/manifest.json", "new/manifest.json"} and Path("history.html") in written
    assert b"<title>true on " in written[Path("new/report.html")]
    assert b"arguments differ" in written[Path("compare.md")]


@pytest.mark.parametrize("trace", ["runs", "."])
def test_force_does_not_replace_the_list_of_repeats(cli, tmp_path, trace):
    before = contents(jobs.repeats(tmp_path / "runs", [140, 141]))
    assert cli("report", trace, "-o", "runs/runs.json", "--force").status == 2 and contents(tmp_path / "runs") == before


def test_an_error_leaves_no_earlier_pass_on_the_page(cli, write):
    write("compare's page", "out")
    assert cli("compare", "trace1", "missing", "--html", "out").status == 2 and not Path("out").read_bytes()
