"""GPU records whose times the rest of the trace rules out."""

import re

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    coded,
    groups,
    ints,
    labels,
    matches,
    maxima,
    numbered_together,
    order_by,
    pick,
    take_ints,
    totals,
)
from hipstream_trace.analysis.model.intervals import Intervals, during, latest
from hipstream_trace.analysis.model.platforms import platform_of
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, Recording
from hipstream_trace.analysis.model.selection import FOREVER
from hipstream_trace.analysis.prepare.order import SKEW_NS

_SLACK_NS = 10_000
"""Lesser contradictions are within the profilers' own error, and move no figure."""
_CLOCKS_AGREE_NS = 1_000_000
_BLOCKED_NS = 50_000
"""A synchronize that lasts this long has waited for something."""
_SECOND, _DAY = 10**9, 86_400 * 10**9
_SPANNED_OPERATIONS = 5


class Contradictions:
    """Each test gives a mask over the operations."""

    def __init__(self, recording: Recording) -> None:
        self._process, self._operations, self._calls = recording.process, recording.operations, recording.calls
        names = ("start_ns", "end_ns", "call_id", "call_start_ns", "call_end_ns", "device", "stream", "queue")
        columns = (ints(self._operations[name]) for name in names)
        self.start, self.end, self.call, self.call_start, self.call_end, self.device, self.stream, self.queue = columns

    def outlasts_synchronize(self) -> Mask:
        if not (has_call := self.call != NONE).any():
            return np.asarray(has_call)
        # The GPU's clock may run ahead of the host's, but by no more than the launch appears to take.
        surely_running = self.end - (self.start - self.call_start).clip(0, _CLOCKS_AGREE_NS) - _SLACK_NS

        def outlasting(waits: Intervals, group: Ints) -> Mask:
            """`waits` reach from when the awaited work had been issued to the return."""
            waits = waits[np.lexsort((waits.end, -waits.start))]
            # Going back in time, the earliest return so far.
            soonest = Intervals(waits.group, waits.start, -waits.end).longest_reaching_earlier()
            returned = np.minimum(waits.end, np.where(soonest == NONE, FOREVER, waits.end[soonest]))
            first_after = latest(waits.group, -waits.start, group, -self.call_end)
            return np.asarray(has_call & (first_after != NONE) & (pick(returned, first_after) < surely_running))

        on_gpu, on_stream = self._waits()
        found = np.zeros(len(has_call), np.bool_)
        if len(on_gpu):
            found = outlasting(on_gpu, np.zeros(len(has_call), np.int64))
            # The call does not say which GPU it waited for.
            found &= len(groups(self.device[found])[1]) == len(groups(self.device)[1])
        if len(on_stream):
            found |= outlasting(on_stream, self.stream + 1)
        downloads = np.flatnonzero(has_call & matches(self._operations["direction"], lambda way: way == "d2h"))
        blocking = matches(self._calls["name"], lambda name: api_names.COPY_CALL.match(name) and "Async" not in name)
        downloads = downloads[blocking[self.call[downloads]]]
        found[downloads] |= self.call_end[downloads] < surely_running[downloads]
        return found

    def _waits(self) -> tuple[Intervals, Intervals]:
        """Synchronizes of a whole GPU; and those of one stream, grouped by its id plus one."""
        calls = self._calls
        one_lane = all((ids == ids[0]).all() for ids in (self.device, self.stream, self.queue))
        telling = one_lane or any(calls[key].null_count < len(calls) for key in ("stream", "event_handle"))
        # Without arguments, a wait for one of several streams says nothing.
        wanted = api_names.SYNCHRONIZE if telling else api_names.DEVICE_SYNCHRONIZE
        rows = np.flatnonzero(matches(calls["name"], wanted.match))
        name = calls["name"].take(rows)
        stream, event, start, end = (
            take_ints(calls[key], rows) for key in ("stream", "event_handle", "start_ns", "end_ns")
        )
        blocked, one_gpu = end - start >= _BLOCKED_NS, len(groups(self.device)[1]) == 1
        of_stream, of_event = (matches(name, re.compile(word).search) for word in ("Stream", "Event"))
        # On a machine with several GPUs, a synchronize that returns at once may be another one's.
        whole = ~of_stream & ~of_event & (blocked | (len(self._process.gpus) <= 1))
        if one_lane:
            whole |= of_stream & blocked & (stream == NONE)
        on_gpu = Intervals.ungrouped(start, end)[whole]
        if (of_event := of_event & (event != NONE)).any():
            records = np.flatnonzero(matches(calls["name"], api_names.RECORD_EVENT.match))
            of_records, of_waits = numbered_together(take_ints(calls["event_handle"], records), event)
            recorded = take_ints(calls["start_ns"], records)
            record = latest(of_records, recorded, of_waits, start)
            stream = np.where(of_event, take_ints(calls["stream"], pick(records, record)), stream)
            start = np.where(of_event, pick(recorded, record), start)
        # Every GPU has a null stream, and rocprofv3 also gives its id to work whose stream it does not know.
        known = (of_stream | of_event) & ((stream > 0) | ((stream == 0) & one_gpu & blocked))
        return on_gpu, Intervals(stream + 1, start, end)[known]

    def overruns(self) -> tuple[Mask, Mask]:
        """Those that outlast many later operations of their stream and queue, and those that overrun just the next."""
        many, next_one = np.zeros(len(self.start), np.bool_), np.zeros(len(self.start), np.bool_)
        if not (ints(self._operations["stream_free_ns"]) > self.start + SKEW_NS).any():
            return many, next_one
        rows = np.flatnonzero((self.stream != NONE) | (self.queue != NONE))
        lane, _ = groups(self.device[rows], self.stream[rows], self.queue[rows])
        lane, rows = np.sort(lane), rows[order_by(lane)]
        last_inside = latest(lane, self.start[rows], lane, self.end[rows] - SKEW_NS)
        spanned = last_inside - np.arange(len(rows))
        many[rows] = (spanned >= _SPANNED_OPERATIONS) & ~self._same_launch(rows, rows[last_inside])

        is_kernel = coded(self._operations["category"], CATEGORIES) <= COMM
        platform = platform_of(self._process)
        misfiled = platform.tracer.files_copies_under_stream_0 & ~is_kernel & (self.stream == 0)
        rows = np.flatnonzero((self.stream != NONE) & ~misfiled)
        streams = Intervals(groups(self.device[rows], self.stream[rows])[0], self.start[rows], self.end[rows])
        earlier = streams.longest_reaching_earlier()
        earlier, later = rows[earlier[earlier != NONE]], rows[earlier != NONE]
        # A kernel that starts early, to wait inside for the one before, still cannot end before that one.
        may_start_early = (
            is_kernel[earlier]
            & is_kernel[later]
            & (not self._process.has_queues or platform.runtime.starts_kernels_early)
        )
        overrun = self.end[earlier] - np.where(may_start_early, self.end[later], self.start[later]) > _SLACK_NS
        # Without calls, work on another queue may be a graph's branch; and each thread may have its own stream 0.
        thread, queue = ints(self._operations["thread"]), self.queue
        same_queue = (queue[earlier] == queue[later]) | (queue[earlier] == NONE) | (queue[later] == NONE)
        has_calls = (self.call[earlier] != NONE) & (self.call[later] != NONE)
        ordered = np.where(
            self.stream[later] == 0, has_calls & same_queue & (thread[earlier] == thread[later]), has_calls | same_queue
        )
        next_one[earlier[overrun & ordered & ~self._same_launch(earlier, later)]] = True
        return many, next_one & ~many

    def _same_launch(self, these: Ints, those: Ints) -> Mask:
        """A graph's branches may really run at once."""
        return np.asarray((self.call[these] != NONE) & (self.call[these] == self.call[those]))

    def on_other_clock(self) -> Mask:
        early = self.start < self.call_start - _CLOCKS_AGREE_NS
        # If all are shifted alike, the GPU's own figures still hold.
        early &= not early[self.call != NONE].all()
        gap = np.append(0, self.start[1:] - np.maximum.accumulate(self.end)[:-1])
        host_ended = int(ints(self._calls["end_ns"]).max(initial=0)) or FOREVER - _SECOND
        breaks = (gap > _DAY) | ((gap > _SECOND) & (self.start > host_ended + _SECOND) & (self.call != NONE))
        if not breaks.any():
            return np.asarray(early)
        part = np.cumsum(breaks)
        return np.asarray(early | (part != np.bincount(part).argmax()))

    def partial_replays(self) -> Mask:
        """The last record of each graph launch that has fewer nodes than the profiler counted.

        Where it counted none, that is one with fewer nodes than a like one, after which the GPU seems to idle.
        """
        found = np.zeros(len(self.call), np.bool_)
        is_graph = np.append(matches(self._calls["name"], api_names.GRAPH_LAUNCH.match), False)
        if not is_graph.any() or not len(rows := np.flatnonzero(is_graph[self.call])):
            return found
        replay, first = groups(self.call[rows])
        name, names = labels(self._operations["name"])
        name, nodes = name[rows], np.bincount(replay)
        busy = totals(replay, (self.end - self.start)[rows], len(first))
        fewer = nodes < maxima(name, nodes[replay], len(names))[name[first]]
        missing_ns = maxima(name, busy[replay], len(names))[name[first]] - busy
        ended = maxima(replay, self.end[rows], len(first))
        following = np.append(self.start, FOREVER)[np.searchsorted(self.start, ended)]
        waiting = during(self._calls, matches(self._calls["name"], api_names.SYNCHRONIZE.match))
        after = Intervals.ungrouped(ended, np.minimum(following, max(ended.max(), waiting.end.max(initial=0))))
        idle = waiting.cover(after) - Intervals.ungrouped(self.start, self.end).merged().cover(after)
        last = rows[maxima(replay, np.arange(len(rows)), len(first))]
        counted = take_ints(self._calls["graph_kernels"], self.call[rows[first]])
        looks_short = fewer & (idle > np.maximum(missing_ns // 2, _BLOCKED_NS))
        found[last] = np.where(counted == NONE, looks_short, nodes < counted)
        return found
