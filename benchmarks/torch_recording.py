"""Runs `pitfalls` under the PyTorch profiler, on NVIDIA: python -m benchmarks.torch_recording SETTINGS_BY_FILE_AS_JSON

That profiler records the CUDA runtime's calls and not the driver's, so the calls that matter go through the runtime.
"""

import json
import sys

import numpy as np
import torch
from cuda.bindings import runtime

from hipstream_trace.workloads import pitfalls
from hipstream_trace.workloads.backends.cuda import CudaDevice
from hipstream_trace.workloads.device import HostBuffer
from hipstream_trace.workloads.parameters import configure

KINDS = {"h2d": runtime.cudaMemcpyKind.cudaMemcpyHostToDevice, "d2h": runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost}


def call(function, *arguments):
    status, *results = getattr(runtime, function)(*arguments)
    assert not status, (function, status)
    return int(results[0]) if results else None


class RuntimeDevice(CudaDevice):
    def phase(self, name):
        return torch.profiler.record_function(name)

    def create_stream(self, *, non_blocking=False):
        return call("cudaStreamCreateWithFlags", int(non_blocking))

    def synchronize_stream(self, stream):
        call("cudaStreamSynchronize", stream)

    def synchronize(self):
        call("cudaDeviceSynchronize")

    def allocate(self, size):
        return call("cudaMalloc", size)

    def free(self, address):
        call("cudaFree", address)

    def allocate_pinned(self, count, dtype):
        return HostBuffer.at(call("cudaMallocHost", count * np.dtype(dtype).itemsize), count, dtype)

    def free_pinned(self, buffer):
        call("cudaFreeHost", buffer.address)

    def copy_async(self, target, source, size, direction, stream):
        call("cudaMemcpyAsync", target, source, size, KINDS[direction], stream)

    def record_event(self, event, stream):
        call("cudaEventRecord", int(event), stream)

    def wait_event(self, stream, event):
        call("cudaStreamWaitEvent", stream, int(event), 0)


if __name__ == "__main__":
    torch.cuda.init()
    device = RuntimeDevice()
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    for file, settings in json.loads(sys.argv[1]).items():
        with torch.profiler.profile(activities=activities) as profile:
            pitfalls.run(device, configure(pitfalls.Parameters, settings))
        profile.export_chrome_trace(file)
