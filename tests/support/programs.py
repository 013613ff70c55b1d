"""Small made-up programs, in µs, whose ideal time a reader can work out by eye."""

from pytest import approx

from tests.support.scene import Scene, handle

FILLS = {"blocks": 400, "threads": 1024}


def about(us, within=0.01):
    return approx(1000 * us, rel=within)


def causes(trace):
    return [(finding["cause"], finding["confidence"]) for finding in trace.explain()]


def finding(trace, cause):
    (found,) = (found for found in trace.explain() if found["cause"] == cause)
    return found


def predicted(trace, **changes):
    return trace.predict(**changes)["predicted_ns"]


def in_turn(wait=None, count=4, streams=4, up=1000, kernel=2000, down=0, shape=FILLS, size=1_000_000, **identity):
    """Chunks that ran strictly one after the other. Overlapped, the usual four would take 1 + 4 × 2 = 9 ms, not 12.

    `wait(scene, stream, start, end)` adds what held the host until the chunk ended. Without it, the host ran ahead.
    """
    scene, host, gpu = Scene(**identity), 0, 4
    for chunk in range(count):
        stream, gpu = 1 + chunk % streams, max(gpu, host + 4)
        scene.copy("h2d", gpu, gpu + up, stream, call=(host, host + 2), size=size)
        scene.kernel(gpu + up + 1, gpu := gpu + up + 1 + kernel, stream, call=(host + 3, host + 5), **shape)
        if down:
            scene.copy("d2h", gpu + 1, gpu := gpu + 1 + down, stream, call=(host + 6, host + 8), size=size)
        host, gpu = host + 9, gpu + 1
        if wait:
            wait(scene, stream, host, host := gpu + 2)
            host += 1
    return scene


def synchronize(scene, stream, start, end):
    scene.call("hipStreamSynchronize", start, end, stream=handle(stream))


def waiting_in(name):
    return lambda scene, _, start, end: scene.call(name, start, end)


def launches(count=100, every=20, length=5, pause=0, at=50, **kernel):
    """A launch-bound loop, with one pause of the host before launch `at`."""
    scene = Scene()
    for number in range(count):
        time = every * number + pause * (number >= at)
        scene.kernel(time + 6, time + 6 + length, call=(time, time + 4), **kernel)
    return scene


def two_kernels(second_call=(6, 7), gap=2, **more):
    """490 µs on stream 1, and then 498 on stream 2, though that was launched at once."""
    scene = Scene()
    scene.kernel(10, 500, 1, call=(0, 1), **{key: value for key, value in more.items() if key != "queue"})
    scene.kernel(500 + gap, 998 + gap, 2, call=second_call, **more)
    scene.call("hipDeviceSynchronize", second_call[1] + 1, 1003 + gap)  # a final one is no fault
    return scene


def on_nvidia(scene):
    """The scene must be saved in a format that NVIDIA's tracers write."""
    for call in scene.calls:
        call.name = call.name.replace("hip", "cuda")
    return scene
