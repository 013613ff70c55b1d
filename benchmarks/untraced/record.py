"""Times and traces a set of programs on an NVIDIA GPU: python -m benchmarks.untraced.record FOLDER SET [PATTERN]

A profiler that has run once leaves launches slower, and a shared host's pace drifts within seconds. So each program has
a twin process that is never traced, and is timed just before and after each trace. The programs start up together, and
then take turns.
"""

import json
import multiprocessing
import re
import sys
import time
import tomllib
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import torch
from torch import profiler

from benchmarks.untraced import clock
from benchmarks.untraced.programs import PROGRAMS

LISTED = tomllib.loads(Path(__file__).with_name("programs.toml").read_text())
STEPS, WARM_STEPS = 4, 6
MODES = {
    "plain": {},
    "gpu": {},
    "stack": {"with_stack": True},
    "shapes": {"record_shapes": True},
    "all": {"with_stack": True, "record_shapes": True, "profile_memory": True},
}
TRACES = [*(f"{mode}-{repeat}" for repeat in (1, 2) for mode in MODES), "plain-3"]
_WARMING_AT_ONCE = 6
_SETTLE_NS = 5_000_000  # the profiler drops GPU records that seem to start before it did


def _sides(name, faults):
    """The program as it is, and without each of its faults."""
    torch.set_num_threads(1)
    loop = PROGRAMS[name]()
    options = {"eager": {"captured": True}}
    return {side: partial(loop, faults={*faults} - {side}, **options.get(side, {})) for side in (*faults, "before")}


def _warm_up(_):
    yield from range(WARM_STEPS)
    clock.synchronize()


def _timed(ticks):
    yield
    clock.synchronize()
    start = time.perf_counter_ns()
    yield from range(STEPS)
    clock.synchronize()
    end = time.perf_counter_ns()
    # A trace's wall time begins with the first launch, after the first batch was loaded.
    return {"wall_ns": end - ticks.began_ns[-STEPS], "step_ns": (end - start) // STEPS}


def _twin(name, faults, gpu_memory, orders):
    sides = _sides(name, faults)
    with gpu_memory:
        for side, loop in sides.items():
            sides[side] = clock.Paused(loop)
            sides[side].run(_warm_up)
        torch.cuda.empty_cache()
    orders.send("ready")
    for side in iter(orders.recv, None):
        orders.send(sides[side].run(_timed))


def _settle():
    clock.synchronize()
    until = time.perf_counter_ns() + _SETTLE_NS
    while time.perf_counter_ns() < until:
        pass


def _traced(file, before, after):
    """An odd repeat uses the profiler's schedule, with a step of warm-up. An even one starts it cold."""
    mode, repeat = file.stem.split("-")[-2:]
    activities = [profiler.ProfilerActivity.CUDA, *[profiler.ProfilerActivity.CPU] * (mode != "gpu")]
    schedule = profiler.schedule(wait=0, warmup=1, active=STEPS) if int(repeat) % 2 else None
    before()
    yield
    clock.synchronize()
    with profiler.profile(activities=activities, schedule=schedule, **MODES[mode]) as profile:
        for step in range(0 if schedule else 1, STEPS + 1):
            if step == 1:
                _settle()
            with nullcontext() if schedule else profiler.record_function(f"ProfilerStep#{step}"):
                yield
            if step in (0, STEPS):
                _settle()
            if step < STEPS:
                profile.step()
    after()
    profile.export_chrome_trace(str(file))


def _record(name, faults, folder, gpu_memory, turn):
    twin, orders = _start(_twin, name, faults, gpu_memory)
    sides, times = _sides(name, faults), []

    def time_sides(trace, chosen):
        for side in chosen:
            orders.send(side)
            times.append({"side": side, "beside": trace} | orders.recv())

    def traces(side, names, ticks):
        yield from _warm_up(ticks)
        for trace in (f"{side}-{name}" for name in names):
            beside = partial(time_sides, trace)
            yield from _traced(folder / f"{trace}.json", partial(beside, sides), partial(beside, ["before"]))

    try:
        with gpu_memory:
            clock.run(sides["before"], _warm_up)
            torch.cuda.empty_cache()
        turn.send(orders.recv())
        turn.recv()
        folder.mkdir(parents=True, exist_ok=True)
        for side in reversed(sides):
            clock.run(sides[side], partial(traces, side, TRACES if side == "before" else TRACES[:1]))
            (folder / "untraced.json").write_text(json.dumps(times))
    finally:
        with suppress(BrokenPipeError):
            orders.send(None)
        twin.join()


def _start(function, *arguments):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    (child := context.Process(target=function, args=(*arguments, theirs))).start()
    theirs.close()
    return child, ours


def main(folder, which, pattern=".*"):
    chosen = {name: faults for name, faults in LISTED[which].items() if re.fullmatch(pattern, name)}
    gpu_memory = multiprocessing.get_context("spawn").Semaphore(_WARMING_AT_ONCE)
    children = {name: _start(_record, name, faults, Path(folder, name), gpu_memory) for name, faults in chosen.items()}
    began = time.monotonic()
    for _, turn in children.values():
        with suppress(EOFError):
            turn.recv()
    for name, (child, turn) in children.items():
        print(f"{time.monotonic() - began:.0f} s: {name}", flush=True)
        with suppress(BrokenPipeError):
            turn.send("go")
        child.join()
    return int(any(child.exitcode for child, _ in children.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
