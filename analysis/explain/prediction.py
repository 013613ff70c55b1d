"""How long a program would take after a change. A job takes as long as its slowest process."""

from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np

from hipstream_trace.analysis.explain import support
from hipstream_trace.analysis.explain.model import Model
from hipstream_trace.analysis.explain.options import limit_after, worth_making
from hipstream_trace.analysis.explain.premises import blind_spots, premises
from hipstream_trace.analysis.explain.results import Option, Prediction
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.chunks import chunks
from hipstream_trace.analysis.graph.edits import matching
from hipstream_trace.analysis.graph.replay import Replay
from hipstream_trace.analysis.graph.threads import both
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.units import printable, short_name
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.ranks.overview import source_of, warnings_of
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.results import SCHEMA_VERSION, TraceWarning
from hipstream_trace.errors import UsageError

_NAMES_OFFERED = 5


@dataclass(frozen=True)
class _ProcessPrediction:
    warnings: dict[str, int]
    obstacles: list[str]
    recorded_ns: int = 0
    step_time_ns: int | None = None
    options: list[Option] = field(default_factory=list)
    matched: frozenset[str] = frozenset()
    """Those of the speedups' patterns that name a kernel."""
    kernels: list[str] = field(default_factory=list)
    chunks: int = 0
    cautions: list[str] = field(default_factory=list)
    """What may keep a fix from showing."""
    straggles: bool = False


def predict(trace_set: TraceSet, changes: Changes, ignored: frozenset[str] = frozenset()) -> Prediction:
    """Without a change, it lists those worth making."""
    trace_set, job = with_job(trace_set.of_measured_phases())
    parts = trace_set.map(partial(_predict_process, changes, [changes] if changes.any else None, ignored), whole=True)
    working = [part for _, part in parts if part.recorded_ns]
    counts = [(process, part.warnings) for process, part in parts]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=bool(working))
    prediction = Prediction(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, [process for process, _ in parts]),
        run=trace_set.run,
        selection=trace_set.selection,
        changes=changes,
        warnings=warnings,
    )
    if reason := _refusal([part for _, part in parts], warnings, ignored):
        return msgspec.structs.replace(prediction, reason=reason)
    _require_a_match(working, changes)

    slowest = max(working, key=lambda part: part.recorded_ns)
    if not changes.any and len(working) > 1:  # every process must be asked about the same changes
        punctual = max(working, key=lambda part: (not part.straggles, part.recorded_ns))
        asked = list(dict.fromkeys(option.changes for part in (slowest, punctual) for option in part.options))
        again = trace_set.map(partial(_predict_process, changes, asked, ignored), whole=True)
        working = [part for _, part in again if part.recorded_ns]
    options = [_of_job(working, index, slowest.recorded_ns) for index in range(len(working[0].options))]
    prediction = msgspec.structs.replace(
        prediction,
        recorded_ns=slowest.recorded_ns,
        recorded_step_time_ns=_longest([part.step_time_ns for part in working]),
    )
    if not changes.any:
        options = sorted((option for option in options if option.gain_ns > 0), key=lambda option: option.predicted_ns)
        assumptions = list(dict.fromkeys(words for option in options for words in option.assumptions))
        assumptions = assumptions if options else slowest.cautions
        return msgspec.structs.replace(prediction, options=options, assumptions=assumptions)
    fields = {name: value for name, value in msgspec.structs.asdict(options[0]).items() if name != "arguments"}
    return msgspec.structs.replace(prediction, **fields)


def _predict_process(
    given: Changes, asked: list[Changes] | None, ignored: frozenset[str], view: View
) -> _ProcessPrediction:
    if not len(view.rows):
        return _ProcessPrediction(view.warnings(), [])
    obstacles = support.obstacles(view)
    if _standing(obstacles, ignored):
        return _ProcessPrediction(view.warnings(), obstacles, recorded_ns=1)
    model = Model(view)
    work = model.graph.work
    codes, names = work.ops.names()
    time = np.bincount(codes, (work.end - work.start) * (work.selected & (work.ops.category <= COMM)))
    return _ProcessPrediction(
        warnings=view.warnings(),
        obstacles=obstacles,
        recorded_ns=model.recorded.wall_ns,
        step_time_ns=_step_time(model.recorded),
        options=[_option(model, changes) for changes in (worth_making(model, given) if asked is None else asked)],
        matched=frozenset(speedup.pattern for speedup in given.speedups if matching(work, speedup.pattern).any()),
        kernels=[names[code] for code in np.argsort(-time, kind="stable")[:_NAMES_OFFERED] if time[code]],
        chunks=int(chunks(work).max()) + 1 if given.streams else 0,
        cautions=blind_spots(model),
        straggles=bool(model.culprit and model.culprit.own),
    )


def _option(model: Model, asked: Changes) -> Option:
    changes = model.as_part_of_job(asked)
    step_time = _step_time(model.replay(changes))
    both(lambda: model.totals, lambda: model.path_lengths(changes), len(model.graph.work))  # the model keeps them
    assumptions = premises(model, asked)
    limit, (low, high) = limit_after(model, changes), model.bounds(changes)
    return Option(
        changes=asked,
        arguments=asked.words(),
        predicted_ns=model.wall_ns(changes),
        low_ns=low,
        high_ns=high,
        gain_ns=model.recorded.wall_ns - model.wall_ns(changes),
        step_time_ns=step_time,
        limit=limit,
        assumptions=assumptions,
    )


def _step_time(replay: Replay) -> int | None:
    times = replay.step_times()
    return int(np.quantile(times, 0.5, method="lower")) if len(times) else None


def _longest(times: list[int | None]) -> int | None:
    return max((time for time in times if time is not None), default=None)


def _of_job(parts: list[_ProcessPrediction], index: int, recorded_ns: int) -> Option:
    """A rank that no longer straggles is like the others, whose replays show better what that means."""
    cured = parts[0].options[index].changes.removes(Cause.STRAGGLER) and not all(part.straggles for part in parts)
    options = [
        _delayed(part.options[index], (recorded_ns - part.recorded_ns) * part.straggles)
        for part in parts
        if not (cured and part.straggles)
    ]
    slowest = max(options, key=lambda option: option.predicted_ns)
    return msgspec.structs.replace(
        slowest,
        low_ns=max(option.low_ns for option in options),
        high_ns=max(option.high_ns for option in options),
        gain_ns=recorded_ns - slowest.predicted_ns,
        step_time_ns=_longest([option.step_time_ns for option in options]),
    )


def _delayed(option: Option, ns: int) -> Option:
    """A straggler's span is shorter than the job's if it starts late. The job gains only what it gains."""
    return msgspec.structs.replace(
        option, predicted_ns=option.predicted_ns + ns, low_ns=option.low_ns + ns, high_ns=option.high_ns + ns
    )


def _standing(obstacles: list[str], ignored: frozenset[str]) -> list[str]:
    """No flag can make up for the calls, or for the work."""
    return [code for code in obstacles if code not in ignored or code in ("calls_not_traced", "no_gpu_work")]


def _refusal(parts: list[_ProcessPrediction], warnings: list[TraceWarning], ignored: frozenset[str]) -> str | None:
    own = {code for part in parts for code in part.warnings}
    of_job = [warning.code for warning in warnings if warning.code not in own and undermines(warning.code, "wall_ns")]
    codes = _standing([*of_job, *(code for part in parts for code in part.obstacles)], ignored)
    return next((f"{warning.message} {warning.remedy}" for warning in warnings if warning.code in codes), None)


def _require_a_match(parts: list[_ProcessPrediction], changes: Changes) -> None:
    for speedup in changes.speedups:
        if not any(speedup.pattern in part.matched for part in parts):
            longest = ", ".join(dict.fromkeys(short_name(name) for name in parts[0].kernels)) or "none"
            raise UsageError(f"--speedup '{printable(speedup.pattern)}' matches no kernel. The longest are: {longest}.")
    if (changes.streams or 0) > 1 and all(part.chunks < 2 for part in parts):
        raise UsageError(
            "--streams needs repeating chunks (upload, kernels, download) to deal out, and there is only one."
        )
