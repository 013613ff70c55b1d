"""`sweep`: one workload or program over every combination of values."""

import csv
import shutil
from itertools import product
from math import prod
from pathlib import Path

from hipstream_trace.analysis.gates.results import Sweep
from hipstream_trace.analysis.gates.sweep import RESERVED_NAMES, measure_point, write_parquet
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.units import path_text, printable
from hipstream_trace.analysis.render.html.pages import sweep_page
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.analysis.store.group import SWEEP_TABLE, Group
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.search import open_repeats
from hipstream_trace.cli.recording import recorder
from hipstream_trace.cli.recording.plan import Plan, for_program, for_workload
from hipstream_trace.cli.recording.process import Notify
from hipstream_trace.errors import RunError, UsageError
from hipstream_trace.workloads.catalog import WORKLOADS

MOST_POINTS = 10_000
Point = tuple[dict[str, str], Plan]


def combinations_of(
    target: list[str], backend: str, settings: dict[str, str], variables: dict[str, str]
) -> list[Point]:
    """Each combination's swept values, and its plan."""
    if both := settings.keys() & variables.keys():
        raise UsageError(f"{min(both)} is given to both --set and --env")
    axes = {
        name: [value.strip() for value in next(csv.reader([values]))] or [""]
        for name, values in (settings | variables).items()
    }
    swept = [name for name, values in axes.items() if len(values) > 1]
    if not swept:
        raise UsageError("there is nothing to sweep. Give several values, such as --env GPU_MAX_HW_QUEUES=1,2,4,8")
    if taken := RESERVED_NAMES.intersection(swept):
        raise UsageError(f"the table already has a column called {min(taken)}. Choose another name.")
    if prod(map(len, axes.values())) > MOST_POINTS:
        raise UsageError(f"that is over {MOST_POINTS:,} combinations")
    found = []
    for combination in product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        own_settings, own_variables = ({name: values[name] for name in names} for names in (settings, variables))
        plan = _plan(target, backend, own_settings, own_variables)
        found.append(({path_text(name): path_text(values[name]) for name in swept}, plan))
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


def record_sweep(
    points: list[Point], output: Path, *, force: bool, selection: Selection, pool: Pool, notify: Notify
) -> tuple[Sweep, list[str]]:
    """The results, and why runs failed."""
    (axes, first), rows, kept, failures = points[0], [], [], []
    with recorder.new_run_directory(output, force, notify) as staging:
        for number, (values, plan) in enumerate(points, 1):
            directory = staging / f"point-{number}"
            notify(plan.announcement(f" with {' '.join(map('='.join, values.items()))}"))
            failure = recorder.record(plan, directory, pool, notify)
            kept += recorder.kept_name(directory)
            repeats = [] if failure else open_repeats([directory], selection, pool)
            rows.append(measure_point(values, directory.name, repeats, failure.message if failure else None))
            failures += [failure.message] if failure else []
            if failure and failure.interrupted:
                break
        if not kept:
            raise RunError(f"{failures[0]}\nNothing was recorded.")
        sweep = Sweep(
            schema_version=SCHEMA_VERSION,
            subject=printable(first.name),
            simulated=first.backend == "sim",
            axes=list(axes),
            rows=rows,
            directory=path_text(output),
        )
        write_parquet(sweep, staging / SWEEP_TABLE)
        (staging / "report.html").write_text(sweep_page(sweep, selection), encoding="utf-8")
        Group("sweep", kept, complete=not failures).write(staging)
    return sweep, failures
