"""Filling in what an earlier format did not store, from the raw files that its run directory keeps."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import Table, ints
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.prepare.link import with_kernel_ids
from hipstream_trace.analysis.readers.discover import discover, siblings


def recover_columns(recording: Recording, columns: set[str], raw: Path) -> None:
    """They stay null if the files are gone."""
    if not columns:
        return
    process = recording.process
    name = process.source.rpartition("#")[0] if process.shares_file else process.source
    files = [file, *siblings(file)] if (file := raw / name).is_file() else []
    sources = discover(dict.fromkeys(files, False), raw).sources
    for again in (again for source in sources for again in source.read() if again.process.source == process.source):
        recording.calls = _filled(recording.calls, again.calls, columns)
        recording.operations = _filled(recording.operations, again.operations, columns)
        process.records_shapes, process.runtime_version = again.process.records_shapes, again.process.runtime_version
        process.gpus = [
            replace(gpu, lds_bytes_per_cu=known.lds_bytes_per_cu, memory_bytes=known.memory_bytes)
            for gpu in process.gpus
            for known in [again.process.gpu(gpu.id)]
        ]
        recording.counters = with_kernel_ids(again.counters, recording.operations)


def _filled(stored: Table, again: Table, columns: set[str]) -> Table:
    if not np.array_equal(ints(stored["start_ns"]), ints(again["start_ns"])):
        return stored
    return schema.with_columns(stored, **{name: again[name] for name in columns & {*stored.column_names}})
