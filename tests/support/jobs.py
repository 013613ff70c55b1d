"""Folders of several made-up traces: repeats of a run, and the ranks of a job."""

from hipstream_trace.analysis.store.group import Group
from tests.support import writers
from tests.support.scene import Scene, pipeline


def repeats(folder, ends):
    """Repeats of the pipeline, whose last kernel ends at these times."""
    for number, end in enumerate(ends):
        scene = pipeline()
        scene.kernels[-1].end = scene.origin + round(1000 * end)
        writers.rocpd(scene, folder / str(number))
    Group("repeats", [str(number) for number in range(len(ends))]).write(folder)
    return folder


def loop(steps=4, slower=1.0, hidden=True, **identity):
    """Steps of 1,000 µs: a kernel of 800, an upload of 200 beside it or after it, and a synchronize."""
    scene = Scene(**identity)
    for step in range(steps):
        at = 1000 * step * slower
        scene.range(f"ProfilerStep#{step}", at, at + 100)
        scene.kernel(at + 10, at + 10 + 800 * slower - 50 * (not hidden), 1, call=(at, at + 2))
        upload = at + (20 if hidden else 760)
        scene.copy("h2d", upload, upload + 50 + 150 * hidden, 2, call=(at + 3, at + 5))
        scene.call("hipDeviceSynchronize", at + 6, at + 15 + 800 * slower)
    return scene


def job(folder, ranks, form="kineto", size=4):
    """`ranks` gives each rank's arguments of `loop`. Returns the files."""
    scenes = [loop(pid=100 + rank, rank=rank, world_size=size, **own) for rank, own in enumerate(ranks)]
    return [writers.FORMATS[form](scene, folder) for scene in scenes]
