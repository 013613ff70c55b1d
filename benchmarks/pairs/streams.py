"""Programs on the Device protocol. Each sets itself up, and returns the function whose work is measured."""

from ctypes import c_size_t, c_ulonglong, c_void_p
from functools import partial

import numpy as np

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import HostBuffer, Launch

KB, MB = 1 << 10, 1 << 20
_THREADS = 256
_BLOCKS_PER_CU = 8  # 2,048 threads: all that a CU of an H100 holds


def kernel(device, name, us, full=False, blocks=16):
    """A launcher of `spin` or `increment`. Two names let a change speed up only one."""
    ticks = c_ulonglong(int(device.info.clock_khz * us / 1000))
    arguments = (ticks,) if name == "spin" else (c_void_p(device.allocate(16 * KB)), c_size_t(4 * KB), ticks)
    blocks = device.info.cu_count * _BLOCKS_PER_CU if full else blocks
    return device.prepare(Launch(device.load(Kernel("spin.hip", name)), (blocks, 1), (_THREADS, 1), arguments))


def buffers(device, count, size, pageable=False):
    """Pairs of a host buffer and a GPU address."""
    hosts = [(HostBuffer.pageable if pageable else device.allocate_pinned)(size, np.uint8) for _ in range(count)]
    for host in hosts:
        host.values[:] = 1  # or the first copy would pay for the page faults
    return [(host, device.allocate(size)) for host in hosts]


def chunks(
    device,
    streams=4,
    mb=8,
    us=400,
    full=True,
    sync=False,
    pageable=False,
    blocking=False,
    free=False,
    null=False,
    non_blocking=False,
    chained=False,
    pause_us=0,
):
    """Twelve chunks dealt over streams: upload, two kernels, download."""
    lanes = [device.create_stream(non_blocking=non_blocking) for _ in range(streams)]
    main, tail = kernel(device, "spin", us, full), kernel(device, "increment", us / 4, full)
    counter = kernel(device, "increment", 5)
    size = mb * MB
    data = buffers(device, 12, size, pageable)
    done = [device.create_event() for _ in data]

    def run():
        for number, (host, gpu) in enumerate(data):
            stream = lanes[number % streams]
            if pause_us and number % 3 == 2:
                device.work_on_host(pause_us * 1000)
            if chained and number:
                device.wait_event(stream, done[number - 1])
            scratch = device.allocate(64 * KB) if free else None
            if blocking:
                device.copy(gpu, host.address, size, "h2d")
            else:
                device.copy_async(gpu, host.address, size, "h2d", stream)
            main(stream)
            tail(stream)
            if blocking:
                device.copy(host.address, gpu, size, "d2h")
            else:
                device.copy_async(host.address, gpu, size, "d2h", stream)
            if chained:
                device.record_event(done[number], stream)
            if null and number % 2:
                counter(None)
            if sync:
                device.synchronize_stream(stream)
            if free:
                device.free(scratch)

    return run


def branches(device, us=250, full=False, chained=False):
    """Six independent chains of kernels, of unequal lengths, issued chain by chain."""
    lanes = [(device.create_stream(), device.create_event()) for _ in range(6)]
    long, short = kernel(device, "spin", us, full), kernel(device, "increment", us / 2, full)

    def run():
        for number, (stream, done) in enumerate(lanes):
            if chained and number % 3:
                device.wait_event(stream, lanes[number - 1][1])
            for _ in range(10 + number):
                long(stream)
                short(stream)
            if chained:
                device.record_event(done, stream)

    return run


def uneven(device, pause_us=0):
    """Narrow kernels, each as long as its input makes it, dealt over four streams. The host pauses before each."""
    lanes = [device.create_stream() for _ in range(4)]
    lengths = np.random.default_rng(1).permutation(np.linspace(1400, 2200, 24))
    kernels = [kernel(device, "spin", us, blocks=32) for us in lengths]

    def run():
        for number, launch in enumerate(kernels):
            device.work_on_host(pause_us * 1000)
            launch(lanes[number % len(lanes)])

    return run


def scatter(device, pieces=40):
    """Each round uploads 160 KB of records, piece by piece or at once, and runs a kernel on them."""
    stream, work = device.create_stream(), kernel(device, "spin", 250)
    [(host, gpu)] = buffers(device, 1, 160 * KB)
    size = 160 * KB // pieces

    def run():
        for _ in range(20):
            for at in range(0, 160 * KB, size):
                device.copy_async(gpu + at, host.address + at, size, "h2d", stream)
            work(stream)

    return run


def roles(device, mb=16, us=500, sync=False, pageable=False, free=False, lockstep=False, pause_us=0):
    """A stream each for uploads, kernels and downloads, joined by events that the data needs."""
    upload, compute, download = (device.create_stream(non_blocking=True) for _ in range(3))
    main, tail = kernel(device, "spin", us, True), kernel(device, "increment", 60, True)
    size = mb * MB
    inputs, outputs = buffers(device, 14, size, pageable), buffers(device, 14, size // 2, pageable)
    events = [[device.create_event() for _ in range(3)] for _ in inputs]

    def run():
        for number, ((source, gpu), (target, result)) in enumerate(zip(inputs, outputs, strict=True)):
            arrived, computed, left = events[number]
            if pause_us and number % 4 == 3:
                device.work_on_host(pause_us * 1000)
            if lockstep and number:  # needless: every chunk has buffers of its own
                device.wait_event(upload, events[number - 1][2])
            scratch = device.allocate(64 * KB) if free else None
            device.copy_async(gpu, source.address, size, "h2d", upload)
            device.record_event(arrived, upload)
            device.wait_event(compute, arrived)
            main(compute)
            tail(compute)
            device.record_event(computed, compute)
            device.wait_event(download, computed)
            device.copy_async(target.address, result, size // 2, "d2h", download)
            device.record_event(left, download)
            if sync:
                device.synchronize_event(left)
            if free:
                device.free(scratch)

    return run


def stencil(device, us=1.5, graph=False):
    """Bursts of short kernels, with a synchronize after each."""
    stream = device.create_stream()
    sweep, edges = kernel(device, "spin", us), kernel(device, "increment", 1)

    def burst():
        for _ in range(25):
            sweep(stream)
            edges(stream)

    if graph:
        device.begin_capture(stream)
        burst()
        burst = partial(device.launch_graph, device.end_capture(stream), stream)

    def run():
        for _ in range(20):
            burst()
            device.synchronize_stream(stream)

    return run


def waves(device, streams=4, sync=False, blocks=16, pageable=False):
    """Three waves of four chunks, issued breadth first: all uploads, then all kernels, then all downloads."""
    lanes = [device.create_stream() for _ in range(streams)]
    work, size = kernel(device, "spin", 700, blocks=blocks), 12 * MB
    data = buffers(device, 4, size, pageable)

    def run():
        for _ in range(3):
            for phase in ("h2d", "kernel", "d2h"):
                for number, (host, gpu) in enumerate(data):
                    stream = lanes[number % streams]
                    if phase == "kernel":
                        work(stream)
                    else:
                        device.copy_async(
                            *((gpu, host.address) if phase == "h2d" else (host.address, gpu)), size, phase, stream
                        )
                if sync:
                    device.synchronize()

    return run


def fan(device, streams=1, blocks=16, us=120):
    """Independent kernels, dealt over streams one by one, in four rounds with a synchronize after each."""
    lanes, work = [device.create_stream() for _ in range(streams)], kernel(device, "spin", us, blocks=blocks)

    def run():
        for _ in range(4):
            for number in range(32):
                work(lanes[number % streams])
            device.synchronize()

    return run


# `queues` is not the program's: the recorder puts it in the environment.
SIDES = {
    "chunks": (chunks, {}),
    "chunks-sync": (chunks, {"sync": True}),
    "chunks-pageable": (chunks, {"pageable": True}),
    "chunks-blocking": (chunks, {"blocking": True, "streams": 1}),
    "chunks-free": (chunks, {"free": True}),
    "chunks-null": (chunks, {"null": True}),
    "chunks-null-non-blocking": (chunks, {"null": True, "non_blocking": True}),
    "chunks-chained": (chunks, {"chained": True}),
    "chunks-pauses": (chunks, {"pause_us": 3000}),
    "chunks-1-stream": (chunks, {"streams": 1}),
    "chunks-1-stream-sync": (chunks, {"streams": 1, "sync": True}),
    "chunks-link-full": (chunks, {"mb": 32, "us": 80}),
    "chunks-link-full-8-streams": (chunks, {"mb": 32, "us": 80, "streams": 8}),
    "chunks-narrow-2-streams": (chunks, {"us": 1500, "full": False, "streams": 2}),
    "chunks-narrow-4-streams": (chunks, {"us": 1500, "full": False}),
    "branches": (branches, {}),
    "branches-1-queue": (branches, {"queues": 1}),
    "branches-2-queues": (branches, {"queues": 2}),
    "branches-full": (branches, {"full": True}),
    "branches-full-chained": (branches, {"full": True, "chained": True}),
    "uneven": (uneven, {}),
    "uneven-pauses": (uneven, {"pause_us": 1400}),
    "scatter-pieces": (scatter, {}),
    "scatter-batched": (scatter, {"pieces": 1}),
    "roles": (roles, {}),
    "roles-sync": (roles, {"sync": True}),
    "roles-pageable": (roles, {"pageable": True}),
    "roles-pageable-sync": (roles, {"pageable": True, "sync": True}),
    "roles-free": (roles, {"free": True}),
    "roles-free-pauses": (roles, {"free": True, "pause_us": 4000}),
    "roles-pauses": (roles, {"pause_us": 4000}),
    "roles-lockstep": (roles, {"lockstep": True}),
    "roles-faster": (roles, {"us": 250}),
    "roles-link-full": (roles, {"mb": 32, "us": 200}),
    "roles-link-full-faster": (roles, {"mb": 32, "us": 100}),
    "chunks-1-queue": (chunks, {"queues": 1}),
    "chunks-2-queues": (chunks, {"queues": 2}),
    "chunks-narrow-1-queue": (chunks, {"us": 1500, "full": False, "queues": 1}),
    "chunks-narrow-1-stream": (chunks, {"us": 1500, "full": False, "streams": 1}),
    "chunks-narrow-12-streams": (chunks, {"us": 1500, "full": False, "streams": 12}),
    "chunks-link-full-1-stream": (chunks, {"mb": 32, "us": 80, "streams": 1}),
    "waves": (waves, {}),
    "waves-sync": (waves, {"sync": True}),
    "waves-1-stream": (waves, {"streams": 1}),
    "waves-pageable": (waves, {"pageable": True}),
    "waves-wide": (waves, {"blocks": 132}),
    "waves-wide-1-stream": (waves, {"blocks": 132, "streams": 1}),
    "fan-1-stream": (fan, {}),
    "fan-4-streams": (fan, {"streams": 4}),
    "fan-16-streams": (fan, {"streams": 16}),
    "fan-half-1-stream": (fan, {"blocks": 528}),
    "fan-half-4-streams": (fan, {"blocks": 528, "streams": 4}),
    "fan-wide-1-stream": (fan, {"blocks": 264}),
    "fan-wide-4-streams": (fan, {"blocks": 264, "streams": 4}),
    "stencil": (stencil, {}),
    "stencil-graph": (stencil, {"graph": True}),
    "stencil-long": (stencil, {"us": 40}),
    "stencil-long-graph": (stencil, {"us": 40, "graph": True}),
}
