"""More programs on the Device protocol. The model was not tuned on these."""

from functools import partial

from benchmarks.pairs.streams import KB, MB, buffers, kernel


def ring(device, slots=2, mb=24, us=650, sync=False, pageable=False, free=False, pause_us=0):
    """Frames go up on one stream and through three kernels on another. A slot is reused once its frame is done."""
    upload, compute = (device.create_stream(non_blocking=True) for _ in range(2))
    stages = [kernel(device, "increment", 90, True), kernel(device, "spin", us, True), kernel(device, "increment", 40)]
    frames, [(summary, total)] = buffers(device, 10, mb * MB, pageable), buffers(device, 1, 64 * KB)
    events = [(device.create_event(), device.create_event()) for _ in frames]

    def run():
        for number, ((host, gpu), (arrived, done)) in enumerate(zip(frames, events, strict=True)):
            device.work_on_host(pause_us * 1000)
            scratch = device.allocate(MB) if free else None
            if number >= slots:
                device.wait_event(upload, events[number - slots][1])
            device.copy_async(gpu, host.address, mb * MB, "h2d", upload)
            device.record_event(arrived, upload)
            device.wait_event(compute, arrived)
            for stage in stages:
                stage(compute)
            device.record_event(done, compute)
            if sync:
                device.synchronize_stream(compute)
            if free:
                device.free(scratch)
        device.copy_async(summary.address, total, 64 * KB, "d2h", compute)

    return run


def jobs(device, streams=3, us=300, sync=False, null=False, non_blocking=False, pageable=False):
    """Nine jobs of unequal sizes: two uploads, two to four narrow kernels and a download."""
    lanes = [device.create_stream(non_blocking=non_blocking) for _ in range(streams)]
    work, tick = kernel(device, "spin", us, blocks=24), kernel(device, "increment", 10)
    data = [buffers(device, 2, (2 + number % 4 * 3) * MB, pageable) for number in range(9)]

    def run():
        for number, pair in enumerate(data):
            stream, size = lanes[number % streams], (2 + number % 4 * 3) * MB
            for host, gpu in pair:
                device.copy_async(gpu, host.address, size, "h2d", stream)
            for _ in range(2 + number * 2 % 5 // 2):
                work(stream)
            device.copy_async(pair[0][0].address, pair[0][1], size, "d2h", stream)
            if null:
                tick(None)
            if sync and number % 2:
                device.synchronize()

    return run


def solver(device, us=3, graph=False, pieces=1):
    """Iterations of 80 short kernels, after which the host reads 64 KB of residuals."""
    stream, [(host, gpu)] = device.create_stream(), buffers(device, 1, 64 * KB)
    product, update, size = kernel(device, "spin", us), kernel(device, "increment", 2), 64 * KB // pieces

    def iterate():
        for _ in range(40):
            product(stream)
            update(stream)

    if graph:
        device.begin_capture(stream)
        iterate()
        iterate = partial(device.launch_graph, device.end_capture(stream), stream)

    def run():
        for _ in range(10):
            iterate()
            for at in range(0, 64 * KB, size):
                device.copy_async(host.address + at, gpu + at, size, "d2h", stream)
            device.synchronize_stream(stream)

    return run


SIDES = {
    "ring": (ring, {}),
    "ring-1-slot": (ring, {"slots": 1}),
    "ring-10-slots": (ring, {"slots": 10}),
    "ring-sync": (ring, {"sync": True}),
    "ring-pageable": (ring, {"pageable": True}),
    "ring-free": (ring, {"free": True}),
    "ring-free-sync": (ring, {"free": True, "sync": True}),
    "ring-sync-pauses": (ring, {"sync": True, "pause_us": 600}),
    "ring-pauses": (ring, {"pause_us": 600}),
    "ring-faster": (ring, {"us": 130}),
    "jobs": (jobs, {}),
    "jobs-1-stream": (jobs, {"streams": 1}),
    "jobs-2-streams": (jobs, {"streams": 2}),
    "jobs-1-queue": (jobs, {"queues": 1}),
    "jobs-sync": (jobs, {"sync": True}),
    "jobs-null": (jobs, {"null": True}),
    "jobs-null-non-blocking": (jobs, {"null": True, "non_blocking": True}),
    "jobs-1-stream-pageable": (jobs, {"streams": 1, "pageable": True}),
    "jobs-slower": (jobs, {"us": 600}),
    "solver": (solver, {}),
    "solver-graph": (solver, {"graph": True}),
    "solver-long": (solver, {"us": 24}),
    "solver-long-pieces": (solver, {"us": 24, "pieces": 32}),
    "solver-long-faster-graph": (solver, {"us": 12, "graph": True}),
}
