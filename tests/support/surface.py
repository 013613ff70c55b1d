"""All that a program can rely on, a line each. `python -m tests.support.surface` prints it."""

import inspect
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
from typer.main import get_command

import hipstream_trace
from hipstream_trace.cli.fixture import Recorder
from hipstream_trace.cli.main import app
from tests.support import writers
from tests.support.scene import pipeline, serial
from tests.support.tools import COMMAND, FIXTURES

SMALL = ["overlap", "--backend", "sim", "--set", "streams=2"]
# Their keys come from the trace or the user.
FREE_KEYS = (".environment", ".not_used", ".null_reasons", ".critical_path", ".values")


def options():
    commands = dict(get_command(app).commands)
    commands |= {f"history {name}": command for name, command in commands.pop("history").commands.items()}
    for name, command in commands.items():
        yield f"command {name}"
        for parameter in command.params:
            yield from (f"option {name} {flag}" for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-")


def keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(FREE_KEYS):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key != "metrics" or not path or isinstance(inner, list):  # the metrics are listed once
                yield from keys(inner, f"{path}.{key}")


def json_keys(run):
    """`run` takes a command's words, and gives its JSON."""
    good, bad = writers.rocpd(pipeline(), Path("good")), writers.csv(serial(), Path("bad"))
    (bad / "notes.txt").write_text("no trace")
    without_streams = writers.csv(pipeline(), Path("rocm6"), rocm=6)
    for words in (
        ["run", *SMALL, "-o", "repeats", "--repeat", "2"],
        ["ingest", without_streams, "-o", "stored"],
        ["analyze", good],
        ["analyze", bad],
        ["analyze", without_streams],
        ["explain", FIXTURES / "run-v1"],
        ["explain", bad],
        ["check", bad, "copy_overlap > 50%"],
        ["check", "repeats", "span > 0s"],
        ["compare", good, bad],
        ["sweep", *SMALL, "--env", "GPU_MAX_HW_QUEUES=1,2", "-o", "sweep"],
        ["history", "add", "history", good, "--label", "first"],
        ["history", "check", "history"],
        ["list"],
        ["doctor"],
    ):
        yield from (f"json {words[0]} {key}" for key in keys(run(*words, "--json")))


def columns():
    """Of what `json_keys` has stored."""
    for name in ("kernels", "copies", "calls", "ranges"):
        yield from (f"column {name} {column}" for column in pq.read_table(Path("stored", name)).column_names)
        yield from (f"frame {name} {column}" for column in getattr(hipstream_trace.load("stored"), name))
    yield from (f"column sweep {column}" for column in pq.read_table("sweep/sweep.parquet").column_names)


def python_names():
    yield from (f"python {name}" for name in hipstream_trace.__all__)
    members = {"load": hipstream_trace.load}
    for owner in (hipstream_trace.Trace, Recorder):
        members |= {f"{owner.__name__}.{name}": member for name, member in vars(owner).items() if name[0] != "_"}
    for name, member in members.items():
        yield f"python {name}"
        for parameter in inspect.signature(member).parameters.values() if inspect.isfunction(member) else ():
            yield f"python {name}({parameter.name}: {parameter.kind.description})"
    result = hipstream_trace.load("stored").check("span > 0s")
    yield from (f"python CheckResult.{name}" for name in vars(result) if name[0] != "_")


def surface(run):
    """It fills the current folder."""
    return {*options(), *json_keys(run), *columns(), *python_names()}


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        lines = surface(lambda *words: json.loads(subprocess.run([*COMMAND, *words], capture_output=True).stdout))
    print("\n".join(sorted(lines)))
