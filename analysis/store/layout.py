"""The public tables: their columns, and their files in a run directory."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.categories import categorise
from hipstream_trace.analysis.model.columns import TEXT, Ints, Table, coded, ints, matches, text
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.model.view import View

ROW_GROUP = 1 << 17
_ID = pa.field("id", pa.int64())
_LONGEST_FOLDER_NAME = 240
_ASCENDING = {"id", "correlation", "call_id", "start_ns", "end_ns"}
_ASCENDING |= {"call_start_ns", "call_end_ns", "issued_ns", "stream_free_ns", "operator_start_ns", "operator_end_ns"}


def _operations_without(*names: str) -> pa.Schema:
    return pa.schema([*(column for column in schema.OPERATIONS if column.name not in names), _ID])


OF_SHAPES = ("shape", "dtype", "flops", "least_bytes")
KERNEL_CATEGORY = pa.field("kernel_category", TEXT)
"""It is stored for other tools. Each release works it out anew, from the names that it knows."""
LAYOUTS = {
    "kernels": _operations_without("direction", "bytes", "pinned", "blit", "peer_device").append(KERNEL_CATEGORY),
    "copies": _operations_without("launched_idle", "collective_id", "lds_bytes", "registers", *OF_SHAPES),
    "calls": schema.CALLS.append(_ID),
    "ranges": schema.RANGES.append(_ID),
    "counters": schema.COUNTERS,
}
STORED = LAYOUTS | {"faults": schema.FAULTY, "messages": schema.MESSAGES}
EMPTY_TABLE = "empty.parquet"


def public_table(recording: Recording, name: str, rows: Ints | None = None, own: tuple[str, ...] = ()) -> Table:
    """All of it, or these rows of the recording's operations, calls or ranges. `own` has the user's categories."""
    if name == "counters":
        counters = recording.counters
        return counters if rows is None else counters.filter(np.isin(ints(counters["kernel_id"]), rows))
    if name in ("calls", "ranges"):
        table = getattr(recording, name)
        table = table if rows is None else schema.take(table, rows)
        return table.append_column(_ID, pa.array(np.arange(len(table)) if rows is None else rows))
    belongs = matches(recording.operations["category"], lambda category: (category == "copy") == (name == "copies"))
    rows = np.flatnonzero(belongs) if rows is None else rows[belongs[rows]]
    table = schema.take(recording.operations, rows)
    if name == "kernels":
        categories = categorise(table, coded(table["category"], schema.CATEGORIES), own)
        table = table.append_column(KERNEL_CATEGORY, categories.column())
    return table.append_column(_ID, pa.array(rows)).select(LAYOUTS[name].names)


def selected_table(name: str, view: View) -> Table:
    recording = view.recording
    if name in ("calls", "ranges"):
        return public_table(recording, name, view.host_rows(getattr(recording, name)))
    if name == "counters" and not view.selection.narrows:
        return recording.counters
    operations = schema.with_columns(recording.operations, category=text(view.categories, schema.CATEGORIES))
    return public_table(replace(recording, operations=operations), name, view.rows, view.selection.categories)


def partition(directory: Path, table: str, label: str) -> Path:
    name = quote(label, safe="")
    if len(name) > _LONGEST_FOLDER_NAME:
        name = sha256(label.encode()).hexdigest()
    return directory / table / f"process={name}" / "data.parquet"


def write_table(rows: Table, path: Path) -> None:
    import pyarrow.parquet as pq  # a command that only reads raw files starts sooner without

    deltas = [name for name in rows.column_names if name in _ASCENDING]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(
            rows,
            file,
            row_group_size=ROW_GROUP,
            compression="zstd",
            use_dictionary=[name for name in rows.column_names if name not in deltas],
            column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
            write_page_checksum=True,
        )
