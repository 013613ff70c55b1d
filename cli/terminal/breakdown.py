"""The output of `breakdown`."""

from hipstream_trace.analysis.explain.results import Breakdown
from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.render import breakdown_text, sentences
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.cli.terminal import layout

_ROWS = 20


def show(found: Breakdown) -> None:
    layout.paragraph(f"GPU time by {found.by} {sentences.scope(found.selection)}", "bold")
    layout.remarks(sentences.origin(found.source))
    wall = f" The gains are of a wall time of {duration(found.baseline_ns)}." * bool(found.baseline_ns)
    layout.paragraph(f"The operations take {duration(found.time_ns)} in all.{wall}" if found.rows else "No GPU work.")
    layout.remarks(sentences.cautions(found.warnings, found.source, found.run), spaced=True)
    for listing in (breakdown_text.listing(found, _ROWS), *breakdown_text.counters(found, _ROWS)):
        layout.table(listing, wrap_names=found.by == "shape")
    layout.remarks([Remark(f"note: {words}") for words in found.notes], spaced=True)
