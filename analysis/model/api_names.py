"""What the names of kernels and runtime calls mean, for HIP and for CUDA."""

import re

from hipstream_trace.analysis.model.collectives import is_comm_kernel
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY, D2D, D2H, H2D, H2H, MEMSET, OTHER

Pattern = re.Pattern[str]

_PREFIX = r"(?:hip|cuda|cu)(?:Ext|Drv|Hcc)?"

KERNEL_LAUNCH = re.compile(_PREFIX + r"(?:Module)?Launch(?:\w*Kernel|ByPtr)")
GRID_IN_WORK_ITEMS = re.compile("hip(?:Ext|Hcc)ModuleLaunch")
GRAPH_LAUNCH = re.compile(_PREFIX + "GraphLaunch")
COPY_CALL = re.compile(_PREFIX + "Memcpy")
RECTANGULAR_COPY = re.compile(_PREFIX + r"Memcpy\w*[23]D")
BEGIN_CAPTURE = re.compile(_PREFIX + "StreamBeginCapture")
END_CAPTURE = re.compile(_PREFIX + "StreamEndCapture")
CREATE_STREAM = re.compile(_PREFIX + "(?:GreenCtx)?StreamCreate")
TAKES_STREAM_FLAGS = re.compile("WithFlags|WithPriority|^cu(?:GreenCtx)?StreamCreate")
RECORD_EVENT = re.compile(_PREFIX + "EventRecord")
WAIT_EVENT = re.compile(_PREFIX + "StreamWaitEvent")
SYNCHRONIZE = re.compile(_PREFIX + "(?:Device|Stream|Event|Ctx|Thread)Synchronize")
WAIT_FOR_SIGNAL = re.compile("hsa_(?:amd_)?signal_wait")
WAIT_FOR_RESULT = re.compile(r"np\.asarray\(jax\.Array\)|block_until_ready")
"""JAX waits for an array without calling the runtime."""
HOST_FUNCTION = re.compile(_PREFIX + "(?:LaunchHostFunc|StreamAddCallback)")
SCRATCH_ALLOCATION = "SCRATCH_MEMORY_ALLOC"
"""The runtime's own work, which rocprofv3 records and which is kept among the calls."""
DEVICE_SYNCHRONIZE = re.compile(_PREFIX + "(?:Device|Ctx|Thread)Synchronize")
EVENT_SYNCHRONIZE = re.compile(_PREFIX + "EventSynchronize")
QUERY = re.compile(_PREFIX + "(?:Stream|Event)Query")
ASYNCHRONOUS = re.compile(r"\w*Async")
WAITS_FOR_GPU = re.compile(
    _PREFIX + r"(?!\w*Async)(?:(?:Device|Ctx|Thread)Synchronize|(?:Mem)?(?:Host)?Free)"
    "|hipHostUnregister"  # ROCm/clr, ihipHostUnregister
)
STARTS_UP = re.compile(
    _PREFIX + r"(?:Init|\w*StreamCreate|ModuleLoad|Library|\w*Ctx(?:Create|Retain)|GraphInstantiate)"
)
LOADS_CODE = re.compile("(?:Function|Module) Loading|Driver Compiler")
PAUSE_TRACING = re.compile(f"roctxProfilerPause|{_PREFIX}ProfilerStop")
RESUME_TRACING = re.compile(f"roctxProfilerResume|{_PREFIX}ProfilerStart")
SYNCHRONIZES_IMPLICITLY = re.compile(
    _PREFIX + r"(?!\w*Async)(?:Free|Malloc|MemFree|MemAlloc|(?:Mem)?Host(?:Free|Malloc|Alloc|Register|Unregister)"
    r"|Memset|StreamDestroy|DeviceReset|ModuleUnload)"
)

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
"""The handles hipStreamLegacy and hipStreamPerThread."""

TUNED_KERNEL = re.compile(
    r"gem[mv]|matmul|nvjet|cijk_|cutlass|xmma|cudnn|miopen|conv|attn|attention|flash|fmha|triton"
    r"|\b(?:ck|ck_tile|at|cub|rocprim)::",
    re.IGNORECASE,
)

SIZES_ITS_RESULT = re.compile(r"aten::(?:nonzero$|masked_select|_?unique|repeat_interleave|bincount)|torchvision::nms")
"""PyTorch's operators that read back how large their result is."""
COMPACTION_KERNEL = re.compile(r"DeviceCompactInit|DeviceSelectSweep|rocprim.*partition")
"""What such an operator launches once it knows."""

_DIRECTION = re.compile(r"(?<![23])(host|device|array|[hda])_?to_?(host|device|array|[hda])", re.IGNORECASE)
_BY_SIDES = {(True, False): H2D, (False, True): D2H, (False, False): D2D, (True, True): H2H}
_MEMCPY_KINDS = {"0": H2H, "1": H2D, "2": D2H, "3": D2D}


def category_of_kernel(name: str) -> int:
    name = name.strip()
    if name.startswith("__amd_rocclr_"):
        return {"copy": COPY, "fill": MEMSET}.get(name.removeprefix("__amd_rocclr_")[:4], OTHER)
    return COMM if is_comm_kernel(name) else COMPUTE


def direction_in(words: str) -> int:
    """The direction in `HOST_TO_DEVICE`, `DeviceToHost`, `hipMemcpyDtoH`, `Memcpy PtoP` or a hipMemcpyKind."""
    if words in _MEMCPY_KINDS:
        return _MEMCPY_KINDS[words]
    if found := _DIRECTION.search(words):
        return _BY_SIDES[found[1][0] in "hH", found[2][0] in "hH"]
    return D2D if "PtoP" in words or "Peer" in words else NONE


def domain_of(kind: str) -> str:
    """Our domain for a rocprofv3 record kind, or `range` for a ROCTx range or mark."""
    kind = kind.upper()
    prefixes = {"HIP_RUNTIME": "runtime", "HSA": "hsa", "RCCL": "rccl", "MARKER_CORE": "range"}
    return next((domain for prefix, domain in prefixes.items() if kind.startswith(prefix)), "other")


def without_descriptor_suffix(kernel: str) -> str:
    return kernel.strip().removesuffix(" [clone .kd]").removesuffix(".kd")
