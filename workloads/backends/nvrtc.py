"""Compiling a kernel for an NVIDIA GPU. This needs NVRTC, but no GPU."""

from typing import Any

from cuda.bindings import nvrtc

from hipstream_trace.errors import RunError
from hipstream_trace.kernels import Kernel


def compile_kernel(kernel: Kernel, arch: str) -> tuple[bytes, bytes]:
    """The cubin and the kernel's symbol."""
    expression = kernel.expression.encode()
    program = _call("nvrtcCreateProgram", kernel.source(), kernel.file.encode(), 0, [], [])
    _call("nvrtcAddNameExpression", program, expression)
    if int(nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={arch}".encode()])[0]):
        log = bytes(_call("nvrtcGetProgramLogSize", program))
        _call("nvrtcGetProgramLog", program, log)
        reason = log.rstrip(b"\0").decode(errors="replace")
        raise RunError(f"NVRTC could not compile {kernel.file} for {arch}:\n{reason}")
    symbol = _call("nvrtcGetLoweredName", program, expression)
    code = bytes(_call("nvrtcGetCUBINSize", program))
    _call("nvrtcGetCUBIN", program, code)
    _call("nvrtcDestroyProgram", program)
    return code, symbol


def _call(function: str, *arguments: object) -> Any:
    try:
        status, *results = getattr(nvrtc, function)(*arguments)
    except RuntimeError as error:
        raise RunError(f"NVRTC cannot be loaded ({error}). Install the cuda extra: pip install '.[cuda]'") from None
    if int(status):
        raise RunError(f"{function} failed: {status.name}")
    return results[0] if results else None
