"""A small model of a job, in microseconds, that shares no code with the product. It knows who really waited.

Each rank has a host, a compute stream and a stream for each group. Its program is a generator, which yields whenever
it needs to know when the other ranks arrive.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import prod

from tests.support import writers
from tests.support.scene import ORIGIN, Scene

LAUNCH_US, BYTES = 5, 4_000_000
_RCCL = {"allreduce": "ncclAllReduce", "_allgather_base": "ncclAllGather", "_reduce_scatter_base": "ncclReduceScatter"}


@dataclass(frozen=True)
class Fault:
    rank: int = -1
    pause: float = 0
    """Of its host, before each step or only before that one."""
    step: int | None = None
    slowdown: float = 1


class Rank:
    def __init__(self, number, size, faults, chance, noise, detail, network):
        self.number, self.size, self.chance, self.noise, self.detail = number, size, chance, noise, detail
        self.faults = [fault for fault in faults if fault and fault.rank == number]
        self.slowdown = prod(fault.slowdown for fault in self.faults)
        self.scene = Scene(pid=100 + number, rank=number, world_size=size)
        self.host, self.free, self.streams, self.turns = 10.0, defaultdict(float), {}, Counter()
        self.waited, self.operators, self.network = 0, 0, network

    def spend(self, name="hipLaunchKernel", **more):
        self.host += LAUNCH_US + 1
        return self.scene.call(name, self.host - LAUNCH_US - 1, self.host - 1, **more)

    def compute(self, us):
        call, start = self.spend(), max(self.host + 2, self.free[1] + 1)
        self.free[1] = start + us * self.slowdown * (1 + self.chance.gauss(0, self.noise))
        self.scene.kernel(start, self.free[1], 1, name=f"layer{us}", correlation=call)

    def communicate(self, group, messages, transfer, size=BYTES):
        """`messages` are kinds with their peers. Gives the time at which all have ended."""
        stream = self.streams.setdefault(group, 2 + len(self.streams))
        self.spend("hipEventRecord"), self.spend("hipStreamWaitEvent")
        described = [self._description(group, kind, peer, size) for kind, peer in messages]
        for description in described:
            self.scene.operator("record_param_comms", self.host, self.host + 0.5, **description)
            self.host += 1
        if self.detail == "rccl":
            self.scene.call(_RCCL.get(messages[0][0], "ncclSend"), self.host - 0.5, self.host + 5.5, "RCCL_API")
        call, keys = self.spend(), []
        start = max(self.host + 2, self.free[1] + 3, self.free[stream] + 1)
        for kind, peer in messages:
            channel = group if peer is None else (self.number, peer)[:: 1 if kind == "send" else -1]
            self.turns[channel, peer is None] += 1
            keys.append(((channel, peer is None, self.turns[channel, peer is None]), len(channel)))
        last = yield start, keys
        self.waited += last - start
        self.free[stream] = last + transfer / self.network
        arguments = described[0] if len(messages) == 1 and self.detail == "groups" else {}
        name = "ncclDevKernel_Generic(ncclDevComm*)"
        self.scene.kernel(start, self.free[stream], stream, name=name, correlation=call, arguments=arguments)
        self.spend("hipEventRecord")
        return self.free[stream]

    def _description(self, group, kind, peer, size):
        self.operators += 1
        small = size // len(group) if kind in ("_allgather_base", "_reduce_scatter_base") else size
        counts = (small, size) if kind == "_allgather_base" else (size, small)
        return (
            {"Collective name": kind, "External id": self.operators, "dtype": "Float", "Group size": len(group)}
            | {"Process Group Name": f"g{len(group)}", "Process Group Ranks": str(list(group))}
            | {"In msg nelems": counts[0] // 4, "Out msg nelems": counts[1] // 4}
            | ({} if peer is None else {"Dst Rank" if kind == "send" else "Src Rank": peer})
        )

    def collective(self, kind, group=None, transfer=200, size=BYTES):
        return self.communicate(tuple(group or range(self.size)), [(kind, None)], transfer, size)

    def exchange(self, *messages):
        """Blocks the compute stream. Peers beyond the ends of the pipeline are left out."""
        if messages := [(kind, peer) for kind, peer in messages if 0 <= peer < self.size]:
            self.needs((yield from self.communicate(tuple(range(self.size)), messages, 50)))

    def needs(self, time):
        self.spend("hipStreamWaitEvent")
        self.free[1] = max(self.free[1], time + 2)

    def run(self, shape, steps, synchronizes):
        for step in range(steps):
            begun = self.host
            self.host += 50 + sum(fault.pause for fault in self.faults if fault.step in (None, step))
            yield from shape(self)
            self.compute(100)
            if synchronizes or step == steps - 1:
                self.scene.call("hipDeviceSynchronize", self.host, end := max(self.host, *self.free.values()) + 3)
                self.host = end + 1
            self.scene.range(f"ProfilerStep#{step}", begun, self.host - 0.5)


def data_parallel(rank):
    for _ in range(3):
        rank.compute(500)
    for _ in range(3):
        rank.compute(1000)
        done = yield from rank.collective("allreduce")
    rank.needs(done)


def sharded(rank):
    gathered = yield from rank.collective("_allgather_base")
    for layer in range(6):
        ready, gathered = gathered, (yield from rank.collective("_allgather_base")) if layer < 5 else 0
        rank.needs(ready)
        rank.compute(800)
        if layer >= 3:
            done = yield from rank.collective("_reduce_scatter_base")
    rank.needs(done)


def grid(rank):
    """Tensor-parallel pairs, and data-parallel groups across them."""
    pair = rank.number // 2 * 2
    for _ in range(4):
        rank.compute(1000)
        rank.needs((yield from rank.collective("allreduce", (pair, pair + 1), 100)))
    rank.needs((yield from rank.collective("allreduce", range(rank.number % 2, rank.size, 2))))


def experts(rank):
    """Tokens go to their experts and come back, while a shared expert computes."""
    for _ in range(2):
        rank.compute(400)
        dispatched = yield from rank.collective("all_to_allv", transfer=300)
        rank.compute(200)
        rank.needs(dispatched)
        rank.compute(900)
        rank.needs((yield from rank.collective("all_to_allv", transfer=300)))


def pipeline(rank):
    """Each stage runs all its micro-batches forward, and then all backward."""
    for way, us in ((1, 300), (-1, 600)):
        for _ in range(4):
            yield from rank.exchange(("recv", rank.number - way))
            rank.compute(us)
            yield from rank.exchange(("send", rank.number + way))


def interleaved(rank):
    """Each stage runs one forward and one backward in turn, with the sends and receives in batches."""
    before, after, batches = rank.number - 1, rank.number + 1, rank.size + 2
    ahead = rank.size - after
    for _ in range(ahead):
        yield from rank.exchange(("recv", before))
        rank.compute(300)
        yield from rank.exchange(("send", after))
    yield from rank.exchange(("recv", before))
    for batch in range(ahead, batches):
        rank.compute(300)
        yield from rank.exchange(("send", after), ("recv", after))
        rank.compute(600)
        yield from rank.exchange(("send", before), *[("recv", before)] * (batch < batches - 1))
    for _ in range(ahead):
        yield from rank.exchange(("recv", after))
        rank.compute(600)
        yield from rank.exchange(("send", before))


SHAPES = (data_parallel, sharded, grid, experts, pipeline, interleaved)


def simulate(shape, *faults, size=4, steps=4, seed=0, noise=0.01, synchronizes=True, detail="groups", network=1):
    """`detail` is what the trace tells of a collective: its "groups", its "rccl" call, or only its kernel's "names".
    `network` makes every transfer that many times faster."""
    chance = random.Random(seed)
    ranks = [Rank(number, size, faults, chance, noise, detail, network) for number in range(size)]
    arrivals, running = defaultdict(list), {rank.run(shape, steps, synchronizes): None for rank in ranks}
    while running:
        ready = [program for program, keys in running.items() if all(len(arrivals[key]) == n for key, n in keys or ())]
        assert ready, "the job is deadlocked"
        for program in ready:
            try:
                start, running[program] = program.send(
                    running[program] and max(max(arrivals[key]) for key, _ in running[program])
                )
            except StopIteration:
                del running[program]
            for key, _ in running.get(program, ()):
                arrivals[key].append(start)
    for rank in ranks:
        rank.scene.python = rank.scene.python if detail == "groups" else []
    return ranks


def save(ranks, folder, form="kineto", *, apart=False):
    """`apart` gives each rank a host of its own, whose clock is seconds off."""
    for rank in ranks:
        scene = rank.scene
        if apart and scene.origin == ORIGIN:
            scene.host, scene.origin = f"node{rank.number}", ORIGIN + (1, -3, 7, 2)[rank.number % 4] * 1_234_567_890
            for record in (*scene.kernels, *scene.calls, *scene.ranges, *scene.python):
                record.start, record.end = (time + scene.origin - ORIGIN for time in (record.start, record.end))
        writers.FORMATS[form](scene, folder / f"rank{rank.number}")
    return folder


def wall_ns(ranks):
    return max(max(k.end for k in rank.scene.kernels) - min(k.start for k in rank.scene.kernels) for rank in ranks)
