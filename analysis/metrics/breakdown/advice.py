"""Signs of what would make kernels faster."""

import re
from itertools import pairwise

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.categories import MATRIX_CATEGORIES
from hipstream_trace.analysis.model.columns import Mask, at, groups, matches, pick_mask
from hipstream_trace.analysis.model.neighbours import following, previous
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE

ADVICE = {
    "small_grid": "Its grid has fewer workgroups than half the GPU's compute units. Give it more at once: a larger "
    "batch, smaller tiles, or a split of the long sum.",
    "awkward_shape": "Its sizes are no multiples of 8, which rules out the fastest kernels. Pad them.",
    "float32": "It computes in float32, which the matrix cores do several times slower than bfloat16. Use autocast, "
    "if the precision is enough.",
    "unfused": "It runs in a row with other elementwise kernels, each of which passes over memory again. Fuse them, "
    "as torch.compile does.",
}
_BY_CATEGORY = {
    "gemm": "Let the library search for better kernels for these shapes, with PYTORCH_TUNABLEOP_ENABLED=1.",
    "attention": "Try another back end, as torch.nn.attention.sdpa_kernel chooses them.",
    "convolution": "Use channels_last, and let the library search, with torch.backends.cudnn.benchmark = True.",
}
_BY_BOUND = {
    "compute": "Try another library's kernel for these shapes.",
    "memory": "It is bound by memory. Make its tensors contiguous, fuse it with its neighbours, or use a smaller type.",
    "latency": "Each kernel is too short to fill the GPU. Fuse or batch them.",
}
_FLOAT32_PRODUCT = re.compile(r"^Cijk_\w{9}_S(?:B)?_(?!MX)|sgemm|_f32f32_f32f32_")


def plain_advice(category: str, bound: str) -> str:
    """For kernels that are short of their roofline, and show none of the signs."""
    return _BY_BOUND[bound] if bound == "latency" else _BY_CATEGORY.get(category, _BY_BOUND[bound])


def signs(work: Operations) -> dict[str, Mask]:
    """For each key of ADVICE, the operations that show it."""
    view, operations = work.view, work.view.recording.operations
    code, words = view.kernel_categories

    def among(*categories: str) -> Mask:
        return np.array([word in categories for word in words], np.bool_)[at(code, work.rows)]

    gpu, first = groups(work.device)
    cus = np.array([view.process.gpu(device).cu_count or 0 for device in work.device[first].tolist()], np.int64)[gpu]
    is_long = work.end - work.start > 4 * thresholds.EMPTY_KERNEL_NS
    elementwise, stream = among("elementwise"), groups(work.device, work.lane)[0]
    in_float32 = matches(operations["dtype"], "f32".__eq__) | matches(operations["name"], _FLOAT32_PRODUCT.search)
    return {
        "small_grid": (work.category == COMPUTE) & is_long & (work.workgroups > 0) & (2 * work.workgroups < cus),
        "awkward_shape": among("gemm") & matches(operations["shape"], _is_awkward)[work.rows],
        "float32": among(*MATRIX_CATEGORIES) & in_float32[work.rows],
        "unfused": elementwise & (pick_mask(elementwise, previous(stream)) | pick_mask(elementwise, following(stream))),
    }


def _is_awkward(shape: str) -> bool:
    """The right matrix has the two sizes that rows of memory are made of. The number of rows on the left is free."""
    listed = re.findall(r"(?:(\d+)×)?\w+\[(?:\d+,)*(\d+),(\d+)\]", shape)
    matrices = [(int(rows), int(columns)) for times, rows, columns in listed for _ in range(2 if times else 1)]
    rights = [right for left, right in pairwise(matrices) if left[1] == right[0]]
    return any(size % 8 and size > 8 for right in rights[-1:] for size in right)
