"""Running the programs of the selftest. Each gets a run directory of its name."""

import platform
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from hipstream_trace import __version__
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.cli.recording import calibration, recorder, rocprof
from hipstream_trace.cli.recording.plan import Plan, for_workload
from hipstream_trace.cli.recording.process import Notify
from hipstream_trace.cli.selftest.measuring import measure
from hipstream_trace.cli.selftest.results import Session
from hipstream_trace.errors import HipstreamError
from hipstream_trace.workloads.catalog import CLASSICS, PITFALLS, PROBE
from hipstream_trace.workloads.parameters import configure
from hipstream_trace.workloads.pitfalls import LESSONS

SIZES = {
    "overlap": {"elements": "8000000"},
    # The default masks are reported to hang some AMD GPUs.
    "cu-mask": {"elements": "4000000", "layout": "contiguous"},
    "launch": {"streams": "2,8", "warmup_rounds": "1"},
    "graph": {"steps": "100", "elements": "65536"},
    "transpose": {},
    PITFALLS.name: {"kernel_us": "2000"},
}
CAUSES = list(LESSONS)
GRAPH_RUNS = ["graph", "graph-2", "graph-3", "graph-4", "graph-5"]
"""This gain depends on the host's pace, which can differ by half between two processes."""
_TIMEOUT_SECONDS = 30
_PACKAGES = ("hip-python", "cuda-bindings", "cupti-python")


def pitfall(cause: str, *, fixed: bool) -> str:
    return f"{cause}-{'fixed' if fixed else 'broken'}"


def run_trials(backend: str, folder: Path, notify: Notify) -> Session:
    """One that fails is noted, and the rest go on."""
    probe = _quiet(Plan(backend, PROBE.name, untraced=True))
    profiler, failures = rocprof.of(probe), {}
    costs = calibration.calibrate(probe, profiler, notify, again=True)
    if not costs and backend != "sim":
        failures["calibration"] = "the tracer's cost could not be measured"

    def record(name: str, plan: Plan) -> None:
        notify(f"Running {name}")
        (directory := folder / name).mkdir()
        try:
            failure = recorder.record_with(plan, profiler, costs, Pool(), notify, directory)
        except HipstreamError as error:
            failures[name] = str(error)
            return
        if failure and failure.interrupted:
            raise KeyboardInterrupt
        failures.update({name: failure.message} if failure else {})

    record(PROBE.name, probe)
    machine = None
    try:
        machine = None if PROBE.name in failures else measure(folder / PROBE.name)
        if machine and backend != "sim":
            calibration.remember(machine, probe, profiler)
    except (HipstreamError, OSError) as error:
        failures[PROBE.name] = str(error)
    for workload in CLASSICS:
        plan = for_workload(workload.name, backend, SIZES[workload.name], {})
        is_timed = workload.name in GRAPH_RUNS
        for name in GRAPH_RUNS if is_timed else [workload.name]:
            record(name, _quiet(replace(plan, untraced=is_timed)))
    for cause in CAUSES:
        for fixed in (False, True):
            plan = for_workload(
                PITFALLS.name, backend, SIZES[PITFALLS.name] | {"cause": cause, "fixed": str(fixed)}, {}
            )
            record(pitfall(cause, fixed=fixed), _quiet(replace(plan, untraced=True)))
    issued = {one.name: one.issued(configure(one.parameters, SIZES[one.name])) for one in CLASSICS if one.issued}
    return Session(backend, _versions(profiler), issued, CAUSES, GRAPH_RUNS, failures, costs, machine)


def _quiet(plan: Plan) -> Plan:
    """The user's settings stay out, so that the defaults are what is measured."""
    return replace(plan, quiet=True, timeout=_TIMEOUT_SECONDS, unset=calibration.SETTINGS - plan.variables.keys())


def _versions(profiler: rocprof.Profiler | None) -> dict[str, str]:
    found = {"hipstream-trace": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found | ({"rocm": release} if profiler and (release := profiler.release()) else {})
