"""Hardware counters, as all of rocprofv3's formats give them: values for each dispatch."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import NONE, Column, Ints, groups, ints, labels, lookup, pick, text
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.rocprof import Part


def untraced_kernels(counted: Part, traced: Ints) -> Part:
    """Without a kernel trace, the counters' records stand for the kernels. `traced` has its dispatches."""
    wanted = np.zeros(len(counted["dispatch"]), np.bool_)
    wanted[groups(counted["dispatch"])[1]] = True
    return rocprof.rows_of(counted, wanted & (lookup(traced, counted["dispatch"]) == NONE))


def with_counters(recording: Recording, kernels: list[Part], dispatch: Ints, name: Column, value: Column) -> Recording:
    """A counter has a value for each instance of its block. They are summed, as in rocprofv3's CSV."""
    if not len(dispatch):
        return recording
    recording.process.warnings["counter_collection"] = 1
    code, names = labels(name)
    cell, first = groups(dispatch, code)

    def of_kernels(column: str) -> Ints:
        parts = (part[column] if isinstance(part[column], np.ndarray) else ints(part[column]) for part in kernels)
        return np.concatenate([np.zeros(0, np.int64), *parts])

    kernel, sums = lookup(of_kernels("dispatch"), dispatch[first]), np.bincount(cell, np.asarray(value, np.float64))
    columns = {column: pick(of_kernels(column), kernel) for column in ("device", "start_ns")}
    columns |= {"name": text(code[first], names), "value": pa.array(sums, from_pandas=True)}
    return replace(recording, counters=schema.table(schema.COUNTERS, [columns]))
