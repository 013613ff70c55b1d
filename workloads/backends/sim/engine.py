"""The simulated GPU: work starts when all that it follows has ended and its resource is free."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

CU_COUNT = 104
THREADS_PER_CU = 2048
ALL_CUS = (1 << CU_COUNT) - 1
DISPATCH_NS = 1_000
"""From the moment that work may start to its start."""


@dataclass(slots=True, eq=False)
class Work:
    """A kernel (it wants CUs), a copy (it has a direction), or else a marker that takes no time."""

    fixed_ns: int = 0
    direction: str | None = None
    cus_wanted: int = 0
    cu_mask: int = ALL_CUS
    cu_ns: int = 0
    start: int = 0
    end: int = 0
    done: bool = False
    cus_held: int = 0
    unmet: int = 1  # its own arrival from the host is the first condition
    followers: list["Work"] = field(default_factory=list)


class Engine:
    def __init__(self) -> None:
        self._agenda: list[tuple[int, int, bool, Work]] = []
        self._tiebreak = count()
        self._free_cus = ALL_CUS
        self._kernels: deque[Work] = deque()
        self._copies: dict[str, deque[Work]] = {"h2d": deque(), "d2h": deque()}  # the head of each is running

    def submit(self, work: Work, arrival: int, after: Iterable[Work | None]) -> None:
        for earlier in after:
            if earlier and not earlier.done:
                earlier.followers.append(work)
                work.unmet += 1
        heappush(self._agenda, (arrival, next(self._tiebreak), False, work))

    def run_until_done(self, work: Work) -> None:
        while not work.done:
            now, _, ending, subject = heappop(self._agenda)
            if ending:
                self._finish(subject, now)
            else:
                self._meet_condition(subject, now)

    def _meet_condition(self, work: Work, now: int) -> None:
        work.unmet -= 1
        if work.unmet:
            return
        if work.direction:
            self._copies[work.direction].append(work)
            if len(self._copies[work.direction]) == 1:
                self._start(work, now + DISPATCH_NS, work.fixed_ns)
        elif work.cus_wanted:
            self._kernels.append(work)
            self._place_kernels(now)
        else:
            self._start(work, now, 0)

    def _start(self, work: Work, start: int, duration: int) -> None:
        work.start, work.end = start, start + duration
        heappush(self._agenda, (work.end, next(self._tiebreak), True, work))

    def _finish(self, work: Work, now: int) -> None:
        work.done = True
        if work.direction:
            waiting = self._copies[work.direction]
            waiting.popleft()
            if waiting:
                self._start(waiting[0], now + DISPATCH_NS, waiting[0].fixed_ns)
        self._free_cus |= work.cus_held
        self._place_kernels(now)
        for follower in work.followers:
            self._meet_condition(follower, now)
        work.followers.clear()

    def _place_kernels(self, now: int) -> None:
        """Start, oldest first, each ready kernel that finds all the CUs it wants inside its mask."""
        for _ in range(len(self._kernels)):
            kernel = self._kernels.popleft()
            free = self._free_cus & kernel.cu_mask
            if free.bit_count() < kernel.cus_wanted:
                self._kernels.append(kernel)
                continue
            kernel.cus_held = _lowest_bits(free, kernel.cus_wanted)
            self._free_cus ^= kernel.cus_held
            self._start(kernel, now + DISPATCH_NS, kernel.fixed_ns + kernel.cu_ns // kernel.cus_wanted)


def _lowest_bits(bits: int, wanted: int) -> int:
    if bits.bit_count() == wanted:
        return bits
    rest = bits
    for _ in range(wanted):
        rest &= rest - 1
    return bits ^ rest
