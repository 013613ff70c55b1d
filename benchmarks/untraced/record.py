"""Times and traces a set of programs on an NVIDIA GPU: python -m benchmarks.untraced.record FOLDER SET [PATTERN]

Each program has a process, because a profiler that has run once leaves launches slower. All start up together, and then
take turns: first every untraced run, and then the traces.
"""

import json
import multiprocessing
import re
import sys
import time
import tomllib
import traceback
from contextlib import nullcontext, suppress
from pathlib import Path

LISTED = tomllib.loads(Path(__file__).with_name("programs.toml").read_text())
STEPS, ROUNDS, WINDOWS, WARM_STEPS = 4, 3, 5, 6
MODES = {
    "plain": {},
    "stack": {"with_stack": True},
    "shapes": {"record_shapes": True},
    "gpu": {},
    "all": {"with_stack": True, "record_shapes": True, "profile_memory": True},
}
_SETTLE_NS = 5_000_000  # the profiler drops GPU records that seem to start before it did


class Stop(BaseException):
    """Ends a loop, also from inside a training framework."""


class Clock:
    """Drives a script, which is a generator that yields once for each step of the loop."""

    def __init__(self, script):
        self.began_ns, self._script = [], script(self)
        next(self._script)

    def begin(self):
        self.began_ns.append(time.perf_counter_ns())

    def end(self):
        if next(self._script, Stop) is Stop:
            raise Stop


def _synchronize():
    import torch

    if torch.cuda.is_available():
        torch.cuda.synchronize()


def _settle():
    _synchronize()
    until = time.perf_counter_ns() + _SETTLE_NS
    while time.perf_counter_ns() < until:
        pass


def _warm_up(_):
    yield from range(WARM_STEPS)


def _timing(times):
    def script(clock):
        yield from range(WARM_STEPS)
        for _ in range(WINDOWS):
            _synchronize()
            start = time.perf_counter_ns()
            yield from range(STEPS)
            _synchronize()
            end = time.perf_counter_ns()
            # A trace's wall time begins with the first launch, after the first batch was loaded.
            times["wall_ns"].append(end - clock.began_ns[-STEPS])
            times["step_ns"].append((end - start) // STEPS)

    return script


def _tracing(files):
    """An odd repeat uses the profiler's schedule with a step of warm-up. An even one starts it cold."""
    from torch import profiler

    def script(_):
        for file in files:
            yield from range(WARM_STEPS)
            mode, repeat = file.stem.split("-")[-2:]
            activities = [profiler.ProfilerActivity.CUDA, *[profiler.ProfilerActivity.CPU] * (mode != "gpu")]
            schedule = profiler.schedule(wait=0, warmup=1, active=STEPS) if int(repeat) % 2 else None
            _synchronize()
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
            profile.export_chrome_trace(str(file))

    return script


def _record(name, faults, folder, turn):
    import torch

    from benchmarks.untraced.programs import PROGRAMS

    torch.set_num_threads(1)
    loop = PROGRAMS[name]()

    def run(fixed, script):
        with suppress(Stop):
            loop(Clock(script), {*faults} - {fixed}, **({"captured": True} if fixed == "eager" else {}))

    run("before", _warm_up)
    torch.cuda.empty_cache()
    turn.send("ready")
    turn.recv()
    times = {side: {"wall_ns": [], "step_ns": []} for side in ("before", *faults)}
    for side in [*times] * ROUNDS:
        try:
            run(side, _timing(times[side]))
        except RuntimeError:
            traceback.print_exc(-2)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "untraced.json").write_text(json.dumps(times))
    repeats = [*(f"{mode}-1" for mode in MODES), "plain-2", "gpu-2", "plain-3"]
    run("before", _tracing([folder / f"before-{repeat}.json" for repeat in repeats]))
    for side in faults:
        run(side, _tracing([folder / f"{side}-plain-1.json"]))


def main(folder, which, pattern=".*"):
    context, children = multiprocessing.get_context("spawn"), {}
    for name, faults in LISTED[which].items():
        if re.fullmatch(pattern, name):
            ours, theirs = context.Pipe()
            children[name] = context.Process(target=_record, args=(name, faults, Path(folder, name), theirs)), ours
            children[name][0].start()
            theirs.close()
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
