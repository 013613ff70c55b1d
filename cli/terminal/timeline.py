"""The streams over time: blocks in colour, and letters where there is none."""

import numpy as np
from rich.text import Text

from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.render.palette import PAINTS
from hipstream_trace.analysis.render.thumbnail import Size, Thumbnail
from hipstream_trace.cli.console import out, width
from hipstream_trace.cli.terminal import layout

_LABEL = 14
_ROWS = 10


def size() -> Size:
    return Size(_ROWS, max(width() - _LABEL - 2, 20))


def show(thumbnail: Thumbnail) -> None:
    coloured = bool(out.color_system) and not out.no_color and out.encoding.startswith("utf")

    def mark(kind: int, fill: int) -> tuple[str, str]:
        solid, faint = ("█", "░") if coloured else (PAINTS[kind].letter, ".")
        return solid if fill >= 50 else faint if fill else " ", PAINTS[kind].colour

    for name, kinds, fills in zip(thumbnail.rows, thumbnail.kind.tolist(), thumbnail.fill.tolist(), strict=True):
        out.print(Text.assemble(f"{name:<{_LABEL}}|", *map(mark, kinds, fills), "|"), soft_wrap=True)
    first, last = duration(int(thumbnail.edges[0])), duration(int(thumbnail.edges[-1]))
    layout.line(" " * _LABEL + f"{first} " + last.rjust(thumbnail.fill.shape[1] + 1 - len(first)), "dim")
    legend = [(mark(kind, 100), PAINTS[kind].name) for kind in np.unique(thumbnail.kind[thumbnail.fill > 0]).tolist()]
    legend += [((mark(0, 1)[0], ""), "under half busy")] * bool(((thumbnail.fill > 0) & (thumbnail.fill < 50)).any())
    out.print(
        Text(" " * _LABEL) + Text("  ").join(Text.assemble(sign, f" {name}") for sign, name in legend), soft_wrap=True
    )
