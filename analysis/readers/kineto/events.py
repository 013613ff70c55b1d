"""From Kineto's events to columns, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from math import prod
from operator import attrgetter

import msgspec
import numpy as np
from msgspec import Raw, Struct, field

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, text
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.kineto.frames import FRAMEWORK, owner_of
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

KERNEL, MEMCPY, FILL, CALL, OVERHEAD, RANGE = range(6)
# Capitalised ones are from before PyTorch 1.13.
_KINDS = {"kernel": KERNEL, "gpu_memcpy": MEMCPY, "gpu_memset": FILL, "cuda_runtime": CALL, "cuda_driver": CALL}
_KINDS |= {"Kernel": KERNEL, "Memcpy": MEMCPY, "Memset": FILL, "Runtime": CALL}
_KINDS |= {"overhead": OVERHEAD, "user_annotation": RANGE}
_OF_RECORDS = ["kind", "correlation", "device", "stream", "bytes", "direction", "workgroups", "workgroup_size"]
_OF_RECORDS += ["queue", "rank", "message"]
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
    grid: list[int] = []
    block: list[int] = []
    hsa_queue: int | str | None = None
    rank: int | str | None = None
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


@dataclass(frozen=True)
class Events:
    records: Part
    """GPU operations, calls and ranges."""
    operators: Part
    frames: Part
    links: Part
    """The two ends of each arrow from a forward operator to its backward one."""
    announcements: Part
    messages: list[Message]
    """Indexed by the `message` of records and announcements."""

    def of_rank(self, rank: int) -> "Events":
        records = rocprof.rows_of(self.records, self.records["rank"] == rank)
        pids = records["pid"][records["kind"] == CALL]
        parts = {name: getattr(self, name) for name in ("operators", "frames", "links", "announcements")}
        own = {name: rocprof.rows_of(part, np.isin(part["pid"], pids)) for name, part in parts.items()}
        return Events(records=records, messages=self.messages, **own)


class EventReader:
    def __init__(self) -> None:
        self.not_used: Counter[str] = Counter()
        self._names = {part: _numbering() for part in ("records", "operators", "frames", "links", "announcements")}
        self._messages: list[Message] = []

    def columns(self, events: list[Event]) -> dict[str, Ints]:
        """Named `part.column`, since the parts differ in length."""
        timed: dict[str, list[Event]] = defaultdict(list)
        records: list[Event] = []
        links = []
        for event in events:
            if event.ph == "X":
                (records if event.cat in _KINDS else timed[event.cat]).append(event)
            elif event.cat == "fwdbwd":
                links.append(event)
        self.not_used.update({category: len(alike) for category, alike in timed.items()})
        operators, frames = timed["cpu_op"] + timed["Operator"], timed["python_function"]
        outside = {name for name in set(map(attrgetter("name"), frames)) if owner_of(name) != FRAMEWORK}
        announcements = [event for event in operators if event.name == ANNOUNCEMENT]
        rows = np.array(list(map(self._record, records)), np.int64).reshape(-1, len(_OF_RECORDS))
        return (
            self._part("records", records, **dict(zip(_OF_RECORDS, rows.T, strict=True)))
            | self._part("operators", [event for event in operators if event.name != ANNOUNCEMENT])
            | self._part("frames", [event for event in frames if event.name in outside])
            | self._part("links", links, id=_numbers(links, "id"), forward=_ints([link.ph == "s" for link in links]))
            | self._part("announcements", announcements, message=_ints(list(map(self._message, announcements))))
        )

    def events(self, columns: dict[str, Ints]) -> Events:
        parts: dict[str, Part] = defaultdict(dict)
        for key, values in columns.items():
            part, _, name = key.partition(".")
            parts[part][name] = text(values, list(self._names[part])) if name == "name" else values
        return Events(messages=self._messages, **parts)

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

    def _record(self, event: Event) -> tuple[int, ...]:
        """In the order of _OF_RECORDS."""
        kind, args = _KINDS[event.cat], _ARGUMENTS.decode(event.args)
        blocks, threads = prod(args.grid or [0]), prod(args.block or [0])
        if blocks and threads and kind == CALL and api_names.GRID_IN_WORK_ITEMS.match(event.name):
            blocks = prod(-(-items // size) for items, size in zip(args.grid, args.block, strict=False))
        return (
            kind,
            args.correlation,
            number(event.pid) if args.device is None else args.device,
            number(event.tid if kind <= FILL and args.stream is None else args.stream),
            number(args.size if args.bytes is None else args.bytes),
            api_names.direction_in(str(args.kind)) if args.kind != "" else NONE,
            blocks or NONE,
            threads or NONE,
            number(args.hsa_queue),
            number(args.rank),
            self._message(event) if args.collective and kind <= FILL else NONE,
        )

    def _message(self, event: Event) -> int:
        self._messages.append(_MESSAGE.decode(event.args))
        return len(self._messages) - 1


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
    joined = b",".join([*microseconds, b""])
    letters = np.frombuffer(joined, np.uint8)
    commas, points = np.flatnonzero(letters == ord(",")), np.flatnonzero(letters == ord("."))
    widths = np.diff(commas, prepend=-1) - 1
    if len(commas) and not joined.translate(None, b"0123456789.,") and widths.min() > 0:
        if np.array_equal(points + 4, commas) and widths.max() < 20:  # as Kineto writes them
            return np.fromstring(joined.replace(b".", b""), np.int64, sep=",")
        if not len(points) and widths.max() < 17:  # as older releases do
            return np.fromstring(joined, np.int64, sep=",") * 1000
    return _ints(list(map(_nanoseconds, microseconds)))


def _nanoseconds(microseconds: Raw) -> int:
    digits = bytes(microseconds).decode().strip('"')
    try:
        if (value := Decimal(digits)).adjusted() < 19:
            return int(value.scaleb(3).to_integral_value())
    except (InvalidOperation, ValueError):
        pass
    raise TraceError(f"an event's ts or dur is '{printable(digits, 40)}', which is no time")
