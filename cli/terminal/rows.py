"""The output of `query`."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from hipstream_trace.analysis.model.units import counted, printable
from hipstream_trace.analysis.render import sentences
from hipstream_trace.analysis.sql.engine import Answer
from hipstream_trace.cli import console, outputs
from hipstream_trace.cli.terminal import layout

_ROWS = 200
_WIDEST_TEXT = 60
_FORMULA_STARTS = ("=", "+", "-", "@")


def cautions(answer: Answer) -> None:
    for remark in (*sentences.origin(answer.source), *sentences.cautions(answer.warnings, answer.source, None)):
        console.notice(remark.text)


def as_table(answer: Answer) -> None:
    rows: list[tuple[object, ...]] = []
    names, count = answer.columns, 0
    for batch in answer.batches():
        rows += batch[: max(_ROWS - count, 0)]
        count += len(batch)
    columns = []
    for index, name in enumerate(names):
        cells = [printable(name, _WIDEST_TEXT), *(_cell(row[index]) for row in rows)]
        width, is_text = max(map(cell_len, cells)), any(isinstance(row[index], str) for row in rows)
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([cell + pad if is_text else pad + cell for cell, pad in zip(cells, pads, strict=True)])
    for number, line in enumerate(zip(*columns, strict=True)):
        layout.line("  ".join(line).rstrip(), "" if number else "bold")
    if count > _ROWS:
        layout.paragraph(f"The first {_ROWS} of {counted(count, 'row')}; --csv and --json have all.", "dim")


def as_tables(answer: Answer) -> None:
    columns = defaultdict(list)
    for table, column, _ in (row for batch in answer.batches() for row in batch):
        columns[table].append(column)
    layout.pairs([(table, ", ".join(names)) for table, names in columns.items()])


def as_csv(answer: Answer) -> None:
    _write_csv([answer.columns])
    for batch in answer.batches():
        _write_csv(batch)


def _write_csv(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(lines := io.StringIO()).writerows(map(_inert, row) for row in rows)
    outputs.print_text(lines.getvalue())


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts as a formula does, even in quotes."""
    risky = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r")))
    return f"'{value}" if risky else value


def _cell(value: object) -> str:
    if isinstance(value, str):
        return printable(value, _WIDEST_TEXT)
    return "null" if value is None else printable(f"{value:.10g}" if isinstance(value, float) else str(value), 1000)
