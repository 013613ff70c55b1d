"""Records on NVIDIA, with shapes: python -m benchmarks.breakdown.record FOLDER operators|tuning|held-out|pairs

Beside each trace, NAME.flops.json has what PyTorch's own FLOP counter says of the same work.
"""

import json
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.breakdown import models
from benchmarks.breakdown.operators import OPERATORS

ACTIVITIES = [ProfilerActivity.CPU, ProfilerActivity.CUDA]


def counted(run):
    try:
        with FlopCounterMode(display=False) as counter:
            run()
    except Exception as error:  # the counter refuses some operators
        return {"error": repr(error)}
    return {str(name): count for name, count in counter.get_flop_counts().get("Global", {}).items()}


def record_operators(folder):
    runs = {}
    for name, build in OPERATORS.items():
        try:
            run = build()
            run()
            runs[name] = run
        except Exception:
            traceback.print_exc(limit=-1)
    with profile(activities=ACTIVITIES, record_shapes=True) as profiler:
        for name, run in runs.items():
            with record_function(name):
                run()
                torch.cuda.synchronize()
    profiler.export_chrome_trace(str(folder / "operators.json"))
    (folder / "operators.flops.json").write_text(json.dumps({name: counted(run) for name, run in runs.items()}))


def record_steps(path, build, steps):
    step = build()
    for _ in range(3):
        step()
    torch.cuda.synchronize()
    plan = schedule(wait=0, warmup=1, active=steps, repeat=1)
    with profile(activities=ACTIVITIES, record_shapes=True, schedule=plan) as profiler:
        for _ in range(steps + 1):
            step()
            torch.cuda.synchronize()
            profiler.step()
    profiler.export_chrome_trace(f"{path}.json")
    start = time.perf_counter_ns()
    for _ in range(10):
        step()
        torch.cuda.synchronize()
    untraced = {"untraced_step_ns": (time.perf_counter_ns() - start) // 10}
    Path(f"{path}.flops.json").write_text(json.dumps(untraced | ({} if "compiled" in path.name else counted(step))))


if __name__ == "__main__":
    folder, part = Path(sys.argv[1]) / sys.argv[2], sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    if part == "operators":
        record_operators(folder)
        sys.exit()
    pairs = {
        f"{name}-{side}": partial(build, side == "fixed")
        for name, build in models.PAIRS.items()
        for side in ("slow", "fixed")
    }
    for name, build in {"tuning": models.TUNING, "held-out": models.HELD_OUT, "pairs": pairs}[part].items():
        try:
            record_steps(folder / name, build, 4 if part == "pairs" else 2)
            print("recorded", name, flush=True)
        except Exception:
            traceback.print_exc(limit=-2)
