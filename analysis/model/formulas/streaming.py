"""Operators that pass over their tensors once, and so are bound by memory."""

from itertools import zip_longest
from math import prod

from hipstream_trace.analysis.model.formulas.inputs import Inputs, Need, NoFormulaError, Tensor


def elementwise(inputs: Inputs, arity: int, *, in_place: bool = False, result_bytes: int = 0) -> Need:
    """One operation for each result. A tensor after the first `arity` arguments is `out`."""
    read = [tensor for place, tensor in inputs.tensors.items() if place < arity]
    widest = max(read, key=lambda tensor: (bool(tensor.dims), "f" in tensor.dtype, tensor.element_bytes))
    results = _broadcast(read)
    size = result_bytes or (inputs[0] if in_place else widest).element_bytes
    return Need(results, sum(tensor.bytes for tensor in read) + results * size, widest.dtype)


def _broadcast(tensors: list[Tensor]) -> int:
    axes = [{*sizes} - {1} for sizes in zip_longest(*(reversed(tensor.dims) for tensor in tensors), fillvalue=1)]
    if any(len(sizes) > 1 for sizes in axes):
        raise NoFormulaError
    return prod(max(sizes, default=1) for sizes in axes)


def copy(inputs: Inputs) -> Need:
    return Need(0, inputs[0].bytes + inputs[1].bytes, inputs[0].dtype)


def fill(inputs: Inputs) -> Need:
    return Need(0, inputs[0].bytes, inputs[0].dtype)


def passes(inputs: Inputs, count: int, flops: int, extra_bytes: int = 0) -> Need:
    """It reads or writes `count` tensors like its first. The last two are for each element."""
    first = inputs[0]
    written = first.elements * (first.element_bytes * (count - 1) + extra_bytes)
    return Need(flops * first.elements, first.bytes + written, first.dtype)


def batch_norm(inputs: Inputs, training: int) -> Need:
    return passes(inputs, 2, 5 if inputs.number(training, 1) else 2)


def reduction(inputs: Inputs, flops: int = 1, axes: int = 1) -> Need:
    first = inputs[0]
    reduced = inputs.numbers(axes) if any(inputs.values[axes : axes + 1]) and first.dims else []
    results = first.elements // max(prod(first.dims[axis] for axis in reduced), 1) if reduced else 1
    return Need(flops * first.elements, first.bytes + results * first.element_bytes, first.dtype)


def extreme(inputs: Inputs) -> Need:
    """`max` and `min` compare two tensors, or reduce one."""
    return elementwise(inputs, 2) if 1 in inputs.tensors else reduction(inputs)
