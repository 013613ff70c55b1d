"""Matrix products, attention and convolutions."""

from math import prod

from hipstream_trace.analysis.model.formulas.inputs import Inputs, Need, NoFormulaError, Tensor

_BYTES_OF_SCALAR_TYPE = {3: 4, 5: 2, 6: 4, 15: 2}
"""By the number of a c10::ScalarType: int, half, float and bfloat16."""


def product(inputs: Inputs, left: int = 0, *, result_bytes: int = 0, transposed: bool = False) -> Need:
    """Batched or not. An addend comes before `left`, and costs only its bytes, as in PyTorch's own count."""
    first, second = inputs[left], inputs[left + 1]
    *batch, inner = first.dims
    is_vector = len(second.dims) == 1
    shared, columns = (second.dims[0], 1) if is_vector else second.dims[-2:][:: -1 if transposed else 1]
    if shared != inner:
        raise NoFormulaError
    results, packed = prod(batch) * columns, 2 if first.dtype == "f4" else 1
    addend = inputs.bytes(0) if left and inputs.values[left + 2 : left + 3] != ["0"] else 0
    moved = first.bytes + second.bytes + addend + results * (result_bytes or first.element_bytes)
    return Need(2 * results * inner * packed * (4 if first.dtype.startswith("c") else 1), moved, first.dtype)


def scaled_product(inputs: Inputs) -> Need:
    return product(inputs, result_bytes=_BYTES_OF_SCALAR_TYPE.get(inputs.number(6, 0), 1))


def grouped_product(inputs: Inputs, offsets: int = 2) -> Need:
    """A side without a dimension for the groups is cut at the offsets. Each row is taken to belong to a group."""
    first, second = inputs[0], inputs[1]
    (rows, inner), (shared, columns) = first.dims[-2:], second.dims[-2:]
    if shared != inner:
        raise NoFormulaError
    ranks = len(first.dims), len(second.dims)
    batch = first.dims[0] if ranks == (3, 3) else 1
    results = rows * columns * (inputs[offsets].elements if ranks == (2, 2) else batch)
    # A group that gets no row needs no weights, and the trace does not show how many got any.
    read = sum(side.bytes // (side.dims[0] if len(side.dims) > min(ranks) else 1) for side in (first, second))
    return Need(2 * batch * rows * inner * columns, read + results * max(first.element_bytes, 2), first.dtype)


def attention(
    inputs: Inputs, query: int, causal: int, *, heads_first: bool, packed: int = 0, window: int = 0, mask: int = 0
) -> Need:
    """The numbers are places. Backward, the gradient comes before the query."""
    queries, keys, values = (inputs[query + offset] for offset in range(3))
    if (packed and packed in inputs.tensors) or (window and inputs.number(window, -1) >= 0):
        raise NoFormulaError  # the lengths are in a tensor, or a window hides some keys
    (batch, heads, rows, size), (_, _, columns, _), (*_, value_size) = (
        _heads_first(tensor) if not heads_first else tensor.dims for tensor in (queries, keys, values)
    )
    pairs, is_causal = rows * columns, bool(inputs.number(causal))
    if is_causal:
        if rows != columns and rows > 1:
            raise NoFormulaError  # back ends align the diagonal differently
        pairs = rows * columns - rows * (rows - 1) // 2
    result = batch * heads * rows * value_size * queries.element_bytes
    moved = queries.bytes + keys.bytes + values.bytes + result
    # The backward pass computes the scores again, and then four more products.
    per_pair = 3 * size + 2 * value_size if query else size + value_size
    moved = moved * (2 if query else 1) + (inputs.bytes(mask) if mask else 0)
    return Need(2 * batch * heads * pairs * per_pair, moved, queries.dtype, "causal" * is_causal)


def _heads_first(tensor: Tensor) -> tuple[int, ...]:
    batch, rows, heads, size = tensor.dims
    return batch, heads, rows, size


def convolution(
    inputs: Inputs, padding: int, stride: int, dilation: int = 0, groups: int = 0, output_padding: int = 0
) -> Need:
    """The numbers are places. Only a transposed one has `output_padding`."""
    image, weight = inputs[0], inputs[1]
    (batch, _, *sizes), (filters, depth, *window) = image.dims, weight.dims

    def per_axis(place: int, otherwise: int) -> list[int]:
        given = inputs.numbers(place) if place else [otherwise]
        return given * len(sizes) if len(given) == 1 else given

    strides = per_axis(stride, 1)
    axes = zip(
        sizes, window, per_axis(padding, 0), strides, per_axis(dilation, 1), per_axis(output_padding, 0), strict=True
    )
    result = [
        (size - 1) * step - 2 * pad + spread * (width - 1) + more + 1
        if output_padding
        else (size + 2 * pad - spread * (width - 1) - 1) // step + 1
        for size, width, pad, step, spread, more in axes
    ]
    if min(result) < 1:
        raise NoFormulaError
    channels = depth * inputs.number(groups) if output_padding else filters
    read = image.bytes if output_padding else _touched(image, result, window)
    moved = read + weight.bytes + batch * channels * prod(result) * image.element_bytes
    flops = 2 * batch * prod(sizes if output_padding else result) * weight.elements
    return Need(flops, moved, image.dtype, f"stride {max(strides)}" * (max(strides) > 1))


def convolution_backward(inputs: Inputs) -> Need:
    gradient, image, weight = inputs[0], inputs[1], inputs[2]
    (of_image, of_weight, _), is_transposed = inputs.numbers(10), inputs.number(7)
    batch, _, *sizes = (image if is_transposed else gradient).dims
    read = image.bytes if is_transposed else _touched(image, sizes, list(weight.dims[2:]))
    moved = gradient.bytes + of_image * (weight.bytes + image.bytes) + of_weight * (read + weight.bytes)
    flops = 2 * batch * prod(sizes) * weight.elements * (of_image + of_weight)
    return Need(flops, moved, image.dtype, "weights only" * (not of_image))


def _touched(image: Tensor, result: list[int], window: list[int]) -> int:
    """A stride that is wider than the window skips a part of the image."""
    sizes = (min(size, places * width) for size, places, width in zip(image.dims[2:], result, window, strict=True))
    return min(prod(image.dims[:2]) * prod(sizes) * image.element_bytes, image.bytes)
