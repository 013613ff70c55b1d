"""Records every side nine times, on an NVIDIA GPU: python -m benchmarks.pairs.record FOLDER [SIDE_PATTERN]

Each repeat is a process of its own, so the recordings show the spread between runs. The fixtures hold only the one
with the median wall time.
"""

import gc
import gzip
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from hipstream_trace.workloads.device import WallClock

REPEATS = 9
_DEFAULT_QUEUES = 8
_PROGRAMS = {"cupti": ("streams", "other_streams"), "pytorch": ("torch_programs", "other_torch_programs")}
_KEPT = {"kernel", "gpu_memcpy", "gpu_memset", "cuda_runtime", "cuda_driver", "overhead", "user_annotation"}
_SETTLE_NS = 5_000_000  # the profiler drops GPU records that seem to start before it did


def chosen(tracer, pattern):
    """Each matching side's name, queue count, program and options."""
    modules = (import_module(f"benchmarks.pairs.{module}") for module in _PROGRAMS[tracer])
    for name, (program, options) in (side for module in modules for side in module.SIDES.items()):
        if re.fullmatch(pattern, name):
            own = {key: value for key, value in options.items() if key != "queues"}
            yield name, options.get("queues", _DEFAULT_QUEUES), program, own


def with_cupti(sides, scratch):
    from hipstream_trace.workloads.backends.cupti import TracedDevice

    class Device(TracedDevice):
        def create_stream(self, **flags):
            streams.append(super().create_stream(**flags))
            return streams[-1]

    streams, device = [], Device()
    for name, program, options in sides:
        with device.phase("setup"):
            run = program(device, **options)
        for phase in ("warm-up", name):
            with device.phase(phase):
                run()
                device.synchronize()
        # Streams left alive would change which hardware queues the next side gets.
        while streams:
            device.destroy_stream(streams.pop())
    events = device.collect()
    for setup, measured in zip(events.ranges[::3], events.ranges[2::3], strict=True):
        calls = [call for call in events.calls if _within(call, measured)]
        issued = {call.correlation for call in calls}
        # Only its creation says whether a stream is non-blocking.
        created = [call for call in events.calls if _within(call, setup) and call.name == "cuStreamCreate"]
        operations = [operation for operation in events.operations if operation.correlation in issued]
        replace(events, operations=operations, calls=created + calls, ranges=[]).write(scratch)
        yield measured.name, json.loads(scratch.read_text()) | {"host": None}


def _within(call, phase):
    return phase.start_ns <= call.start_ns <= phase.end_ns


def with_pytorch(sides, scratch):
    import torch
    from torch import profiler

    activities = [profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA]
    for name, program, options in sides:
        run = program(**options)
        torch.cuda.synchronize()
        run()
        with profiler.profile(activities=activities, schedule=profiler.schedule(wait=0, warmup=1, active=1)) as profile:
            run()
            torch.cuda.synchronize()
            profile.step()
            WallClock().work_on_host(_SETTLE_NS)
            run()
            torch.cuda.synchronize()
            WallClock().work_on_host(_SETTLE_NS)
        profile.export_chrome_trace(str(scratch))
        # Floats keep the three decimals, since Kineto's times are relative to a recent base.
        trace = json.loads(scratch.read_text())
        events = [event for event in trace["traceEvents"] if event.get("cat") in _KEPT]
        yield name, {key: trace[key] for key in ("schemaVersion", "deviceProperties")} | {"traceEvents": events}
        del run
        gc.collect()
        torch.cuda.empty_cache()  # or a side that empties the cache would free the earlier sides' memory


def record(folder, pattern, tracer, queues, repeat):
    gc.disable()  # a collection would be a pause that the program does not have
    sides = [(name, *rest) for name, count, *rest in chosen(tracer, pattern) if count == int(queues)]
    with TemporaryDirectory() as scratch:
        for name, trace in (with_cupti if tracer == "cupti" else with_pytorch)(sides, Path(scratch, "trace.json")):
            file = Path(folder, name, f"{repeat}.json.gz")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(gzip.compress(json.dumps(trace, separators=(",", ":")).encode(), mtime=0))


def main(folder, pattern=".*"):
    failed = False
    for repeat in range(1, REPEATS + 1):
        for tracer in _PROGRAMS:
            for queues in sorted({count for _, count, *_ in chosen(tracer, pattern)}):
                print(f"repeat {repeat}, {tracer}, {queues} queues", flush=True)
                job = [folder, pattern, tracer, str(queues), str(repeat)]
                environment = os.environ | {"CUDA_DEVICE_MAX_CONNECTIONS": str(queues)}
                child = subprocess.run([sys.executable, "-m", __spec__.name, "--child", *job], env=environment)
                failed |= bool(child.returncode)
    return int(failed)


if __name__ == "__main__":
    sys.exit(record(*sys.argv[2:]) if sys.argv[1] == "--child" else main(*sys.argv[1:]))
