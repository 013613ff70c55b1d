"""The page that sets two runs side by side: two recordings, or a recording and its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from hipstream_trace.analysis.explain.results import Prediction
from hipstream_trace.analysis.explain.what_ifs import arguments
from hipstream_trace.analysis.gates.compare import compare
from hipstream_trace.analysis.gates.results import Comparison
from hipstream_trace.analysis.gates.verdicts import Limits
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.render import comparison_text, differences, prediction_text, sentences
from hipstream_trace.analysis.render.html import pages, timelines
from hipstream_trace.analysis.render.report import Report, gather
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.analysis.results import Device
from hipstream_trace.analysis.traces.search import open_trace_set
from hipstream_trace.analysis.traces.trace_set import TraceSet

_ORIGINS = {
    "predicted": "is predicted: its times are simulated from a recording, and the changed program never ran",
    "untraced": "is predicted too: its times are simulated from the recording, with the tracer's cost taken out",
    "simulated": "is simulated: its times come from a model, not from a GPU",
    None: "is a real recording",
}


@dataclass(frozen=True)
class Side:
    name: str
    repeats: list[TraceSet]


def comparison_page(comparison: Comparison, base: Side, new: Side) -> str:
    return _page(f"{printable(new.name)} against {printable(base.name)}", comparison, base, new, None)


def prediction_page(prediction: Prediction, recorded: Side, directory: Path, untraced: Path | None) -> str:
    """`directory` holds the predicted run, which has only the work of the chosen window, steps and process.

    `untraced` holds the unchanged program without the tracer. It stands for the recording, or the tracer's cost would
    look like a gain.
    """
    selection, change = prediction.selection, prediction_text.arguments(arguments(prediction.changes))
    rest = structs.replace(selection, from_ns=None, to_ns=None, skip=None, process=None)
    base = replace(recorded, repeats=[replace(repeat, selection=selection) for repeat in recorded.repeats])
    if untraced:
        base = Side(f"{recorded.name}, without the tracer", [open_trace_set([untraced], rest)])
    new = Side(f"the prediction for {change}", [open_trace_set([directory], rest)])
    comparison = compare(base.repeats, new.repeats, Limits(allow_predicted=True))
    # A time window cuts the predicted runs elsewhere than the recording, so only the prediction's own figures hold.
    own = {
        "wall_ns": (prediction.baseline_ns if untraced else None, prediction.predicted_ns),
        "step_time_p50_ns": (prediction.baseline_step_time_ns if untraced else None, prediction.step_time_ns),
    }
    rows = [
        structs.replace(row, base=before or row.base, new=after or row.new, outcome=None, reason=None)
        for row in comparison.metrics
        for before, after in [own.get(row.name, (None, None))]
    ]
    comparison = structs.replace(comparison, metrics=rows, differences=[], selection=selection)
    if selection.from_ns is not None or selection.to_ns is not None:
        comparison = structs.replace(comparison, time_budget=[], kinds=[])
    traced = replace(recorded, repeats=[replace(repeat, selection=selection) for repeat in recorded.repeats])
    return _page(f"Prediction for {change}", comparison, base, new, prediction, traced if untraced else None)


def _page(
    title: str, comparison: Comparison, base: Side, new: Side, prediction: Prediction | None, traced: Side | None = None
) -> str:
    reports = [gather(side.repeats, None, pages.EXPLAINED_OPERATIONS) for side in (base, new) if comparison.metrics]
    labels = [report.analysis.source.label for report in reports]
    kinds = ["untraced", *labels[1:]] if prediction and labels[:1] == ["predicted"] else labels
    origin = " ".join(f"{role} {_ORIGINS[kind]}." for role, kind in zip(("BASE", "NEW"), kinds, strict=False))
    explanations = [report.explanation for report in reports if report.explanation]
    pairs, gpus = _pairs(*reports) if reports else {}, [len(report.analysis.devices) for report in reports]
    sides = [(report, [pair[side] for pair in pairs.values()]) for side, report in enumerate(reports)]
    captions = [f"BASE: {printable(base.name)}", f"NEW: {printable(new.name)}"]
    if traced and sides:
        report = gather(traced.repeats, None, pages.EXPLAINED_OPERATIONS)
        own = {pages.choice(gpu, report.analysis): gpu for gpu in report.analysis.devices}
        if all(same := [own.get(pages.choice(gpu, reports[0].analysis)) for gpu in sides[0][1]]):
            sides.insert(0, (report, list(filter(None, same))))
            captions.insert(0, f"Traced: {printable(traced.name)}")
    drawn = [timelines.draw(report, devices, len(sides)) for report, devices in sides]
    return pages.render(
        "compare.html",
        title=title,
        names={"BASE": printable(base.name), "NEW": printable(new.name)},
        selection=comparison.selection,
        origin=[Remark(origin, "simulated")] if any(labels) else [],
        comparison=comparison,
        prediction=prediction,
        comparison_text=comparison_text,
        prediction_text=prediction_text,
        differences=differences,
        comparable=len(set(gpus)) == 1 and ("predicted" in labels or labels[0] == labels[1]),
        explanations=explanations if len(explanations) == 2 else [],
        choices=list(pairs),
        captions=captions,
        gpus=max(gpus, default=0),
        timelines=timelines.packed(list(zip(*drawn, strict=True)), {}),
    )


def _pairs(base: Report, new: Report) -> dict[str, Sequence[Device]]:
    """By rank, or else by standing: nothing else matches the GPUs of two runs. Each side's slowest come first."""
    before, after = (
        {pages.choice(gpu, report.analysis): gpu for gpu in sentences.slowest_first(report.analysis)}
        for report in (base, new)
    )
    by_standing = list(zip(before, after, strict=False))
    if before.keys() == after.keys():
        by_standing = [(name, name) for names in by_standing for name in names[:: -1 if new.analysis.straggler else 1]]
    pairs = list(dict.fromkeys(by_standing))[: pages.GPUS // 2]
    return {one if one == other else f"{one}, and {other}": (before[one], after[other]) for one, other in pairs}
