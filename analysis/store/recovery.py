"""Filling in what an earlier format did not store, from the raw file that its run directory keeps."""

from pathlib import Path

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.platforms import TRACERS
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.readers.discover import RawSource


def recover_call_columns(recording: Recording, columns: set[str], raw: Path) -> None:
    """They stay null if the tracer records no framework's events, or if the file is gone."""
    process = recording.process
    name = process.source.rpartition("#")[0] if process.shares_file else process.source
    tracer = TRACERS.get(process.profiler)
    if not (columns and tracer and tracer.costs and (raw / name).is_file()):
        return
    for again in RawSource(process.format, (raw / name,), name).read():
        if again.process.source == process.source and again.calls["start_ns"].equals(recording.calls["start_ns"]):
            recording.calls = schema.with_columns(recording.calls, **{key: again.calls[key] for key in columns})
            process.records_shapes = again.process.records_shapes
