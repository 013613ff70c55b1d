"""The output of `query`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import msgspec
from rich.cells import cell_len

from hipstream_trace.analysis.model.units import counted, printable
from hipstream_trace.analysis.render import sentences
from hipstream_trace.analysis.sql.engine import Answer
from hipstream_trace.cli import console, outputs
from hipstream_trace.cli.terminal import layout

_ROWS, _ROWS_COUNTED = 200, 100_000
_WIDEST_TEXT = 60
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')  # spreadsheets in many languages split at a semicolon


def cautions(answer: Answer) -> None:
    for remark in (*sentences.origin(answer.source), *sentences.cautions(answer.warnings, answer.source, None)):
        console.notice(remark.text)


def as_table(answer: Answer) -> None:
    rows: list[tuple[object, ...]] = []
    (names, batches), count = answer.streamed(), 0
    for batch in batches:
        rows += batch[: max(_ROWS - count, 0)]
        if (count := count + len(batch)) > _ROWS_COUNTED:
            break
    columns = []
    for index, name in enumerate(names):
        cells = [printable(name, _WIDEST_TEXT), *(_cell(row[index]) for row in rows)]
        width, is_text = max(map(cell_len, cells)), any(isinstance(row[index], str) for row in rows)
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([cell + pad if is_text else pad + cell for cell, pad in zip(cells, pads, strict=True)])
    for number, line in enumerate(zip(*columns, strict=True)):
        layout.line("  ".join(line).rstrip(), "" if number else "bold")
    if count > _ROWS:
        total = f"over {_ROWS_COUNTED:,} rows" if count > _ROWS_COUNTED else counted(count, "row")
        layout.paragraph(f"The first {_ROWS} of {total}; --csv and --json have all.", "dim")


def as_tables(answer: Answer) -> None:
    columns = defaultdict(list)
    for table, column, _ in (row for batch in answer.streamed()[1] for row in batch):
        columns[table].append(column)
    layout.pairs([(table, ", ".join(names)) for table, names in columns.items()])


def as_csv(answer: Answer) -> None:
    names, batches = answer.streamed()
    outputs.print_parts("".join(map(_csv_line, rows)).encode() for rows in chain([[tuple(names)]], batches))


def as_json(answer: Answer) -> None:
    """The rows come last in the document, so each batch can be written as it comes."""
    (names, batches), encode = answer.streamed(), outputs.JSON.encode
    start, _, end = msgspec.json.format(encode(answer.without_rows(names))).rpartition(b"[]")
    rows = (
        b"," * bool(number) + b",".join(b"\n    " + encode(row) for row in batch)
        for number, batch in enumerate(batches)
    )
    outputs.print_parts(chain([start + b"["], rows, [b"\n  ]" + end + b"\n"]))


def _csv_line(row: Sequence[object]) -> str:
    # An empty line would be no row at all.
    return (",".join(map(_csv_field, row)) or '""') + "\r\n"


def _csv_field(value: object) -> str:
    text = "" if value is None else str(value)
    if isinstance(value, str) and (text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))):
        text = f"'{text}"  # a spreadsheet would run it, even in quotes
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cell(value: object) -> str:
    if isinstance(value, str):
        return printable(value, _WIDEST_TEXT)
    return "null" if value is None else printable(f"{value:.10g}" if isinstance(value, float) else str(value), 1000)
