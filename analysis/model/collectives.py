"""The kinds of collective, how their names are spelt, and which kernels carry them out."""

import re

from hipstream_trace.analysis.model.columns import NONE

KINDS = (
    *("allreduce", "allgather", "reduce_scatter", "all_to_all", "barrier"),
    *("broadcast", "reduce", "gather", "scatter", "send", "recv"),
)
ALLREDUCE, ALLGATHER, REDUCE_SCATTER, ALL_TO_ALL, BARRIER, BROADCAST, REDUCE, GATHER, SCATTER, SEND, RECV = range(11)

_SPELLINGS = {
    "barrier": BARRIER,
    "allreduce|crossdevicereduce|ggmlcudaar|argfx": ALLREDUCE,
    "allgather|aggfx": ALLGATHER,
    "reducescatter": REDUCE_SCATTER,
    "all(?:to|2)all|dispatch|combine": ALL_TO_ALL,
    "broadcast|bcast": BROADCAST,
    "sendrecv": NONE,  # NCCL has given this name to kernels of every kind
    "send": SEND,
    "recv": RECV,
    "reduce": REDUCE,
    "gather": GATHER,
    "scatter": SCATTER,
}
_KERNELS = (
    r"(?<![A-Za-z_])(?:nccl|rccl|msccl)",
    r"^_Z\d+(?:nccl|msccl)",
    r"cross_device_reduce",  # vLLM, SGLang and AITER
    r"(?:multimem|one_shot|two_shot)_(?:all_reduce|all_gather|reduce_scatter)",  # PyTorch's symmetric memory
    r"quickreduce.*allreduce",
    r"(?:one|two)[sS]hotAll[rR]educeKernel|allreduce_fusion_kernel",  # TensorRT-LLM and FlashInfer
    r"reduce_scatter_(?:cross_device|split_first_dim)|allReduceQuant",  # AITER
    r"aiter\w*(?:::)?allgather|(?<![A-Za-z_])a[rg]_gfx\d",  # AITER
    r"(?:deep_ep.*?|(?:inter|intra)node(?:_ll)?)(?:::|\d+)(?:(?:cached_)?notify|dispatch|combine)",  # DeepEP
    r"Ep(?:Dispatch|Combine)\w*(?:Kernel|LowLatency)",  # MoRI
    r"(?:All2all|AllGather|AllReduce)SdmaKernel|SdmaReduceScatterKernel|InterNodeRing\w+Kernel",  # MoRI
    r"ggml_cuda_ar_kernel",  # llama.cpp
)
_KERNEL = re.compile("|".join(_KERNELS))
_HINTS = ("ccl", "reduce", "all", "dispatch", "combine", "notify", "recv", "shmem", "_ar_", "_gfx", "internode")
_LOOKS_LIKE_ONE = re.compile(r"all_?(?:reduce|gather|(?:to|2)_?all)|reduce_?scatter|send_?recv|shmem", re.IGNORECASE)


def kind_in(name: str) -> int:
    """From `ncclAllReduce`, `_allgather_base`, `nccl:all_to_all` or a kernel's name."""
    letters = _function(name).lower().replace("_", "")
    return next((kind for spelling, kind in _SPELLINGS.items() if re.search(spelling, letters)), NONE)


def is_comm_kernel(name: str) -> bool:
    return _has_a_hint(name) and bool(_KERNEL.search(_function(name)))


def looks_like_comm(name: str) -> str | None:
    """The telling part of a name that is not known to be communication."""
    found = _has_a_hint(name) and _LOOKS_LIKE_ONE.search(_function(name))
    return found[0] if found else None


def bus_factor(kind: int, ranks: int) -> float:
    """From algorithm bandwidth to bus bandwidth, as nccl-tests defines them."""
    others = (ranks - 1) / ranks
    return 2 * others if kind == ALLREDUCE else 1 if kind in (BROADCAST, REDUCE, SEND) else others


def _has_a_hint(kernel: str) -> bool:
    """Each of the patterns holds one of these words. Thousands of long GEMM names make the patterns themselves slow."""
    name = kernel.lower()
    return any(word in name for word in _HINTS)


def _function(kernel: str) -> str:
    """Only the function's own name counts: any kernel may take an argument of an NCCL type."""
    return re.split(r"[(<]", kernel.replace("(anonymous namespace)", ""), maxsplit=1)[0]
