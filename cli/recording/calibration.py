"""What is known of this machine. The tracer's cost comes from the same bursts with it and without."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from hipstream_trace import __version__
from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.tracer_costs import EventCosts
from hipstream_trace.analysis.model.variables import GPU_SETTINGS
from hipstream_trace.cli.recording import rocprof
from hipstream_trace.cli.recording.launch import launch
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.recording.process import Notify
from hipstream_trace.errors import RunError
from hipstream_trace.workloads.catalog import CALIBRATION

_TIMEOUT_SECONDS = 30
_PROCESSES = 4
"""On each side. A shared host's pace can differ by half between two processes, which is as much as the tracer costs."""
SETTINGS = frozenset(name for name in GPU_SETTINGS if "VISIBLE" not in name)
"""One run's settings, such as blocking launches, must not get into what all later runs use."""


def calibrate(
    plan: Plan, profiler: rocprof.Profiler | None, notify: Notify, *, again: bool = False
) -> EventCosts | None:
    """None if that fails, which never stops the run."""
    if plan.backend == "sim":
        return None
    file = _cache_file("tracer", profiler)
    if again:
        with suppress(OSError):
            file.unlink()
    with suppress(OSError, msgspec.DecodeError):
        known: EventCosts | None = msgspec.json.decode(file.read_bytes(), type=EventCosts | None)
        if not known:
            notify(f"The tracer's cost will be guessed, since it could not be calibrated. To try again, delete {file}")
        return known
    bursts = Plan(
        plan.backend, CALIBRATION.name, variables=plan.variables, timeout=_TIMEOUT_SECONDS, quiet=True, unset=SETTINGS
    )
    untraced = costs = None
    try:
        untraced = _timings(bursts, None, traced=False)
        notify("Calibrating the tracer, once for this version of it")
        rounds = [(untraced, _timings(bursts, profiler, traced=True))]
        for _ in range(_PROCESSES - 1):
            rounds.append((_timings(bursts, None, traced=False), _timings(bursts, profiler, traced=True)))
        costs = _costs(*map(_fastest, zip(*rounds, strict=True)))
    except RunError as error:
        notify(f"The tracer's cost will be guessed, since it cannot be calibrated: {error}")
    if untraced:  # a tracer that fails or hangs here would do so every time
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(msgspec.json.encode(costs))
    return costs


def known_machines(plan: Plan, profiler: rocprof.Profiler | None) -> list[Machine]:
    """What `selftest` has measured on this host, with this tracer and so with this runtime."""
    if plan.backend != "sim":
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(_cache_file("gpus", profiler).read_bytes(), type=list[Machine])
    return []


def remember(machine: Machine, plan: Plan, profiler: rocprof.Profiler | None) -> None:
    others = [known for known in known_machines(plan, profiler) if known.gpu != machine.gpu]
    (file := _cache_file("gpus", profiler)).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(msgspec.json.encode([*others, machine]))


def _timings(bursts: Plan, profiler: rocprof.Profiler | None, *, traced: bool) -> dict[str, int]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (raw := Path(scratch, "raw")).mkdir()
        failure, result = launch(bursts, raw, lambda _: None, profiler, traced=traced)
    if failure and failure.interrupted:
        raise KeyboardInterrupt
    if failure:
        raise RunError(failure.message.removeprefix(f"{CALIBRATION.name}: "))
    return {timing.label: timing.ns for timing in result.timings}


def _fastest(processes: Sequence[dict[str, int]]) -> dict[str, int]:
    """A busy host only ever slows a process down."""
    return {name: min(timings[name] for timings in processes) for name in processes[0]}


def _costs(untraced: dict[str, int], traced: dict[str, int]) -> EventCosts:
    call_ns, launch_ns, node_ns = (max(traced[name] - untraced[name], 0) for name in ("call", "launch", "graph_node"))
    return EventCosts(
        at_launch_ns=traced["launch"] - (traced["call"] - call_ns),  # less the binding's time, which no trace shows
        at_node_ns=traced["graph_node"],
        call_ns=call_ns,
        launch_ns=max(launch_ns - call_ns, 0),
        graph_node_ns=node_ns,
        kernel_ns=max(traced["kernel"] - untraced["kernel"], 0),
    )


def _cupti_version() -> str:
    with suppress(PackageNotFoundError):
        return version("cupti-python")
    return ""


def _cache_file(topic: str, profiler: rocprof.Profiler | None) -> Path:
    """The host's name is a part of it, since a cluster's machines share a home."""
    tracer = profiler.version() if profiler else _cupti_version()
    name = sha256(os.fsencode("\n".join([__version__, platform.node(), tracer]))).hexdigest()[:16]
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "hipstream-trace", f"{topic}-{name}.json").expanduser()
