"""How each command's time grows when a made-up trace gets ten times as much of one thing. n log n gives about 13.

python -m benchmarks.scaling [AXIS...]    The times leave out starting Python and importing.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hipstream_trace
from benchmarks.common import print_table
from hipstream_trace.analysis.graph import compiled
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.traces.search import open_trace_set
from tests.support import cluster, other_writers, writers
from tests.support.scene import Scene, handle

OPERATIONS = 10_000
USUAL = dict.fromkeys(("operations", "events"), OPERATIONS) | dict.fromkeys(("calls", "frames"), 3 * OPERATIONS)
USUAL |= dict.fromkeys(("streams", "threads", "steps"), OPERATIONS // 10)
WORK = {
    "analyze": lambda path: summarise(open_trace_set([path])),
    "auto": lambda path: hipstream_trace.load(path).select(steps="auto").metrics(),
    "explain": lambda path: hipstream_trace.load(path).explain(),
    "predict": lambda path: hipstream_trace.load(path).predict(without="host_sync"),
    "query": lambda path: hipstream_trace.load(path).sql("SELECT name, count(*) FROM kernels GROUP BY name"),
}


def program(axis, count):
    """Where the axis needs an operation for each of its items, the operations grow with it."""
    size = {"streams": 4, "threads": 1, "steps": 4} | {axis: count}
    operations = OPERATIONS if axis in ("calls", "frames") else OPERATIONS * count // USUAL[axis]
    scene, each = Scene(), operations // size["steps"]
    for number in range(operations):
        at, stream, thread = 100 * number, 1 + number % size["streams"], 7 + number % size["threads"]
        if number % each == 0:
            scene.range(f"ProfilerStep#{number // each}", at, at + 100 * each - 1)
        if axis == "events":
            scene.call("hipEventRecord", at + 1, at + 2, event=hex(number + 1), stream=handle(1 + (number - 1) % 4))
            scene.call("hipStreamWaitEvent", at + 3, at + 4, event=hex(number + 1), stream=handle(stream))
        launch = scene.call("hipLaunchKernel", at + 5, at + 8, thread=thread, stream=handle(stream))
        scene.kernel(at + 12, at + 60, stream, correlation=launch, name=f"kernel {number % 10}", queue=1 + stream % 4)
        scene.call("hipStreamSynchronize", at + 9, at + 62, thread=thread, stream=handle(stream))
        for extra in range(count // operations if axis in ("calls", "frames") else 0):
            if axis == "calls":
                scene.call("hipGetDevice", at + 63 + extra, at + 63.5 + extra)
            else:
                scene.frame(f"train.py({extra}): layer", at + extra / 10, at + 99 - extra / 10)
    return scene


def written(axis, write, count, folder):
    return write(program(axis, count), folder)


def job(shape, count, folder):
    return cluster.save(cluster.simulate(shape, cluster.Fault(1, pause=3000), size=count, steps=2), folder)


def collectives(count, folder):
    return cluster.save(cluster.simulate(cluster.sharded, cluster.Fault(1, pause=3000), steps=count), folder)


def axes():
    found = {
        axis: (count, partial(written, axis, writers.kineto if axis in ("frames", "events") else writers.rocpd))
        for axis, count in USUAL.items()
    }
    found |= {
        write.__name__: (OPERATIONS, partial(written, "operations", write))
        for write in (other_writers.rpd, other_writers.nsight)
    }
    found |= {"ranks": (4, partial(job, cluster.grid)), "stages": (4, partial(job, cluster.pipeline))}
    return found | {"collectives": (20, collectives)}


def seconds(work, path):
    began = time.perf_counter()
    work(path)
    return time.perf_counter() - began


def rows(scratch):
    for axis, (count, make) in axes().items():
        if axis in sys.argv[1:] or not sys.argv[1:]:
            paths = [make(size, scratch / f"{axis}-{size}") for size in (count, 10 * count)]
            times = [[min(seconds(work, path) for _ in range(2)) for path in paths] for work in WORK.values()]
            yield (f"{axis}, from {count:,}", *(f"{large / small:.1f} ({large:.2f} s)" for small, large in times))


if __name__ == "__main__":
    compiled.COMPILED_FROM = 0  # or only the larger trace would have numba
    with TemporaryDirectory() as folder:
        print_table(("Ten times the", *WORK), rows(Path(folder)))
