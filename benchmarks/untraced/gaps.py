"""Whether the PyTorch profiler stretches short kernels, or the gaps between them, on an NVIDIA GPU.

python -m benchmarks.untraced.gaps FOLDER prints the GPU's time for each kernel of a long row, in nanoseconds.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import median

import torch

KERNELS, HEAD_START_CYCLES = 500, 40_000_000


def each_ns(launch):
    """A long kernel comes first, so that the whole row is queued before it starts."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(5):
        torch.cuda._sleep(HEAD_START_CYCLES)
        start.record()
        launch()
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end) * 1e6 / KERNELS)
    return round(median(times))


def row(kernel):
    for _ in range(KERNELS):
        kernel()


def main(folder):
    kernels = {f"add-{size}": partial(torch.ones(size, device="cuda").add_, 1) for size in (256, 1 << 20, 1 << 23)}
    square = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16)
    kernels["product"] = partial(torch.mm, square, square, out=square.clone())
    launches = {}
    for name, kernel in kernels.items():
        row(kernel)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            row(kernel)
        launches |= {f"{name}-queued": partial(row, kernel), f"{name}-graph": graph.replay}
    rows = [[name, each_ns(launch)] for name, launch in launches.items()]
    for cells, (name, launch) in zip(rows, launches.items(), strict=True):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            cells.append(each_ns(launch))
        profile.export_chrome_trace(str(Path(folder, f"{name}.json")))
    for name, untraced, traced in rows:
        print(f"{name}: {untraced} untraced, {traced} traced")


if __name__ == "__main__":
    main(sys.argv[1])
