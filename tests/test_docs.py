import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import WHAT_IFS
from hipstream_trace.workloads.backends import hardware
from tests.support import cluster
from tests.support.scene import pipeline
from tests.support.tools import PROJECT

README = PROJECT / "README.md"
PAGES = [README, PROJECT / "CHANGELOG.md", PROJECT / "benchmarks/README.md", *sorted((PROJECT / "docs").glob("*.md"))]
MANUAL = [
    PROJECT / "docs" / f"{name}.md"
    for name in ("usage", "ci", "metrics", "formats", "workloads", "explain", "predict", "query", "pages", "breakdown")
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def block(page, language):
    return blocks(page, language)[0]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def assert_prints(cli, console):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", console, re.MULTILINE):
        finished = cli(*shlex.split(command)[1:])
        assert finished.status == (1 if "FAIL" in shown else 0), command
        for excerpt in shown.split("...\n"):
            assert " ".join(excerpt.split()) in finished.text, command


@pytest.mark.parametrize("page", MANUAL, ids=lambda path: path.name)
def test_the_manuals_examples_print_what_they_show(cli, monkeypatch, tmp_path, page):
    monkeypatch.setattr(hardware, "choose", lambda _: "sim")
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    for folder in ("tests/fixtures/pairs", "tests/fixtures/breakdown"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    assert_prints(cli, "".join(blocks(page, "console")))
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_readmes_commands_and_python(cli, monkeypatch, capfd):
    monkeypatch.setattr(hardware, "choose", lambda _: "sim")
    on_a_model, commands = blocks(README, "console")
    assert_prints(cli, on_a_model.replace(" tests/", f" {shlex.quote(str(PROJECT))}/tests/"))
    for line in commands.splitlines():
        assert cli(*shlex.split(line)[2:]).status == 0, line
    exec(block(README, "python"))
    assert "increment" in capfd.readouterr().out


def test_the_readmes_output_is_that_of_the_recording(cli):
    assert block(README, "text") in cli("analyze", PROJECT / "examples/h100/overlap.json").out


def test_the_example_script():
    command = [sys.executable, PROJECT / "examples/slowest_waits.py", PROJECT / "examples/h100/overlap.json"]
    assert subprocess.check_output(command, text=True).splitlines()[2].split() == ["cube<1000>", "18", "111.8", "138.5"]


@pytest.mark.parametrize("recording", sorted(PROJECT.glob("examples/*/*.json")), ids=lambda path: path.stem)
def test_the_recordings_are_real_and_healthy(cli, recording):
    document = cli("analyze", recording, "--json").json
    assert (document["source"]["format"], document["source"]["simulated"], document["warnings"]) == ("cupti", False, [])


def test_the_documented_rules_file(cli, save, tmp_path):
    (tmp_path / "pyproject.toml").write_text(block(PROJECT / "docs/ci.md", "toml"))
    assert [result["value"] for result in cli("check", save(pipeline()), "--json").json["results"]] == [2, 0.5]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert runpy.run_path(str(PROJECT / "docs/update_tables.py"))["updated"](text) == text
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_what_if_and_cause_is_in_the_manual():
    wanted = [("predict", f"| `{spec.option}") for spec in WHAT_IFS.values()]
    wanted += [("usage", f"{spec.keyword}=") for spec in WHAT_IFS.values()]
    wanted += [("explain", f"`{cause.label}`") for cause in Cause]
    assert [(page, name) for page, name in wanted if name not in (PROJECT / f"docs/{page}.md").read_text("utf-8")] == []


def test_the_manuals_queries_answer_what_they_ask(cli, tmp_path):
    ranks = cluster.simulate(cluster.data_parallel, cluster.Fault(1, slowdown=2), noise=0)
    job = cluster.save(ranks, tmp_path / "job")
    gaps, steps, late = (
        cli("query", job, query, "--json").json["rows"][0] for query in blocks(PROJECT / "docs/query.md", "sql")
    )
    assert gaps[3] == "hipLaunchKernel"
    assert steps[:2] == [0, "ProfilerStep#0"] and late == [1, 12, sum(rank.waited for rank in ranks) * 1000]
