"""Headings, paragraphs and tables that fit the terminal."""

from collections.abc import Iterable
from textwrap import wrap

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from hipstream_trace.analysis.explain.results import Explanation
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.render import sentences
from hipstream_trace.analysis.render.sentences import LABELS, Remark, Tone
from hipstream_trace.analysis.render.tables import Listing
from hipstream_trace.analysis.results import Analysis
from hipstream_trace.cli.console import out, width

_LABEL_STYLES: dict[Tone, str] = {"pass": "bold green", "fail": "bold red", "cannot_tell": "bold yellow"}
_CELL_STYLES = {LABELS[tone]: style for tone, style in _LABEL_STYLES.items()}


def line(words: str, style: str = "") -> None:
    """Never wrapped, so that a path can be copied."""
    out.print("\n".join(printable(part, 4000) for part in words.splitlines()), style=style, soft_wrap=True)


def paragraph(words: str, style: str = "", indent: int = 0, hanging: int = 0) -> None:
    out.print(_wrapped(words, style, indent, hanging), soft_wrap=True)


def title(result: Analysis | Explanation) -> None:
    paragraph(f"{sentences.title(result)} {sentences.scope(result.selection)}", "bold")
    for remark in sentences.origin(result.source):
        paragraph(remark.text, "yellow")


def heading(words: str) -> None:
    out.print()
    paragraph(words, "bold")


def remarks(lines: Iterable[Remark], *, spaced: bool = False) -> None:
    for index, (words, tone) in enumerate(lines):
        if spaced and not index:
            out.print()
        style = "yellow" if tone in ("warning", "simulated") else ""
        text = _wrapped(words, style, indent=6, hanging=0) if tone == "detail" else _wrapped(words, style, 0, hanging=2)
        if tone in _LABEL_STYLES:
            text.stylize(_LABEL_STYLES[tone], 0, len(LABELS[tone]))
        out.print(text, soft_wrap=True)


def pairs(rows: list[tuple[str, str]], style: str = "bold") -> None:
    label_width = min(max(len(label) for label, _ in rows), 30) + 2
    for label, words in rows:
        value = ("\n" + " " * label_width).join(wrap(words, max(width() - label_width, 20), break_on_hyphens=False))
        gap = " " * (label_width - len(label)) if len(label) < label_width else "\n" + " " * label_width
        out.print(Text.assemble((label, style), gap, value), soft_wrap=True)


def table(listing: Listing, *, wrap_names: bool = False) -> None:
    if not listing.rows:
        return
    grid = Table(box=None, pad_edge=False, header_style="bold")
    widths = [max(map(cell_len, column)) for column in zip(listing.heads, *listing.rows, strict=True)]
    # Only the names give way: a number is never cut.
    room = max(width() - sum(widths[1:]) - 2 * len(widths[1:]), 8)
    grid.add_column(
        Text(listing.heads[0]), max_width=room, no_wrap=not wrap_names, overflow="fold" if wrap_names else "ellipsis"
    )
    for head in listing.heads[1:]:
        grid.add_column(Text(head), justify="right", no_wrap=True)
    for row in listing.rows:
        grid.add_row(Text(row[0]), *(Text(cell, _CELL_STYLES.get(cell, "")) for cell in row[1:]))
    out.print()
    for cells in out.render_lines(grid, out.options.update_width(sum(widths) + 2 * len(widths)), pad=False):
        text = Text.assemble(*((cell.text, cell.style or "") for cell in cells))
        text.rstrip()
        out.print(text, soft_wrap=True)
    if listing.note:
        paragraph(listing.note, "dim")


def _wrapped(words: str, style: str, indent: int, hanging: int) -> Text:
    first, later = " " * indent, " " * (indent + hanging)
    lines = wrap(
        words, width(), initial_indent=first, subsequent_indent=later, break_on_hyphens=False, break_long_words=False
    )
    return Text("\n".join(lines), style)
