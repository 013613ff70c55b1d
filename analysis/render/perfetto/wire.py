"""Protobuf fields for a whole column at once. Serialized fields of one message may simply be joined."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hipstream_trace.analysis.model.columns import Column, Ints

_VARINT, _FIXED64, _DELIMITED = range(3)


def joined(*parts: Column | bytes) -> Column:
    return pc.binary_join_element_wise(*parts, b"")


def number(message: Any, field: str, values: Ints) -> Column:
    return joined(_tag(message, field, _VARINT), _varints(values))


def nested(message: Any, field: str, content: Column) -> Column:
    return joined(_tag(message, field, _DELIMITED), _varints(np.asarray(pc.binary_length(content))), content)


def repeated_fixed64(message: Any, field: str, values: Ints, borders: Ints) -> Column:
    """Row i has values[borders[i]:borders[i + 1]]."""
    tag = _tag(message, field, _FIXED64)
    items = np.empty(len(values), [("tag", f"S{len(tag)}"), ("value", "<u8")])
    items["tag"], items["value"] = tag, values
    return _column(borders * items.itemsize, items.tobytes())


def content(column: Column) -> bytes:
    """All the rows, one after the other."""
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(column)], column), b"")[0].as_py())


def _tag(message: Any, field: str, kind: int) -> bytes:
    return content(_varints(np.array([message.DESCRIPTOR.fields_by_name[field].number << 3 | kind])))


def _varints(values: Ints) -> Column:
    """Seven bits a byte, lowest first; the eighth bit says that more follow."""
    unsigned = values.astype(np.uint64)
    shifted = unsigned[:, None] >> np.arange(0, max(int(unsigned.max(initial=0)).bit_length(), 1), 7, dtype=np.uint64)
    used = shifted > 0
    used[:, 0] = True
    digits = shifted.astype(np.uint8) & 127 | (shifted > 127).astype(np.uint8) << 7
    return _column(np.append(0, np.cumsum(used.sum(1))), digits[used].tobytes())


def _column(offsets: Ints, data: bytes) -> Column:
    return pa.Array.from_buffers(
        pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    )
