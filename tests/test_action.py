"""The GitHub action's own script, run as a runner would run it. Its other two steps install and upload."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.jobs import loop
from tests.support.tools import COMMAND, PROJECT

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


@pytest.fixture
def act(tmp_path):
    (tool := tmp_path / "runner temp/hipstream-trace/bin/hipstream-trace").parent.mkdir(parents=True)
    tool.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    tool.chmod(0o755)
    (summary := tmp_path / "summary").write_text("An earlier line\n")
    files = {"RUNNER_TEMP": tmp_path / "runner temp", "GITHUB_STEP_SUMMARY": summary, "GITHUB_OUTPUT": tmp_path / "out"}

    def run(inputs):
        inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()} | inputs
        given = {
            name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", value)[1]] for name, value in STEPS[1]["env"].items()
        }
        variables = os.environ | {name: str(value) for name, value in (files | given).items()}
        status = subprocess.call(["bash", "-eo", "pipefail", "-c", STEPS[1]["run"]], env=variables, cwd=tmp_path)
        return (
            status,
            dict(line.split("=", 1) for line in (tmp_path / "out").read_text().splitlines()),
            summary.read_text(),
        )

    return run


def test_it_compares(act, save):
    status, outputs, summary = act({"base": save(loop()), "trace": save(loop(slower=1.3)), "options": "--skip=1\n\n"})
    assert (status, outputs["outcome"]) == (1, "fail") and "--skip 1" in Path(outputs["page"]).read_text()
    assert summary.startswith("An earlier line\n### hipstream-trace compare\n\nFAIL")


@pytest.mark.parametrize(
    ("second", "allowed", "status", "outcome"),
    [
        ("wall < 1s", "false", 0, "pass"),
        ("comm_overlap > 0", "false", 3, "cannot_tell"),
        ("comm_overlap > 0", "true", 0, "cannot_tell"),
    ],
)
def test_it_checks(act, save, second, allowed, status, outcome):
    found, outputs, summary = act(
        {"trace": save(loop()), "assertions": f"copy_overlap >= 60%\n{second}\n", "allow-cannot-tell": allowed}
    )
    assert (found, outputs["outcome"]) == (status, outcome) and Path(outputs["page"]).exists()
    assert summary.count("\n| ") == 4


def test_its_inputs_stay_text(act, tmp_path):
    code = '"; touch ran; $(touch ran) `touch ran` *'
    status, outputs, _ = act(dict.fromkeys(("trace", "assertions", "options", "allow-cannot-tell"), code))
    assert (status, outputs) == (2, {"outcome": "error"}) and not (tmp_path / "ran").exists()
    assert not any("${{" in step.get("run", "") for step in STEPS)
