"""The shapes that `record_shapes` puts on operators, and what each kernel must do for them."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Raw, Struct, field

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, labels, matches, per_label, pick, text, totals
from hipstream_trace.analysis.model.formulas import need_of
from hipstream_trace.analysis.model.formulas.inputs import DATA_TYPES, Inputs, Need, Tensor
from hipstream_trace.analysis.model.schema import COMPUTE
from hipstream_trace.analysis.readers.rocprof import Part

_MOST_DIMENSIONS, _TENSORS_SHOWN = 25, 6
# float32 runs on the faster matrix cores if the library may round it. Only the kernel's name shows that.
_ROUNDS_FLOAT32 = re.compile(
    r"tf32|xf32|tensorop_s\d+\w*?gemm|nvjet_(?:sm\d+_)?sss|Cijk_\w{9}_S_MX_|fmha_cutlass._f32", re.I
)


class _Shapes(Struct, gc=False):
    dims: Raw = field(name="Input Dims", default=Raw())
    types: Raw = field(name="Input type", default=Raw())
    strides: Raw = field(name="Input Strides", default=Raw())
    values: Raw = field(name="Concrete Inputs", default=Raw())


_SHAPES = msgspec.json.Decoder(_Shapes)


class OperatorArguments:
    """Few operators launch anything, but the file tells which only later. Their arguments wait compressed."""

    def __init__(self) -> None:
        self._batches: list[tuple[int, Ints, bytes]] = []
        self._count = 0

    def add(self, arguments: list[Raw]) -> Ints:
        """Gives each a number, which is NONE if none of them has shapes."""
        joined = b"".join(arguments)
        if b'"Input Dims"' not in joined:
            return np.full(len(arguments), NONE)
        first, ends = self._count, np.cumsum([0, *map(len, arguments)])
        self._batches.append((first, ends, pa.compress(joined, "lz4", asbytes=True)))
        self._count += len(arguments)
        return np.arange(first, self._count)

    def texts(self, numbers: Ints) -> Iterator[bytes]:
        """The numbers must rise."""
        for first, ends, compressed in self._batches:
            if len(own := numbers[(numbers >= first) & (numbers < first + len(ends) - 1)] - first):
                joined = pa.decompress(compressed, ends[-1], "lz4", asbytes=True)
                yield from map(joined.__getitem__, map(slice, ends[own].tolist(), ends[own + 1].tolist()))


def needs(kernels: Part, operator: Ints, operators: Part, arguments: OperatorArguments) -> Part:
    """`operator` has each kernel's row in `operators`. The kernels of one call share its need by their durations."""
    computes = (per_label(kernels["name"], api_names.category_of_kernel) == COMPUTE) & kernels["is_kernel"]
    number = np.where(computes, pick(operators["arguments"], operator), NONE)
    if not len(rows := np.flatnonzero(number != NONE)):
        return {}
    call, first = groups(number[rows])
    code, names = labels(operators["name"])
    sorts: dict[tuple[int, tuple[bytes, ...]], int] = {}
    keys = zip(code[operator[rows[first]]].tolist(), map(_signature, arguments.texts(number[rows[first]])), strict=True)
    sort = np.array([sorts.setdefault(key, len(sorts)) for key in keys], np.int64)[call]
    shapes, found = zip(*(_described(names[name], signature) for name, signature in sorts), strict=True)

    def everywhere(values: Ints) -> Ints:
        column = np.full(len(number), NONE)
        column[rows] = values
        return column

    duration = (kernels["end_ns"] - kernels["start_ns"])[rows].clip(1)
    share, is_known = duration / totals(call, duration, len(first))[call], np.array(list(map(bool, found)))[sort]

    def shared(wholes: list[int]) -> Ints:
        whole = np.array(wholes, np.int64)[sort]
        part = (whole * share).astype(np.int64)
        part[first] += whole[first] - totals(call, part, len(first))
        return everywhere(np.where(is_known, part.clip(0), NONE))

    dtypes = [need.dtype if need else "" for need in found]
    rounds = np.bincount(call, matches(kernels["name"], _ROUNDS_FLOAT32.search)[rows])[call] > 0
    dtype = np.where(rounds & (np.array(dtypes) == "f32")[sort], len(dtypes), sort)
    return {
        "shape": text(everywhere(np.where(np.array(list(map(bool, shapes)))[sort], sort, NONE)), shapes),
        "dtype": text(everywhere(np.where(is_known, dtype, NONE)), [*dtypes, "tf32"]),
        "flops": shared([need.flops if need else 0 for need in found]),
        "least_bytes": shared([need.bytes if need else 0 for need in found]),
    }


def _signature(arguments: bytes) -> tuple[bytes, ...]:
    try:
        return tuple(map(bytes, msgspec.structs.astuple(_SHAPES.decode(arguments))))
    except (msgspec.DecodeError, UnicodeError):
        return ()


def _described(operator: str, signature: tuple[bytes, ...]) -> tuple[str, Need | None]:
    """The text is empty if the shapes cannot be read."""
    try:
        dims, types, strides, values = (msgspec.json.decode(part or b"[]", type=list[Any]) for part in signature)
        tensors = {
            place: _tensor(kind, sizes, strides[place] if strides else [])
            for place, (kind, sizes) in enumerate(zip(types, dims, strict=True))
            if kind in DATA_TYPES
        }
    except (ValueError, TypeError, IndexError, RecursionError):
        return "", None
    need = need_of(operator, Inputs(tensors, list(map(str, values))))
    runs = groupby(str(tensor) for tensor in tensors.values() if tensor.dims or len(tensors) == 1)
    words = [f"{count}×" * (count > 1) + word for word, alike in runs for count in [len(list(alike))]]
    lists = [sizes for kind, sizes in zip(types, dims, strict=True) if kind == "TensorList" and isinstance(sizes, list)]
    words = words[:_TENSORS_SHOWN] + ["…"] * (len(words) > _TENSORS_SHOWN) or [
        f"{len(one)} tensors" for one in lists[:1] if one
    ]
    return " ".join(words + ([need.detail] if need and need.detail else [])), need


def _tensor(kind: str, dims: object, strides: object) -> Tensor:
    sizes, steps = (msgspec.convert(numbers, tuple[int, ...]) for numbers in (dims, strides))
    if len(sizes) > _MOST_DIMENSIONS or not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(dims)
    return Tensor(*DATA_TYPES[kind], sizes, steps)
