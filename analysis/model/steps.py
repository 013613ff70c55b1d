"""A program's iterations, and how long each took over all of a process's GPUs."""

import re
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Table,
    constant,
    groups,
    ints,
    labels,
    matches,
    maxima,
    minima,
    places_in,
)
from hipstream_trace.analysis.model.inference import iteration, of_engine, outermost
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.loops import loop_iterations
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.model.selection import AUTO, FOREVER, Selection, named

_DEFAULT = re.compile(r"ProfilerStep#.*|.* step_num#\d+", re.DOTALL)
"""PyTorch's and JAX's."""


@dataclass(frozen=True)
class Steps:
    """Only those with GPU work, in time order."""

    name: Ints
    words: list[str]
    """Indexed by `name`."""
    nth: Ints
    """How many of that name came before, with or without GPU work: ranks agree on that."""
    host: Intervals
    of_operation: Ints
    """Its step, or NONE."""
    times: Intervals
    """Grouped by the GPU on which the step's work ends. With `--device`, they are that GPU's alone."""

    def __len__(self) -> int:
        return len(self.name)

    @property
    def have_kinds(self) -> bool:
        return bool(len(self) and iteration(self.words[self.name[0]]))

    @property
    def key(self) -> Ints:
        """Equal for the same step of every rank: by its name, and by which of that name it is."""
        name, first = groups(self.name)
        digests = (blake2b(self.words[code].encode(), digest_size=7).digest() for code in self.name[first].tolist())
        return np.array([int.from_bytes(digest) for digest in digests], np.int64)[name] + self.nth


def may_have_steps(recording: Recording, selection: Selection) -> bool:
    return selection.steps is not None or bool(_marked(recording.ranges, None).any())


def find_steps(recording: Recording, selection: Selection) -> Steps:
    operations = recording.operations
    if selection.steps == AUTO:
        host = _from_launches(recording, selection)
        name, words = np.zeros(len(host), np.int64), ["step"]
    else:
        host, marked = outermost(recording.ranges, _marked(recording.ranges, selection.steps))
        codes, words = labels(recording.ranges["name"])
        name = codes[marked]
    nth = places_in(name)
    if not len(host):
        return Steps(name, words, nth, host, constant(NONE, len(operations)), host)

    holder = host.holding(np.zeros(len(operations), np.int64), ints(operations["issued_ns"]))
    rows, step = np.flatnonzero(holder != NONE), np.full(len(operations), NONE)
    step[rows], first = groups(holder[rows])
    working, start = holder[rows[first]], ints(operations["start_ns"]) + ints(operations["skew_ns"])
    work = Intervals(ints(operations["device"]), start, ints(operations["end_ns"]))
    times = time_steps(work, step, len(working), selection.device)
    prompts = np.array([bool(one and one.kind in ("prefill", "mixed")) for one in map(iteration, words)], np.bool_)
    times = _without_idling(times, host.start[working], prompts[name[working]])
    return Steps(name[working], words, nth[working], host[working], step, times)


def _without_idling(times: Intervals, opened: Ints, has_prompt: Mask) -> Intervals:
    """A server that has nothing to do waits for a prompt. That shows as a gap which is longer than the step itself."""
    idled = has_prompt & (opened - times.start > times.end - opened)
    return Intervals(times.group, np.where(idled, np.minimum(opened, times.end), times.start), times.end)


def time_steps(work: Intervals, step: Ints, count: int, device: int | None) -> Intervals:
    """Each runs from the previous one's end. The work is grouped by GPU, and only `device` counts if it is given."""
    counted = (step != NONE) & (True if device is None else work.group == device)
    work, step = work[counted], step[counted]
    last = maxima(step, work.end, count, least=NONE)
    ends_on = maxima(step, np.where(work.end == last[step], work.group, NONE), count, least=NONE)
    previous_end = np.maximum.accumulate(np.append(NONE, last))[:-1]
    start = np.where((previous_end == NONE) & (last != NONE), minima(step, work.start, count, FOREVER), previous_end)
    return Intervals(ends_on, start, np.maximum(last, previous_end))


def _from_launches(recording: Recording, selection: Selection) -> Intervals:
    """The program's main loop or, if the chosen ranges launch nothing in that, their own."""
    main, chosen = loop_iterations(recording), selection.occurrences(recording)
    if chosen is None:
        return main
    issued = ints(recording.operations["issued_ns"])
    group = np.zeros(len(issued), np.int64)
    in_both = (main.holding(group, issued) != NONE) & (chosen.holding(group, issued) != NONE)
    return main if in_both.any() else loop_iterations(recording, chosen)


def _marked(ranges: Table, pattern: str | None) -> Mask:
    """An engine's own ranges come first, since they tell the steps' kinds."""
    if pattern:
        return named(ranges, pattern)
    iterations = of_engine(ranges)
    return iterations if iterations.any() else matches(ranges["name"], _DEFAULT.fullmatch)
