"""Whether today's model is right about the selftest's runs."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import TypeVar

import numpy as np

from hipstream_trace.analysis.explain.explanation import explain
from hipstream_trace.analysis.explain.prediction import predict
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE, COPY
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME
from hipstream_trace.analysis.model.units import percent
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.analysis.traces.search import open_trace_set
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.cli.selftest.results import FixScore, Selftest, Session, WorkloadScore
from hipstream_trace.cli.selftest.trials import pitfall
from hipstream_trace.errors import HipstreamError, TraceError
from hipstream_trace.workloads.catalog import PITFALLS
from hipstream_trace.workloads.outcome import Issued
from hipstream_trace.workloads.parameters import configure

Score = TypeVar("Score", WorkloadScore, FixScore)
Open = Callable[[str], TraceSet]


def score(session: Session, folder: Path) -> Selftest:
    backends = {session.backend}

    def opened(name: str) -> TraceSet:
        if name in session.failures:
            raise TraceError(session.failures[name])
        trace_set = open_trace_set([folder / name])
        backends.add(trace_set.run.backend if trace_set.run else "")
        return trace_set

    workloads = [
        _tried(WorkloadScore, name, partial(_workload, opened, name, issued)) for name, issued in session.issued.items()
    ]
    fixes = [_tried(FixScore, cause, partial(_pitfall, opened, cause)) for cause in session.causes]
    fixes.append(_tried(FixScore, "graph", partial(_graph, opened, session.graph_runs)))
    held = all(one.held for one in workloads) and all(one.held for one in fixes) and not session.failures
    if "sim" in backends:
        return Selftest(SCHEMA_VERSION, "simulated", session, workloads, fixes)
    return Selftest(SCHEMA_VERSION, "held" if held else "failed", session, workloads, fixes)


def _tried(kind: type[Score], name: str, judge: Callable[[], Score]) -> Score:
    try:
        return judge()
    except HipstreamError as error:
        is_of_a_file = re.match(r"\S*/\S*: ", str(error))  # its advice would be about a temporary folder
        return kind(name, held=False, problem="its stored trace is damaged" if is_of_a_file else str(error))


def _workload(opened: Open, name: str, issued: Issued) -> WorkloadScore:
    run, recordings = (trace_set := opened(name)).run, (own for source in trace_set.sources for own in source.read())
    work = [Operations.selected(View(recording, trace_set.selection)) for recording in recordings]
    counts = sum((Counter(ops.view.warnings()) for ops in work), Counter[str]())
    kernels = sum(int((ops.category == COMPUTE).sum()) for ops in work)
    # The runtime may make one copy in pieces, or on the CPU, where it leaves no record.
    copies = sum(len(np.unique(ops.call[ops.category == COPY])) for ops in work)
    faults = [code for code in counts if code != "copy_without_record" and undermines(code, "wall_ns")]
    problem = f"its trace has the warning {faults[0]}" if faults else None
    if Issued(kernels, copies + counts["copy_without_record"]) != issued:
        problem = f"it issued {issued.kernels:,} kernels and {issued.copies:,} copies"
    return WorkloadScore(name, not problem, problem, run.validation if run else None, kernels, copies)


def _pitfall(opened: Open, cause: str) -> FixScore:
    broken, fixed = (opened(pitfall(cause, fixed=fixed)) for fixed in (False, True))
    before, after = ([finding.cause for finding in explain(one).findings] for one in (broken, fixed))
    problem = f"{cause} is still found after the fix" if cause in after else None
    if before[:1] != [cause]:
        problem = f"the first finding is {before[0] if before else 'missing'}"
    # The fixed program deals its chunks over streams, which is more than giving the copies their own.
    streams = configure(PITFALLS.parameters, broken.run.parameters if broken.run else {}).streams
    changes = Changes(streams=streams) if cause == "single_stream" else Changes(without=(cause,))
    real_ns = _untraced_ns(broken, "pipeline") - _untraced_ns(fixed, "pipeline")
    return _compared(FixScore(cause, not problem, problem, named=not problem), [broken], changes, [real_ns])


def _graph(opened: Open, names: list[str]) -> FixScore:
    runs = list(map(opened, names))
    real_ns = [_untraced_ns(run, "without graph") - _untraced_ns(run, "replay") for run in runs]
    eager = [replace(run, selection=run.selection.changed(range="without graph")) for run in runs]
    return _compared(FixScore("graph", held=True), eager, Changes(graph=True), real_ns)


def _compared(found: FixScore, broken: list[TraceSet], changes: Changes, real_gains_ns: list[int]) -> FixScore:
    """Compares the medians. No prediction can be closer than the real gains are to each other."""
    predictions = sorted((predict(run, changes, NO_GIVEN_TIME) for run in broken), key=lambda one: one.gain_ns or 0)
    prediction, real_ns = predictions[(len(predictions) - 1) // 2], median_low(real_gains_ns)
    problem = found.problem or next((one.reason for one in predictions if one.reason), None)
    allowed_ns = max(
        thresholds.SELFTEST_ERROR * real_ns,
        thresholds.SMALLEST_FINDING * (prediction.baseline_ns or 0),
        max(real_gains_ns) - min(real_gains_ns),
    )
    if not problem and abs((prediction.gain_ns or 0) - real_ns) > allowed_ns:
        problem = f"the predicted gain is over {percent(thresholds.SELFTEST_ERROR)} off"
    return FixScore(found.name, not problem, problem, found.named, prediction.gain_ns, real_ns)


def _untraced_ns(trace_set: TraceSet, phase: str) -> int:
    for timing in trace_set.run.timings if trace_set.run else ():
        if timing.range == phase and timing.untraced_ns is not None:
            return timing.untraced_ns
    raise TraceError(f"'{phase}' has no untraced time")
