"""From Kineto's events to columns, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from math import prod
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, Struct, field

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, ints, text
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.kineto.frames import FRAMEWORK, owner_of
from hipstream_trace.analysis.readers.kineto.shapes import OperatorArguments
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

KERNEL, MEMCPY, FILL, CALL, OVERHEAD, RANGE = range(6)
# Capitalised ones are from before PyTorch 1.13.
_KINDS = {"kernel": KERNEL, "gpu_memcpy": MEMCPY, "gpu_memset": FILL, "cuda_runtime": CALL, "cuda_driver": CALL}
_KINDS |= {"Kernel": KERNEL, "Memcpy": MEMCPY, "Memset": FILL, "Runtime": CALL}
_KINDS |= {"overhead": OVERHEAD, "user_annotation": RANGE}
_OF_RECORDS = [
    "kind",
    "device",
    "stream",
    "bytes",
    "direction",
    "workgroups",
    "workgroup_size",
    "queue",
    "rank",
    "peer_device",
    "lds_bytes",
    "registers",
]
FRAME, ALLOCATION = range(2)
_OF_THREADS = ("operators", "frames", "links", "announcements", "marks")
ANNOUNCEMENT = "record_param_comms"
"""The operator with which PyTorch describes a collective."""


class Event(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = NONE
    tid: int | str = NONE
    id: int | str = NONE
    ts: Raw = Raw()
    dur: Raw = Raw()
    args: Raw = Raw(b"{}")


class _Arguments(Struct, gc=False):
    correlation: int = NONE
    device: int | None = None
    stream: int | str | None = None
    bytes: int | str | None = None
    size: int | str | None = None
    kind: int | str = ""
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    hsa_queue: int | str | None = None
    lds_bytes: int | str | None = field(name="shared memory", default=None)
    registers: int | str | None = field(name="registers per thread", default=None)
    rank: int | str | None = None
    source_gpu: int = field(name="fromDevice", default=NONE)
    target_gpu: int = field(name="toDevice", default=NONE)
    collective: str = field(name="Collective name", default="")


class Message(Struct, frozen=True, gc=False):
    """A collective, as PyTorch describes it."""

    kind: str = field(name="Collective name", default="")
    operator: int | str | None = field(name="External id", default=None)
    group: int | str | None = field(name="Process Group Name", default=None)
    group_ranks: str | list[int] = field(name="Process Group Ranks", default="")
    group_size: int | str | None = field(name="Group size", default=None)
    sequence: int | str | None = field(name="Seq", default=None)
    target: int | str | None = field(name="Dst Rank", default=None)
    source: int | str | None = field(name="Src Rank", default=None)
    elements_in: int | str | None = field(name="In msg nelems", default=None)
    elements_out: int | str | None = field(name="Out msg nelems", default=None)
    dtype: str = ""


_ARGUMENTS, _MESSAGE = msgspec.json.Decoder(_Arguments), msgspec.json.Decoder(Message)
_EVENTS_SORT = attrgetter("cat", "name", "pid", "tid")
_ARGUMENTS_SORT = attrgetter(*(name for name in _Arguments.__struct_fields__ if name != "correlation"))


@dataclass(frozen=True)
class Events:
    records: Part
    """GPU operations, calls and ranges."""
    operators: Part
    frames: Part
    links: Part
    """The two ends of each arrow from a forward operator to its backward one."""
    announcements: Part
    marks: Part
    """The start of every Python frame and every allocation."""
    messages: list[Message]
    """Indexed by the `message` of records and announcements."""
    arguments: OperatorArguments

    def of_rank(self, rank: int) -> "Events":
        records = rocprof.rows_of(self.records, self.records["rank"] == rank)
        pids = records["pid"][records["kind"] == CALL]
        parts = {name: getattr(self, name) for name in _OF_THREADS}
        own = {name: rocprof.rows_of(part, np.isin(part["pid"], pids)) for name, part in parts.items()}
        return Events(records=records, messages=self.messages, arguments=self.arguments, **own)


class EventReader:
    def __init__(self) -> None:
        self.not_used: Counter[str] = Counter()
        self._names = {part: _numbering() for part in ("records", "operators", "frames", "links", "announcements")}
        self._messages: list[Message] = []
        self._of_operators = OperatorArguments()

    def columns(self, events: list[Event]) -> dict[str, Ints]:
        """Named `part.column`, since the parts differ in length."""
        timed: dict[str, list[Event]] = defaultdict(list)
        records: list[Event] = []
        links, allocations = [], []
        for event in events:
            if event.ph == "X":
                (records if event.cat in _KINDS else timed[event.cat]).append(event)
            elif event.cat == "fwdbwd":
                links.append(event)
            elif event.name == "[memory]":
                allocations.append(event)
        self.not_used.update({category: len(alike) for category, alike in timed.items()})
        operators, frames = timed["cpu_op"] + timed["Operator"], timed["python_function"]
        outside = {name for name in set(map(attrgetter("name"), frames)) if owner_of(name) != FRAMEWORK}
        announcements = [event for event in operators if event.name == ANNOUNCEMENT]
        operators = [event for event in operators if event.name != ANNOUNCEMENT]
        return (
            self._part("records", records, **self._arguments(records))
            | self._part("operators", operators, arguments=self._of_operators.add([event.args for event in operators]))
            | self._part("frames", [event for event in frames if event.name in outside])
            | self._part("links", links, id=_numbers(links, "id"), forward=_ints([link.ph == "s" for link in links]))
            | self._part("announcements", announcements, message=_ints(list(map(self._message, announcements))))
            | _marks(frames, allocations)
        )

    def events(self, columns: dict[str, Ints]) -> Events:
        parts: dict[str, Part] = defaultdict(dict)
        for key, values in columns.items():
            part, _, name = key.partition(".")
            parts[part][name] = text(values, list(self._names[part])) if name == "name" else values
        return Events(messages=self._messages, arguments=self._of_operators, **parts)

    def _part(self, part: str, events: list[Event], **more: Ints) -> dict[str, Ints]:
        start = _times(list(map(attrgetter("ts"), events)))
        columns = more | {
            "name": _ints(list(map(self._names[part].__getitem__, map(attrgetter("name"), events)))),
            "pid": _numbers(events, "pid"),
            "thread": _numbers(events, "tid"),
            "start_ns": start,
            "end_ns": start if part == "links" else start + _times(list(map(attrgetter("dur"), events))),
        }
        return {f"{part}.{name}": values for name, values in columns.items()}

    def _arguments(self, records: list[Event]) -> dict[str, Ints]:
        """Records repeat but for their correlation, so only one of each sort is looked at."""
        args = list(map(_ARGUMENTS.decode, map(attrgetter("args"), records)))
        sorts: dict[object, int] = {}
        keys = zip(map(_EVENTS_SORT, records), map(_ARGUMENTS_SORT, args), strict=True)
        sort, first = groups(_ints(list(map(sorts.setdefault, keys, range(len(args))))))
        rows = np.array([_record(records[row], args[row]) for row in first.tolist()], np.int64)
        columns = dict(zip(_OF_RECORDS, rows.reshape(-1, len(_OF_RECORDS))[sort].T, strict=True))
        described = np.array([bool(args[row].collective) for row in first.tolist()], np.bool_)[sort]
        message, own = np.full(len(args), NONE), np.flatnonzero(described & (columns["kind"] <= FILL))
        message[own] = [self._message(records[row]) for row in own.tolist()]
        return columns | {"correlation": _ints(list(map(attrgetter("correlation"), args))), "message": message}

    def _message(self, event: Event) -> int:
        self._messages.append(_MESSAGE.decode(event.args))
        return len(self._messages) - 1


def _marks(frames: list[Event], allocations: list[Event]) -> dict[str, Ints]:
    events = frames + allocations
    return {
        "marks.kind": np.repeat([FRAME, ALLOCATION], [len(frames), len(allocations)]),
        "marks.pid": _numbers(events, "pid"),
        "marks.thread": _numbers(events, "tid"),
        "marks.start_ns": _times(list(map(attrgetter("ts"), events))),
    }


def _record(event: Event, args: _Arguments) -> tuple[int, ...]:
    """In the order of _OF_RECORDS."""
    kind, blocks, threads = _KINDS[event.cat], prod(args.grid or [0]), prod(args.block or [0])
    if blocks and threads and kind == CALL and api_names.GRID_IN_WORK_ITEMS.match(event.name):
        blocks = prod(-(-items // size) for items, size in zip(args.grid, args.block, strict=False))
    device = number(event.pid) if args.device is None else args.device
    peer = args.source_gpu if args.target_gpu == device else args.target_gpu
    return (
        kind,
        device,
        number(event.tid if kind <= FILL and args.stream is None else args.stream),
        number(args.size if args.bytes is None else args.bytes),
        api_names.direction_in(str(args.kind)) if args.kind != "" else NONE,
        blocks or NONE,
        threads or NONE,
        number(args.hsa_queue),
        number(args.rank),
        NONE if peer == device else peer,
        number(args.lds_bytes),
        number(args.registers),
    )


def number(value: int | str | None) -> int:
    if isinstance(value, str):
        return rocprof.argument_value("", value.removeprefix("stream "))
    return NONE if value is None else value


def _numbering() -> dict[str, int]:
    codes: dict[str, int] = defaultdict(lambda: len(codes))
    return codes


def _ints(values: Sequence[int]) -> Ints:
    return np.array(values, np.int64)


def _numbers(events: list[Event], name: str) -> Ints:
    values = list(map(attrgetter(name), events))
    return _ints(list(map(number, values)) if str in set(map(type, values)) else values)


def _times(microseconds: list[Raw]) -> Ints:
    """Read from the digits: a double cannot hold these to the nanosecond."""
    digits = pc.split_pattern(pa.array([b",".join(microseconds)]), ",").flatten()
    try:
        return ints(digits.cast(pa.decimal128(19, 3)).view(pa.decimal128(19, 0)))
    except pa.ArrowInvalid:  # one is in quotes, finer than a nanosecond, or no time
        return _ints(list(map(_nanoseconds, microseconds)))


def _nanoseconds(microseconds: Raw) -> int:
    digits = bytes(microseconds).decode().strip('"')
    try:
        if (value := Decimal(digits)).adjusted() < 19:
            return int(value.scaleb(3).to_integral_value())
    except (InvalidOperation, ValueError):
        pass
    raise TraceError(f"an event's ts or dur is '{printable(digits, 40)}', which is no time")
