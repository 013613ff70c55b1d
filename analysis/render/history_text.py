"""A history as a table, and its verdict as sentences."""

from datetime import UTC, datetime

from hipstream_trace.analysis.gates.results import HistoryCheck, Trend
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.units import counted, printable, shown
from hipstream_trace.analysis.render import markdown
from hipstream_trace.analysis.render.sentences import LABELS, Remark
from hipstream_trace.analysis.render.tables import Listing
from hipstream_trace.analysis.store.history import Entry

HEADLINE = ("wall_ns", "step_time_mean_ns", "busy_share", "copy_overlap", "comm_overlap")


def listing(entries: list[Entry]) -> Listing:
    names = [name for name in HEADLINE if any(entry.metrics.get(name) is not None for entry in entries)]
    rows = [
        (
            printable(entry.label, 40),
            datetime.fromtimestamp(entry.added_ns // 10**9, UTC).date().isoformat(),
            *(shown(entry.metrics.get(name), METRICS[name].unit) for name in names),
        )
        for entry in entries
    ]
    return Listing(("Label", "added", *(name.removesuffix("_ns").removesuffix("_time_mean") for name in names)), rows)


def cautions(entries: list[Entry]) -> list[Remark]:
    """Each once, with the runs that it applies to."""
    labels: dict[str, list[str]] = {}
    for entry in entries:
        said = [f"the warning {code}" for code in entry.warnings]
        said += [f"{entry.origin} times"] if entry.origin else []
        said += ["another program, GPU, rank or selection than the latest"] * (entry.kind != entries[-1].kind)
        for words in said:
            labels.setdefault(words, []).append(entry.label)
    return [
        Remark(printable(f"warning: {words} in {counted(len(runs), 'run')}: {', '.join(runs)}", 300), "warning")
        for words, runs in labels.items()
    ]


def as_remarks(check: HistoryCheck) -> list[Remark]:
    remarks = [Remark(f"{LABELS[check.outcome]}  {check.reason}", check.outcome)] if check.reason else []
    for trend in check.trends:
        words = f"{trend.metric.removesuffix('_ns')}: {trend.reason or _change(trend)}"
        remarks.append(Remark(f"{LABELS[trend.outcome]}  {words}", trend.outcome) if trend.outcome else Remark(words))
    judged, origin = check.trends[0].runs if check.trends else 0, f" ({check.origin})" if check.origin else ""
    return [
        *remarks,
        Remark(f"{judged:,} of {counted(check.runs, 'run')} count, up to {printable(check.latest)}{origin}."),
    ]


def as_markdown(check: HistoryCheck) -> str:
    return markdown.summary(
        f"history: {LABELS[check.outcome]}", markdown.bullets(one.text for one in as_remarks(check))
    )


def _change(trend: Trend) -> str:
    change, began = 100 * (trend.change or 0), printable(trend.began or "")
    by = f"{change:+.1f} points" if METRICS[trend.metric].unit == "ratio" else f"{change:+.1f}%"
    limit = f"the limit is {100 * trend.limit:g}{'%' * by.endswith('%')}"
    if trend.outcome == "fail":
        return f"It changed by {by}, beginning at {began}; {limit}."
    if trend.outcome == "pass":
        return f"The latest runs differ from the first by {by}; {limit}."
    if trend.began is None:
        return f"The latest runs differ from the first by {by}, which may be noise; {limit}. More runs will tell."
    return f"It changed by {by} at {began}, which is too recent to tell from chance; {limit}. More runs will tell."
