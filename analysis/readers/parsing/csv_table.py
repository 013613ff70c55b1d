"""One CSV file as a table: quickly where it is well formed, and row by row where it is not."""

import codecs
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hipstream_trace.analysis.model.columns import TEXT, Column, give_memory_back, whole
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers.parsing.files import HEAD_BYTES
from hipstream_trace.errors import TraceError

_LONGEST_ROW = 1 << 21
_ROWS_PER_BATCH = 1 << 16
_TIMESTAMP = re.compile(r'[,;\t]"?\d{12}')


@dataclass(frozen=True)
class CsvLayout:
    """What a profiler's columns are called, in lower case."""

    telling: Collection[str]
    """A row with one of these is the header."""
    free_text: Sequence[str]
    """The first of these that a file has may hold quotes and delimiters that nothing escapes."""
    start: str
    end: str


@dataclass(frozen=True)
class CsvContent:
    columns: dict[str, Column]
    cut_short: bool
    """The last row is not whole, and is left out."""
    repeated_headers: int


@dataclass(frozen=True)
class Header:
    columns: list[str]
    delimiter: str
    line: int
    end: int
    """The offset of the first row."""
    free_text: int = 0
    """The column whose text may hold quotes and delimiters."""


def find_header(start: bytes, telling: Collection[str]) -> Header | None:
    """The header may stand below a title or empty rows."""
    end = 0
    for number, line in enumerate(start.splitlines(keepends=True)[:10], 1):
        end += len(line)
        if b"\0" in line:
            return None
        for delimiter in ",;\t":
            columns = _column_names(line.decode("utf-8-sig", errors="replace"), delimiter)
            if len(columns) > 2 and any(name in telling for name in columns):
                return Header(columns, delimiter, number, end)
    return None


def _column_names(line: str, delimiter: str) -> list[str]:
    return [name.strip().strip('"\ufeff').strip().lower() for name in line.split(delimiter)]


def read_columns(path: Path, layout: CsvLayout, types: dict[str, pa.DataType], required: list[str]) -> CsvContent:
    """Those of the wanted columns that the file has."""
    with path.open("rb") as file:
        header = find_header(file.read(HEAD_BYTES), layout.telling)
    if header is None or (missing := [name for name in required if name not in header.columns]):
        raise TraceError(f"the column {missing[0].title()} is missing" if header else "it has no header")
    types = {name: kind for name, kind in types.items() if name in header.columns}
    if twice := [name for name in types if header.columns.count(name) > 1]:
        raise TraceError(f"the column {twice[0].title()} is there twice")
    free_text = next((header.columns.index(name) for name in layout.free_text if name in header.columns), 0)
    header = replace(header, free_text=free_text)
    stop = _end_of_whole_rows(path, header, layout)
    columns, repeated_headers = _quickly(path, header, stop, types, required), 0
    if columns is None:
        columns, repeated_headers = _row_by_row(path, header, stop, types, required)
    return CsvContent(columns, cut_short=stop < path.stat().st_size, repeated_headers=repeated_headers)


def _end_of_whole_rows(path: Path, header: Header, layout: CsvLayout) -> int:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(header.end, size - _LONGEST_ROW))
        tail = file.read()
    last = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :]
    line = last.decode(errors="replace")
    if not line.strip(f'{header.delimiter}" \x1a'):
        return size if line.strip() != '"' else size - len(last)
    fields = _fields(line, header)
    row = dict(zip(header.columns, fields or (), strict=False))
    # A cut inside the last number leaves enough fields, but an end time with too few digits.
    start, end = row.get(layout.start, ""), row.get(layout.end, "")
    last_field = line.rpartition(header.delimiter)[2]
    cut = not fields or len(end) < len(start) or last_field.count('"') == 1 or (not last_field and header.columns[-1])
    return size - len(last) if cut else size


def _quickly(
    path: Path, header: Header, stop: int, types: dict[str, pa.DataType], required: list[str]
) -> dict[str, Column] | None:
    names = [name if name in types else f"unused {index}" for index, name in enumerate(header.columns)]
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            rows = pyarrow.csv.read_csv(
                file.get_stream(header.end, stop - header.end),
                pyarrow.csv.ReadOptions(column_names=names, block_size=2 * _LONGEST_ROW),
                pyarrow.csv.ParseOptions(delimiter=header.delimiter),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""]),
            )
    except pa.ArrowInvalid:
        return None
    columns = {}
    for name in types:
        columns[name], rows = whole(rows[name]), rows.drop_columns(name)
        give_memory_back()
    if any(columns[name].null_count for name in required):
        return None
    words = (columns[name].dictionary for name, kind in types.items() if kind == TEXT)
    # rocprofv3 escapes nothing, so a parser that met a quote inside a name has read it wrongly.
    return None if any(pc.any(pc.match_substring(word, '"')).as_py() for word in words) else columns


def _row_by_row(
    path: Path, header: Header, stop: int, types: dict[str, pa.DataType], required: list[str]
) -> tuple[dict[str, Column], int]:
    """The columns, and how often the header comes again."""
    repeated_headers = 0
    wanted = {name: header.columns.index(name) for name in types}
    pending: dict[str, list[str | int | None]] = {name: [] for name in types}
    chunks: dict[str, list[Column]] = {name: [] for name in types}

    def flush() -> None:
        for name, values in pending.items():
            chunks[name].append(pa.array(values, pa.string() if types[name] == TEXT else types[name]).cast(types[name]))
            values.clear()

    for count, (line, fields) in enumerate(_rows(path, header, stop), 1):
        if fields is None:
            repeated_headers += 1
            continue
        for name, index in wanted.items():
            is_text = types[name] == TEXT
            pending[name].append(fields[index] if is_text else _number(fields[index], name, line, name in required))
        if count % _ROWS_PER_BATCH == 0:
            flush()
    flush()
    return {name: whole(pa.chunked_array(pieces)) for name, pieces in chunks.items()}, repeated_headers


def _rows(path: Path, header: Header, stop: int) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its fields, which are None where the header comes again."""
    row, first_line, offset = "", 0, header.end
    with path.open("rb") as file:
        file.seek(offset)
        lines = (line for block in file for line in block.splitlines(keepends=True))
        for number, raw in enumerate(lines, header.line + 1):
            if (offset := offset + len(raw)) > stop:
                break
            line = codecs.decode(raw, "utf-8-sig", "replace")
            if not row and not line.strip(f'{header.delimiter}" \t\r\n\x1a'):
                continue
            if not row and _column_names(line, header.delimiter) == header.columns:
                yield number, None
                continue
            # A name goes on in the next line only if its quote is open, and neither line is like a row of its own.
            if row and (row.count('"') % 2 == 0 or _fields(line, header) or _TIMESTAMP.search(row)):
                break
            row, first_line = row + line, first_line if row else number
            if fields := _fields(row.rstrip("\r\n"), header):
                yield first_line, fields
                row = ""
            elif len(row) > _LONGEST_ROW or number - first_line > 1000:
                break
    if row:
        raise TraceError(f"line {first_line} does not have the header's {len(header.columns)} fields")


def _fields(row: str, header: Header) -> list[str] | None:
    """Split from both ends, towards the one column whose text may hold quotes and delimiters."""
    columns, delimiter, free = header.columns, header.delimiter, header.free_text
    *before, rest = row.split(delimiter, free)
    middle, *after = rest.rsplit(delimiter, len(columns) - free - 1)
    middle = middle.strip()
    if len(before) + 1 + len(after) != len(columns) or any(field.count('"') % 2 for field in before + after):
        return None
    if middle.startswith('"') and (len(middle) < 2 or not middle.endswith('"')):
        return None
    if re.fullmatch(r'"(?:[^"]++|"")*+"', middle):  # escaped, as a spreadsheet saves it
        middle = middle[1:-1].replace('""', '"')
    elif f'"{delimiter}' in middle and _TIMESTAMP.search(middle):  # two rows that have lost their line break
        return None
    elif middle.startswith('"'):
        middle = middle[1:-1]
    elif delimiter in middle:
        return None
    return [*(field.strip(' "') for field in before), middle, *(field.strip(' "\r\n') for field in after)]


def _number(field: str, column: str, line: int, required: bool) -> int | None:
    if whole_number := re.fullmatch(r"(-?[0-9]{1,19})(?:\.0{1,2})?", field):
        return int(whole_number[1])
    if not field and not required:
        return None
    place = f"line {line} has {column.title()} '{printable(field, 40)}'"
    if re.fullmatch(r"[\d.,]+[eE]\+?\d+", field):
        raise TraceError(
            f"{place}: a spreadsheet has rounded it, and the digits are lost. Use the profiler's own file."
        )
    raise TraceError(f"{place}, which is not a whole number")
