"""`analyze` and `predict` on made-up jobs of many ranks, as ratios within this one run.

python -m benchmarks.jobs.scale FOLDER    It writes the jobs there first, which takes 3 GB.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.speed import COMMAND, measure

JOBS = {"102": (102, 5000), "1,024": (1024, 5000), "16,384 small": (16_384, 40)}
"""The ranks of each, and the operations of a rank."""
_STEPS = 10
_PREDICT = ("--speedup", "layer=2")


def write(folder, size, operations):
    """Three ranks are modelled: a late one, and two whose files stand for all the others."""
    from tests.support import cluster, writers  # only here, since a child's peak memory starts from its parent's

    def shape(rank):
        for bucket in range(buckets := max(operations // _STEPS // 25, 2)):
            for _ in range(max(operations // _STEPS // buckets - 1, 1) - (bucket == 0 and operations > 100)):
                rank.compute(100)
            done = yield from rank.collective("allreduce")
        rank.needs(done)

    ranks = cluster.simulate(shape, cluster.Fault(0, slowdown=1.3), size=3, steps=_STEPS)
    files = [writers.kineto(rank.scene, folder) for rank in ranks]
    texts = [file.read_text() for file in files]
    for file in files:
        file.unlink()
    for rank in range(size):
        model = rank and 1 + rank % 2
        text = texts[model].replace(f'"rank": {model}, "world_size": 3', f'"rank": {rank}, "world_size": {size}')
        text = text.replace('"Group size": 3', f'"Group size": {size}').replace(
            f'"pid": {100 + model}', f'"pid": {100 + rank}'
        )
        (folder / f"rank{rank}.json").write_text(text)


def main(folder):
    seconds = {}
    for name, (size, operations) in JOBS.items():
        if not (job := Path(folder, str(size))).exists():
            subprocess.run([sys.executable, "-m", __spec__.name, job, str(size), str(operations)], check=True)
        for work, *more in [("analyze",), *[("predict", *_PREDICT)] * (operations > 100)]:
            seconds[work, name], memory = measure([*COMMAND, work, str(job), *more, "--json"])
            print(f"{work}, {name} ranks: {seconds[work, name]:.1f} s, {memory:,.0f} MiB", flush=True)
    print(f"predict / analyze on 1,024 ranks: {seconds['predict', '1,024'] / seconds['analyze', '1,024']:.1f}")
    print(f"predict on 1,024 / on 102 ranks: {seconds['predict', '1,024'] / seconds['predict', '102']:.1f}")


if __name__ == "__main__":
    if sys.argv[2:]:
        write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    else:
        main(sys.argv[1])
