import json
import subprocess
import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from hipstream_trace.cli.recording.plan import for_workload
from hipstream_trace.workloads.child import Request

COMMAND = [sys.executable, "-m", "hipstream_trace"]


def run_child(workload, backend, settings, events=None):
    """The workload alone, traced only if there is a file for its events. Gives what it says of itself."""
    plan = for_workload(workload, backend, settings, {})
    with TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        request = Request(workload, plan.settings, backend, str(result), events and str(events))
        subprocess.run(request.command(), env=plan.environment(), check=True)
        return json.loads(result.read_text())


def print_table(heads, rows):
    for cells in chain([heads, ["---"] * len(heads)], rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
