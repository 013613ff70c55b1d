"""Records the jobs as four NCCL ranks on one NVIDIA GPU.

python -m benchmarks.jobs.record FOLDER tuning|held-out [SHAPE...]

A job's folder is named SET-SHAPE-FAULT. A fault that was planted on one rank ends in its number.
"""

import gc
import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile, schedule

from benchmarks.jobs import shapes

SHAPES = {name: getattr(shapes, name) for name in ("ddp", "fsdp", "grid", "experts", "pipeline", "interleaved")}
# Each set has its depth, its layers' time, whether they spin, its steps, and whether a step ends by reading the loss.
TUNING = {
    "tuning": (3, 8.0, True, 4, True),
    "ahead": (3, 12.0, True, 4, False),
    "products": (3, 10.0, False, 4, True),
    "backlog": (3, 8.0, False, 4, False),
}
HELD_OUT = {
    "held": (4, 6.0, True, 5, True),
    "unsynced": (4, 10.0, True, 4, False),
    "brief": (5, 9.0, False, 3, True),
    "heavy": (2, 16.0, False, 5, True),
    "deep": (6, 6.0, False, 3, False),
}
FAULTS = ("healthy", "host", "compute", "once", "rotating", "most", "slower", "again")
_WARM_UP_STEPS = 2
_PATIENCE_S = 150


def record(folder, step, steps, reads_loss, pauses):
    folder.mkdir(parents=True, exist_ok=True)
    gc.collect()
    with profile(
        activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * (shapes.DEVICE == "cuda")],
        schedule=schedule(wait=0, warmup=_WARM_UP_STEPS, active=steps, repeat=1),
    ) as profiler:
        for number in range(-_WARM_UP_STEPS, steps):
            time.sleep(pauses[number])
            loss = step()
            if reads_loss:
                loss.item()
            profiler.step()
    profiler.export_chrome_trace(str(folder / f"rank{dist.get_rank()}.json"))


def pausing(fault, late, when, step):
    """The ranks whose hosts pause before that step."""
    if fault == "most":
        return {*range(shapes.RANKS)} - {late} if step > 0 else set()
    if fault == "rotating":
        return {(late + step) % shapes.RANKS} if step > 0 else set()
    return {late} if fault == "host" or (fault == "once" and step == when) else set()


def planted(folder, shape, sets):
    rank = dist.get_rank()
    for name, (depth, ms, shapes.Layer.spins, steps, reads_loss) in sets.items():
        chance, step = random.Random(f"{name} {shape}"), SHAPES[shape](depth)
        for fault in FAULTS:
            late, seconds, when = chance.randrange(shapes.RANKS), chance.uniform(0.1, 0.2), chance.randrange(1, steps)
            factor = chance.uniform(2, 3) ** (late == rank and fault == "compute")
            shapes.Layer.ms = ms * (2 if fault == "slower" else factor)
            pauses = {at: seconds * (rank in pausing(fault, late, when, at)) for at in range(-_WARM_UP_STEPS, steps)}
            label = f"{fault}{late}" if fault in ("host", "compute", "once") else fault
            record(folder / f"{name}-{shape}-{label}", step, steps, reads_loss, pauses)


def run_rank(folder, shape, sets, rank):
    # NCCL refuses two ranks on one GPU unless it takes them for two hosts.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    torch.set_num_threads(1)
    gc.disable()
    backend = "nccl" if shapes.DEVICE == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{folder}/.{shape}", rank=rank, world_size=shapes.RANKS)
    dist.all_reduce(shapes.batch())
    planted(folder, shape, sets)
    dist.all_reduce(done := shapes.batch())
    done.sum().item()
    time.sleep(1)  # a rank that leaves at once can break the last all-reduce of another
    os._exit(0)


def main(folder, which, *chosen):
    sets = {"tuning": TUNING, "held-out": HELD_OUT}[which]
    (folder := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "torch.distributed.fsdp", "torch.distributed.pipelining"])
    for shape in chosen or SHAPES:
        ranks = [context.Process(target=run_rank, args=(folder, shape, sets, rank)) for rank in range(shapes.RANKS)]
        began = time.monotonic()
        for rank in ranks:
            rank.start()
        while time.monotonic() < began + _PATIENCE_S and {rank.exitcode for rank in ranks} in ({None}, {None, 0}):
            time.sleep(0.1)
        print(shape, [rank.exitcode for rank in ranks], f"{time.monotonic() - began:.0f} s", flush=True)
        for rank in ranks:
            rank.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
