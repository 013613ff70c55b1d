"""Records the jobs as four NCCL ranks on one NVIDIA GPU: python -m benchmarks.jobs.record FOLDER [SHAPE...]

A job's folder is named SET-SHAPE-FAULT, and the fault ends in the rank on which it was planted.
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

SHAPES = {name: getattr(shapes, name) for name in ("ddp", "fsdp", "grid", "pipeline", "interleaved")}
# Each set has its depth, its layers' time, its steps, and whether a step ends by reading the loss.
# The rules are tuned on the first two sets only.
SETS = {
    "tuning": (3, 8.0, 4, True),
    "ahead": (3, 12.0, 4, False),
    "held": (4, 6.0, 5, True),
    "unsynced": (4, 10.0, 4, False),
    "brief": (5, 9.0, 3, True),
}
_WARM_UP_STEPS = 2
_PATIENCE_S = 90


def record(folder, step, steps, reads_loss, pause):
    folder.mkdir(parents=True, exist_ok=True)
    gc.collect()
    with profile(
        activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * (shapes.DEVICE == "cuda")],
        schedule=schedule(wait=0, warmup=_WARM_UP_STEPS, active=steps, repeat=1),
    ) as profiler:
        for number in range(-_WARM_UP_STEPS, steps):
            time.sleep(pause(number))
            loss = step()
            if reads_loss:
                loss.item()
            profiler.step()
    profiler.export_chrome_trace(str(folder / f"rank{dist.get_rank()}.json"))


def planted(folder, shape):
    for name, (depth, ms, steps, reads_loss) in SETS.items():
        chance, step = random.Random(f"{name} {shape}"), SHAPES[shape](depth)
        for fault in ("healthy", "host", "compute", "once", "again"):
            late, seconds, when = chance.randrange(shapes.RANKS), chance.uniform(0.1, 0.2), chance.randrange(1, steps)
            mine = late == dist.get_rank()
            shapes.Layer.ms = ms * (chance.uniform(2, 3) ** (mine and fault == "compute"))
            pauses = {"host": range(-_WARM_UP_STEPS, steps), "once": [when]}.get(fault, []) if mine else []
            label = fault if fault in ("healthy", "again") else f"{fault}{late}"
            record(folder / f"{name}-{shape}-{label}", step, steps, reads_loss, lambda at: seconds * (at in pauses))  # noqa: B023


def run_rank(folder, shape, rank):
    # NCCL refuses two ranks on one GPU unless it takes them for two hosts.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    torch.set_num_threads(1)
    gc.disable()
    backend = "nccl" if shapes.DEVICE == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{folder}/.{shape}", rank=rank, world_size=shapes.RANKS)
    dist.all_reduce(shapes.batch())
    planted(folder, shape)
    dist.all_reduce(done := shapes.batch())
    done.sum().item()
    os._exit(0)


def main(folder, *chosen):
    (folder := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", "torch.distributed.fsdp", "torch.distributed.pipelining"])
    for shape in chosen or SHAPES:
        ranks = [context.Process(target=run_rank, args=(folder, shape, rank)) for rank in range(shapes.RANKS)]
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
