"""`sweep`: one workload or program over every combination of values."""

import csv
import shutil
from itertools import product
from math import prod

from hipstream_trace.analysis import answers, sweep
from hipstream_trace.analysis.export.pages import sweep_page
from hipstream_trace.analysis.repeats import Group
from hipstream_trace.analysis.units import printable
from hipstream_trace.cli import console
from hipstream_trace.cli.launch import recorder, series
from hipstream_trace.cli.launch.plan import Plan, for_program, for_workload
from hipstream_trace.cli.options import Running, Scope, Workers
from hipstream_trace.cli.terminal import layout
from hipstream_trace.errors import RunError, UsageError
from hipstream_trace.workloads.catalog import WORKLOADS

MOST_POINTS = 10_000
Point = tuple[dict[str, str], Plan]


def points(target: list[str], backend: str, settings: dict[str, str], variables: dict[str, str]) -> list[Point]:
    """Each combination's swept values, and its plan."""
    if both := settings.keys() & variables.keys():
        raise UsageError(f"{min(both)} is given to both --set and --env")
    axes = {
        name: [each.strip() for each in next(csv.reader([values]))] or [""]
        for name, values in (settings | variables).items()
    }
    swept = [name for name, values in axes.items() if len(values) > 1]
    if not swept:
        raise UsageError("there is nothing to sweep. Give several values, such as --env GPU_MAX_HW_QUEUES=1,2,4,8")
    if taken := sweep.RESERVED_NAMES.intersection(swept):
        raise UsageError(f"the table already has a column called {min(taken)}. Choose another name.")
    if prod(map(len, axes.values())) > MOST_POINTS:
        raise UsageError(f"that is over {MOST_POINTS:,} combinations")
    found = []
    for combination in product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        plan = _plan(target, backend, *({name: values[name] for name in names} for names in (settings, variables)))
        found.append(({name: values[name] for name in swept}, plan))
    return found


def _plan(target: list[str], backend: str, settings: dict[str, str], variables: dict[str, str]) -> Plan:
    if len(target) == 1 and (target[0] in WORKLOADS or not (shutil.which(target[0]) or "/" in target[0])):
        return for_workload(target[0], backend, settings, variables)
    if backend not in ("auto", "hip"):
        raise UsageError(f"a program runs under rocprofv3, so --backend {backend} does not apply")
    for name, value in settings.items():
        if not any(f"{{{name}}}" in word for word in target):
            raise UsageError(f"--set {name} needs {{{name}}} among the program's arguments")
        target = [word.replace(f"{{{name}}}", value) for word in target]
    return for_program(target, variables)


def run(points: list[Point], running: Running, scope: Scope, workers: Workers, json: bool) -> None:
    scope.selection()  # a mistake in it must not wait for the first run
    first, rows, kept, failures = points[0][1], [], [], []
    output = running.output or series.default_directory(f"sweep-{first.name}")
    with recorder.new_run_directory(output, running.force, console.notice) as staging:
        for number, (values, plan) in enumerate(points, 1):
            directory, label = staging / f"point-{number}", f" with {' '.join(map('='.join, values.items()))}"
            failure = series.start(plan, running, json, directory, workers, label)
            kept += recorder.kept_name(directory)
            jobs = [] if failure else scope.open([directory], workers)
            rows.append(sweep.row(values, directory.name, jobs, failure.message if failure else None))
            failures += [failure.message] if failure else []
            if failure and failure.interrupted:
                break
        if not kept:
            raise RunError(f"{failures[0]}\nNothing was recorded.")
        document = sweep.assemble(printable(first.name), list(points[0][0]), rows, first.backend == "sim")
        sweep.write_parquet(document, staging / "sweep.parquet")
        console.write_file(staging / "report.html", sweep_page(document))
        Group("sweep", kept, complete=not failures).write(staging)
    if json:
        console.print_json(document | {"directory": str(output)})
    else:
        layout.paragraph(f"Sweep of {document['subject']}", "bold")
        layout.remarks([answers.SIMULATED] * document["simulated"])
        layout.table(sweep.listing(document))
        layout.remarks(sweep.remarks(document), spaced=True)
        console.out.print()
        layout.line(f"Stored in {output}, with sweep.parquet and report.html")
        if sound := [str(output / each["run"]) for each in rows if not each["failure"]]:
            console.next_commands(["compare", sound[0], sound[-1]] if sound[1:] else ["explain", sound[0]])
    if failures:
        raise RunError(f"{len(failures)} of {len(rows)} runs failed. The first: {failures[0]}")
    if not any(each["repeats"] for each in rows):
        raise UsageError(rows[0]["failure"])
