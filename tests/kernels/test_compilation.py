"""The real hiprtc compiles every kernel that a workload loads. It needs no GPU."""

import ctypes
import io
import os
import pickle
import subprocess
import sys

import msgspec
import pytest
from elftools.elf.elffile import ELFFile

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.backends.sim.device import SimDevice
from hipstream_trace.workloads.catalog import WORKLOADS
from hipstream_trace.workloads.parameters import configure
from tests.support import tools

COMPILE = """
import pickle, sys
from hipstream_trace.workloads.backends.hiprtc import compile_kernel
pickle.dump([compile_kernel(kernel, sys.argv[1]) for kernel in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def compiled(kernels, arch):
    """In a process of its own, which is the only way to choose the library."""
    rocm = tools.rocm()
    pytest.importorskip("hip")
    environment = os.environ | {"ROCM_PATH": str(rocm), "LD_LIBRARY_PATH": str(rocm / "lib")}
    output = subprocess.check_output(
        [sys.executable, "-c", COMPILE, arch], input=pickle.dumps(list(kernels)), env=environment
    )
    return [(ELFFile(io.BytesIO(code)), symbol.decode()) for code, symbol in pickle.loads(output)]


def argument_sizes():
    """By kernel, as the workloads pack them."""
    sizes, kernels = {}, {}

    class Listener(SimDevice):
        def load(self, kernel):
            kernels[kernel.expression] = kernel
            return super().load(kernel)

        def prepare(self, launch):
            sizes[kernels[launch.function]] = [ctypes.sizeof(argument) for argument in launch.arguments]
            return super().prepare(launch)

    for name, workload in WORKLOADS.items():
        workload.run(
            Listener(),
            configure(workload.parameters, {"launch": {"streams": "2"}, "graph": {"steps": "1"}}.get(name, {})),
        )
    return sizes


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
def test_every_kernel_compiles_and_takes_the_arguments_that_it_is_given(arch):
    sizes = argument_sizes()
    assert {kernel.file for kernel in sizes} == {file.name for file in (tools.PROJECT / "kernels").glob("*.hip")}
    for packed, (code, symbol) in zip(sizes.values(), compiled(sizes, arch), strict=True):
        (note,) = code.get_section_by_name(".note").iter_notes()
        metadata = msgspec.msgpack.decode(note["n_descdata"])
        (kernel,) = (kernel for kernel in metadata["amdhsa.kernels"] if kernel[".name"] == symbol)
        assert metadata["amdhsa.target"].endswith(arch)
        assert [
            arg[".size"] for arg in kernel.get(".args", ()) if not arg[".value_kind"].startswith("hidden")
        ] == packed


def test_the_compiler_keeps_the_cubes_repeats():
    codes = compiled([Kernel("cube.hip", f"cube<{repeats}>") for repeats in (1, 500, 1000)], "gfx942")
    assert len({code.get_section_by_name(".text").data() for code, _ in codes}) == 3
