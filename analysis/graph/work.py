"""The GPU operations of a graph, as they were recorded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, Shares, groups, search
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.neighbours import following, nearest, previous
from hipstream_trace.analysis.model.operations import CUS, PEER_LINK, UNKNOWN_LINK
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, D2H, H2D
from hipstream_trace.analysis.model.work_kinds import kinds_of


class Runs(Protocol):
    """When operations ran, and on which engines: those of one process, or of all that share a GPU."""

    @property
    def start(self) -> Ints: ...
    @property
    def end(self) -> Ints: ...
    @property
    def engine_number(self) -> Ints: ...


@dataclass(frozen=True)
class Work:
    """Each array has a value for each operation, in order of launch. A dependency leads to a later operation."""

    id: Ints
    """The operation's row in the recording."""
    call_id: Ints
    name: Ints
    """An index into `names`."""
    names: list[str]
    labels: dict[str, tuple[Ints, list[str]]]
    """Likewise for its `category`, as `breakdown` names that, and its `operator`."""
    device: Ints
    stream: Ints
    """Numbers the streams of all GPUs. Where the trace has no stream ids, its queues stand for them."""
    stream_id: Ints
    queue_id: Ints
    on_null_stream: Mask
    """True on the null stream, or if the stream is unknown."""
    category: Numbers
    direction: Numbers
    engine: Numbers
    peer: Ints
    """The other GPU of a peer copy, or NONE."""
    workgroups: Ints
    workgroup_size: Ints
    lds_bytes: Ints
    registers: Ints
    is_blit: Mask
    """True for a copy that a kernel makes."""
    load: Shares
    """The share of the GPU that a kernel has threads for, up to 1."""
    bytes: Ints
    pinned: Ints
    collective_id: Ints
    launched: Ints
    """When the operation took its place in its stream. These times never fall."""
    reported_start: Ints
    start: Ints
    """When the operation could really run. Some kernels are reported early, and wait inside for the one before."""
    end: Ints
    occurrence: Ints
    """Which occurrence of the selected range holds the operation, or NONE if it is not selected."""
    step: Ints
    measured: Mask
    """True for selected work on the selected GPU. Changes apply to all GPUs, since one host feeds them."""

    def __len__(self) -> int:
        return len(self.start)

    @property
    def index(self) -> Ints:
        return np.arange(len(self))

    @property
    def length(self) -> Ints:
        return self.end - self.start

    @cached_property
    def gpu(self) -> Ints:
        """Numbers the GPUs from 0."""
        return groups(self.device)[0]

    @cached_property
    def before(self) -> Ints:
        """The operation before each on its stream, or NONE."""
        return previous(self.stream)

    @cached_property
    def after(self) -> Ints:
        return following(self.stream)

    @cached_property
    def engine_number(self) -> Ints:
        """Numbers the engines of all GPUs."""
        return groups(self.device, np.where(self.on_copy_engine, self.engine, CUS), self.peer)[0]

    @cached_property
    def on_copy_engine(self) -> Mask:
        """A blit copy loads the link too, but it waits for room on the compute units, and for no other copy."""
        return np.asarray(self.on_link & ~self.is_blit)

    @cached_property
    def selected(self) -> Mask:
        """True for the work that the user selected, on any GPU. Edits apply to it alone."""
        return np.asarray(self.occurrence != NONE)

    @cached_property
    def on_link(self) -> Mask:
        """True for a copy that uses a link and no compute units. `engine` tells H2D, D2H and the others apart."""
        return np.asarray(self.engine != CUS)

    @cached_property
    def on_host_link(self) -> Mask:
        return np.asarray(self.on_link & (self.engine != PEER_LINK))

    @cached_property
    def on_copy_stream(self) -> Mask:
        """True for the copies of a stream that is there to copy. A kernel that sets something up is no matter."""
        is_kernel = self.category <= COMM
        kernels, copies = (np.bincount(self.stream, chosen) for chosen in (is_kernel, self.on_host_link))
        most = np.minimum(copies[self.stream], np.bincount(self.device, is_kernel)[self.device])
        return np.asarray(self.on_host_link & (kernels[self.stream] <= thresholds.KERNELS_PER_COPY_STREAM * most))

    @cached_property
    def shape(self) -> Ints:
        """Numbers the operations that should take alike, because they have the same name, grid and size."""
        return groups(self.device, self.name, self.workgroups, self.workgroup_size, self.bytes)[0]

    @cached_property
    def work_kind(self) -> Numbers:
        """The operation's place in KINDS."""
        return kinds_of(self.category, self.engine).astype(np.int8)

    @cached_property
    def longest_lead(self) -> int:
        """How long before its launch an operation seems to start at most, where the clocks disagree."""
        return int((self.launched - self.start).max())

    @cached_property
    def _next_start(self) -> Ints:
        return np.append(np.minimum.accumulate(self.start[::-1])[::-1], -NEVER)

    def first_start_after(self, time: Ints) -> Ints:
        """The earliest start of all that is launched from each time on."""
        return self._next_start[search(self.launched, time)]

    def last_launched(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        """For each time, the last operation of the asked group that was launched before it, or NONE."""
        return nearest(group, asked_group, search(self.launched, time) - 1)

    def first_launched(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        return nearest(group, asked_group, search(self.launched, time), forward=True)

    def last_ended(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        return latest(group, self.end, asked_group, time)

    def last_ended_anywhere(self, time: Ints) -> Ints:
        """For each time, the operation on any GPU that ended last by then, or NONE."""
        return self.last_ended(np.zeros(len(self), np.int64), np.zeros(len(time), np.int64), time)

    def feeds(self, before: Ints, after: Ints) -> Mask:
        """Guesses whether `after` needs the result of `before`. An upload feeds a kernel, and a kernel a download. A
        collective, a memset or a copy within or between GPUs needs the work before it, and feeds the work after it."""
        source, target = self.engine[before], self.engine[after]
        moves_data = (self.category != COMPUTE) & ~self.on_host_link
        return np.asarray(
            (np.isin(source, (H2D, UNKNOWN_LINK)) & (target == CUS))
            | ((source == CUS) & np.isin(target, (D2H, UNKNOWN_LINK)))
            | moves_data[before]
            | moves_data[after]
        )
