"""Compiling a kernel for an AMD GPU. This needs ROCm, but no GPU."""

from typing import Any

from hip import hiprtc

from hipstream_trace.errors import RunError
from hipstream_trace.kernels import Kernel


def compile_kernel(kernel: Kernel, arch: str) -> tuple[bytearray, bytes]:
    """The code object and the kernel's symbol. hiprtc crashes on an architecture that it does not know."""
    expression = kernel.expression.encode()
    program = _call("hiprtcCreateProgram", kernel.source(), kernel.file.encode(), 0, [], [])
    _call("hiprtcAddNameExpression", program, expression)
    options = [f"--offload-arch={arch}".encode(), b"-O3"]
    if int(hiprtc.hiprtcCompileProgram(program, len(options), options)[0]):
        log = bytearray(_call("hiprtcGetProgramLogSize", program) + 1)
        hiprtc.hiprtcGetProgramLog(program, log)
        reason = log.rstrip(b"\0").decode(errors="replace")
        raise RunError(f"hiprtc could not compile {kernel.file} for {arch}:\n{reason}")
    symbol = str(_call("hiprtcGetLoweredName", program, expression)).encode()
    code = bytearray(_call("hiprtcGetCodeSize", program))
    _call("hiprtcGetCode", program, code)
    _call("hiprtcDestroyProgram", program.createRef())
    return code, symbol


def _call(function: str, *arguments: object) -> Any:
    try:
        status, *results = getattr(hiprtc, function)(*arguments)
    except RuntimeError as error:
        raise RunError(f"hiprtc cannot be loaded ({error}). Set ROCM_PATH to a full ROCm installation.") from None
    if int(status):
        raise RunError(f"{function} failed: {status.name}")
    return results[0] if results else None
