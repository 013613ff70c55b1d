"""The readers: the only code that knows a profiler's file format."""

from hipstream_trace.analysis.readers import events, kineto, pftrace, rocpd, rocprof_csv, rocprof_json

# Richest first: of one run saved in two formats, the earlier one here is read.
READERS = (
    rocpd.READER,
    rocprof_json.READER,
    rocprof_csv.READER,
    pftrace.READER,
    events.SIMULATION,
    events.CUPTI,
    kineto.READER,
)
READERS_BY_NAME = {reader.name: reader for reader in READERS}
