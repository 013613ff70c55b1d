"""Records each program in each version, on an NVIDIA GPU: python -m benchmarks.twins.record FOLDER SET SECONDS

Each round is a process of its own, as two CI jobs would be. A first process measures each program's step under the
profiler, which sizes the planted regressions. Rounds follow each other until the seconds are used up.
"""

import gzip
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

STEPS = 8
PLANTED_SHARE = 0.12
"""Of a step: a little over twice compare's default limit."""
VERSIONS = ("twin-a", "twin-b", "synchronize", "kernel", "batch", "host", "stalls")
_CYCLES_PER_NS = 1.98  # an H100's clock
_KEPT = {"kernel", "gpu_memcpy", "gpu_memset", "cuda_runtime", "cuda_driver", "overhead", "user_annotation"}


def work_on_host(additions):
    """Python code, which unlike a sleep follows the host's pace."""
    total = 0
    for number in range(int(additions)):
        total += number


def version_of(program, built, version, step_ns, additions_per_ns):
    """The function that runs step number N, and the hooks to remove afterwards."""
    import torch

    model, step, batch_of = built
    planted_ns = PLANTED_SHARE * step_ns
    batch = batch_of(program.batch * 5 // 4 if version == "batch" else program.batch)
    kernel_ns = 20_000 + planted_ns * (version == "kernel")
    # A program that never waits has a loader, which hides behind the GPU until a synchronize exposes it.
    loader_ns = planted_ns * (not program.reads_result)
    leaves = [module for module in model.modules() if not list(module.children())]
    synchronized = leaves if version == "synchronize" and program.reads_result else []
    hooks = [module.register_forward_hook(lambda *_: torch.cuda.synchronize()) for module in synchronized]

    def run(number):
        stall_ns = 4 * planted_ns * (version == "stalls" and number % 4 == 1)
        work_on_host((loader_ns + planted_ns * (version == "host") + stall_ns) * additions_per_ns)
        result = step(batch)
        torch.cuda._sleep(int(kernel_ns * _CYCLES_PER_NS))
        if program.reads_result or version == "synchronize":
            result.item()

    return run, hooks


def profiled(run):
    """The profile of STEPS steps, and the mean step's time."""
    import torch
    from torch import profiler

    for number in range(3):
        run(number)
    activities = [profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.CUDA]
    with profiler.profile(activities=activities, schedule=profiler.schedule(wait=0, warmup=1, active=STEPS)) as profile:
        run(0)
        torch.cuda.synchronize()
        for number in range(STEPS):
            profile.step()
            if not number:
                time.sleep(0.002)  # the profiler drops GPU records that seem to start before it did
                start = time.perf_counter_ns()
            run(number)
        torch.cuda.synchronize()
        step_ns = (time.perf_counter_ns() - start) // STEPS
        time.sleep(0.002)
    return profile, step_ns


def size_the_plants(folder, programs):
    start = time.perf_counter_ns()
    work_on_host(5_000_000)
    sizes = {"additions_per_ns": 5_000_000 / (time.perf_counter_ns() - start)}
    for name, program in programs.items():
        run, _ = version_of(program, program.build(), "twin-a", 0, 0)
        sizes[name] = sorted(profiled(run)[1] for _ in range(3))[1]
    print(sizes, flush=True)
    (folder / "sizes").write_text(json.dumps(sizes))


def record_round(folder, programs, number):
    sizes = json.loads((folder / "sizes").read_text())
    for name, program in programs.items():
        built = program.build()
        for version in random.Random(number).sample(VERSIONS, len(VERSIONS)):
            run, hooks = version_of(program, built, version, sizes[name], sizes["additions_per_ns"])
            (folder / name).mkdir(exist_ok=True)
            profiled(run)[0].export_chrome_trace(str(folder / name / f"{version}-{number}.json"))
            for hook in hooks:
                hook.remove()


def shrink(file):
    """Keeps the GPU's records, the runtime's calls and the steps."""
    trace = json.loads(file.read_text())
    events = [event for event in trace["traceEvents"] if event.get("cat") in _KEPT]
    kept = {key: trace[key] for key in ("schemaVersion", "deviceProperties")} | {"traceEvents": events}
    file.with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(kept, separators=(",", ":")).encode(), mtime=0))
    file.unlink()


def child(folder, programs, number):
    from benchmarks.twins.programs import SETS

    if int(number):
        record_round(Path(folder), SETS[programs], int(number))
    else:
        size_the_plants(Path(folder), SETS[programs])


def main(folder, programs, seconds):
    Path(folder).mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + float(seconds)
    for number in count():
        start = time.monotonic()
        subprocess.run([sys.executable, "-m", __spec__.name, "--child", folder, programs, str(number)], check=True)
        print(f"round {number} took {time.monotonic() - start:.0f} s", flush=True)
        if 2 * time.monotonic() - start > deadline:
            break
    with ProcessPoolExecutor() as pool:
        list(pool.map(shrink, Path(folder).glob("*/*.json")))


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1] == "--child" else main(*sys.argv[1:])
