"""The readers: the only code that knows a profiler's file format."""

from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.readers import (
    events,
    kineto,
    nsight,
    pftrace,
    rocpd,
    rocprof_csv,
    rocprof_json,
    rpd,
    xplane,
)

# Richest first: of one run saved in two formats, the earlier one here is read. The first to claim a file gets it.
READERS = (
    rpd.READER,
    rocpd.READER,
    rocprof_json.READER,
    rocprof_csv.READER,
    xplane.READER,
    pftrace.READER,
    nsight.READER,
    events.SIMULATION,
    events.CUPTI,
    kineto.READER,
)
READERS_BY_NAME = {reader.name: reader for reader in READERS}


def remedy_for(process: Process, topic: str) -> str:
    """In the terms of the profiler that traced it. Empty if that has nothing to offer."""
    reader = READERS_BY_NAME.get(process.format)
    return reader.remedies.get(topic, "") if reader else ""
