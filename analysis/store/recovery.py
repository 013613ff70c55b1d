"""Filling in what an earlier format did not store, from the raw files that its run directory keeps."""

from pathlib import Path

import numpy as np

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import Table, ints, matches
from hipstream_trace.analysis.model.platforms import TRACERS
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.readers.discover import discover, siblings


def recover_columns(recording: Recording, columns: set[str], raw: Path) -> None:
    """They stay null if the files are gone."""
    if not columns or not _may_have_values(recording):
        return
    process = recording.process
    name = process.source.rpartition("#")[0] if process.shares_file else process.source
    files = [file, *siblings(file)] if (file := raw / name).is_file() else []
    sources = discover(dict.fromkeys(files, False), raw).sources
    for again in (again for source in sources for again in source.read() if again.process.source == process.source):
        recording.calls = _filled(recording.calls, again.calls, columns)
        recording.operations = _filled(recording.operations, again.operations, columns)
        process.records_shapes = again.process.records_shapes


def _may_have_values(recording: Recording) -> bool:
    """Only a framework's events and peer copies give any, and reading a raw file takes long."""
    tracer, operations = TRACERS.get(recording.process.profiler), recording.operations
    by_engine = matches(operations["direction"], "d2d".__eq__) & (ints(operations["blit"]) != 1)
    return bool((tracer and tracer.costs) or (by_engine.any() and len(recording.process.gpus) != 1))


def _filled(stored: Table, again: Table, columns: set[str]) -> Table:
    if not np.array_equal(ints(stored["start_ns"]), ints(again["start_ns"])):
        return stored
    return schema.with_columns(stored, **{name: again[name] for name in columns & {*stored.column_names}})
