"""Launch cost: the wall time of a round of one-thread kernels, over more and more streams."""

from collections.abc import Callable
from ctypes import c_ulonglong
from dataclasses import dataclass

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Handle, Launch
from hipstream_trace.workloads.outcome import Issued, Outcome, Timing
from hipstream_trace.workloads.parameters import parameter


@dataclass(frozen=True)
class Parameters:
    streams: tuple[int, ...] = parameter(tuple(2**power for power in range(1, 11)), "stream counts to measure")
    dispatches: int = parameter(10, "kernels per stream in the measured round")
    warmup_rounds: int = parameter(10, "rounds before the measured one", least=0)
    warmup_dispatches: int = parameter(10, "kernels per stream in a warm-up round")
    kernel_us: int = parameter(100, "kernel duration; 0 measures the empty kernel", least=0)


def issued(p: Parameters) -> Issued:
    return Issued(sum(p.streams) * (p.warmup_rounds * p.warmup_dispatches + p.dispatches), 0)


def run(device: Device, p: Parameters) -> Outcome:
    def one_round(launcher: Callable[[Handle], None], streams: list[Handle], dispatches: int) -> None:
        for _ in range(dispatches):
            for stream in streams:
                launcher(stream)
        for stream in streams:
            device.synchronize_stream(stream)

    with device.phase("setup"):
        ticks = c_ulonglong(device.info.clock_khz * p.kernel_us // 1000)
        spin = device.load(Kernel("spin.hip", "spin"))
        warming = device.prepare(Launch(spin, (1, 1), (1, 1), [ticks], model_fixed_ns=2_000 + p.kernel_us * 1000))
        measured = warming
        if p.kernel_us == 0:
            measured = device.prepare(Launch(device.load(Kernel("spin.hip", "empty")), (1, 1), (1, 1)))

    timings = []
    for count in p.streams:
        streams = [device.create_stream() for _ in range(count)]
        with device.phase("warm-up"):
            for _ in range(p.warmup_rounds):
                one_round(warming, streams, p.warmup_dispatches)
            device.synchronize()
        name = f"{count} streams"
        with device.phase(name):
            began = device.now_ns()
            one_round(measured, streams, p.dispatches)
            timings.append(Timing(name, device.now_ns() - began, name))
        for stream in streams:
            device.destroy_stream(stream)
    return Outcome("nothing to check", timings)
