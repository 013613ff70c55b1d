"""Headings, paragraphs and tables that fit the terminal."""

from collections.abc import Iterable
from textwrap import wrap

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from hipstream_trace.analysis import answers
from hipstream_trace.analysis.listings import Listing
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import printable
from hipstream_trace.cli.console import out, width

_STYLES = {
    "PASS": "bold green",
    "FAIL": "bold red",
    "CANNOT TELL": "bold yellow",
    "warning": "yellow",
    "Simulated": "yellow",
}


def line(words: str, style: str = "") -> None:
    """Never wrapped, so that a path can be copied."""
    out.print("\n".join(printable(each, 4000) for each in words.splitlines()), style=style, soft_wrap=True)


def paragraph(words: str, style: str = "", indent: int = 0, hanging: int = 0) -> None:
    first, later = " " * indent, " " * (indent + hanging)
    lines = wrap(
        words, width(), initial_indent=first, subsequent_indent=later, break_on_hyphens=False, break_long_words=False
    )
    out.print(_highlighted("\n".join(lines), style), soft_wrap=True)


def title(document: Document) -> None:
    paragraph(f"{answers.title(document)} {answers.scope(document)}", "bold")
    if document["source"]["simulated"]:
        paragraph(answers.SIMULATED)


def heading(words: str) -> None:
    out.print()
    paragraph(words, "bold")


def remarks(lines: Iterable[str], *, spaced: bool = False) -> None:
    for index, words in enumerate(lines):
        if spaced and not index:
            out.print()
        indent = len(words) - len(words.lstrip())
        paragraph(words.lstrip(), indent=indent, hanging=0 if indent else 2)


def pairs(rows: list[tuple[str, str]], style: str = "bold") -> None:
    label_width = min(max(len(label) for label, _ in rows), 30) + 2
    for label, words in rows:
        value = ("\n" + " " * label_width).join(wrap(words, max(width() - label_width, 20), break_on_hyphens=False))
        gap = " " * (label_width - len(label)) if len(label) < label_width else "\n" + " " * label_width
        out.print(Text.assemble((label, style), gap, value), soft_wrap=True)


def table(listing: Listing) -> None:
    if not listing.rows:
        return
    grid = Table(box=None, pad_edge=False, header_style="bold")
    widths = [max(map(cell_len, column)) for column in zip(listing.heads, *listing.rows, strict=True)]
    # Only the names give way: a number is never cut.
    room = max(width() - sum(widths[1:]) - 2 * len(widths[1:]), 8)
    grid.add_column(Text(listing.heads[0]), max_width=room, no_wrap=True, overflow="ellipsis")
    for head in listing.heads[1:]:
        grid.add_column(Text(head), justify="right", no_wrap=True)
    for row in listing.rows:
        grid.add_row(*map(_highlighted, row))
    out.print()
    for cells in out.render_lines(grid, out.options.update_width(sum(widths) + 2 * len(widths)), pad=False):
        text = Text.assemble(*((cell.text, cell.style or "") for cell in cells))
        text.rstrip()
        out.print(text, soft_wrap=True)
    if listing.note:
        paragraph(listing.note, "dim")


def _highlighted(words: str, style: str = "") -> Text:
    text = Text(words, style)
    for opening, colour in _STYLES.items():
        if words.startswith(opening):
            text.stylize(colour, 0, len(opening))
    return text
