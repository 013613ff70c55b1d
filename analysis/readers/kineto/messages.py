"""What each communication kernel was asked to do."""

import re

import numpy as np

from hipstream_trace.analysis.model import api_names, collectives, schema
from hipstream_trace.analysis.model.collectives import KINDS, RECV, SEND
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Table,
    groups,
    lookup,
    matches,
    numbered_together,
    pick,
    text,
)
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.readers.kineto.events import Events, Message, number
from hipstream_trace.analysis.readers.rocprof import Part

_BYTES = {"Byte": 1, "Char": 1, "Bool": 1, "Short": 2, "Half": 2, "Int": 4, "Float": 4, "Long": 8, "Double": 8}
_BYTES |= {"ComplexHalf": 4, "ComplexFloat": 8, "ComplexDouble": 16}
_BITS = re.compile(r"(?:B?Float|U?Int)(8|16|32|64)")


def find_messages(events: Events, operations: Part, calls: Part) -> tuple[Ints, Table]:
    """Each operation's `collective_id`, and the messages."""
    kind_of = {name: collectives.kind_in(name) for name in {message.kind for message in events.messages}}
    kind = np.array([kind_of[message.kind] for message in events.messages], np.int64)
    operator = np.array([number(message.operator) for message in events.messages], np.int64)
    rows = np.flatnonzero((operations["message"] != NONE) | matches(operations["name"], collectives.is_comm_kernel))
    own = operations["message"][rows]
    # On the copy engines, one collective is several operations of one operator.
    shared = pick(operator, own)
    collective, first = groups(shared, np.where(shared <= 0, rows, NONE))
    described = pick(kind, own) != NONE
    first = first[described[first]]

    # The kernel of a batch has no description. Its sends and receives were announced before its launch.
    announced, call = events.announcements, lookup(calls["correlation"], operations["correlation"][rows])
    launched = np.flatnonzero((call != NONE) & ~np.isin(call, _graph_launches(calls)))
    launcher, announcer = numbered_together(calls["thread"][call[launched]], announced["thread"])
    following = pick(launched, latest(launcher, -calls["start_ns"][call[launched]], announcer, -announced["start_ns"]))
    taken = (pick(np.asarray(~described, np.int64), following) == 1) & (kind[announced["message"]] != NONE)

    ids, chosen = np.full(len(operations["message"]), NONE), np.append(own[first], announced["message"][taken])
    ids[rows] = collective
    of_message = collective[np.append(first, following[taken])]
    return ids, _table(of_message, kind[chosen], [events.messages[index] for index in chosen.tolist()])


def _graph_launches(calls: Part) -> Ints:
    return np.flatnonzero(matches(calls["name"], api_names.GRAPH_LAUNCH.match))


def _table(collective: Ints, kind: Ints, messages: list[Message]) -> Table:
    def numbers(field: str) -> Ints:
        return np.array([number(getattr(message, field)) for message in messages], np.int64)

    width_of = {dtype: _width(dtype) for dtype in {message.dtype for message in messages}}
    width = np.array([width_of[message.dtype] for message in messages], np.int64)
    # nccl-tests counts an all-gather's output, and a reduce-scatter's input.
    elements = np.maximum(numbers("elements_in"), numbers("elements_out"))
    columns = {
        "collective_id": collective,
        "kind": text(kind, KINDS),
        "group": [None if message.group in (None, "") else str(message.group) for message in messages],
        "group_ranks": [str(message.group_ranks) for message in messages],
        "group_size": numbers("group_size"),
        "sequence": numbers("sequence"),
        "peer": np.select([kind == SEND, kind == RECV], [numbers("target"), numbers("source")], NONE),
        "bytes": np.where((width == NONE) | (elements < 0), NONE, elements * width),
    }
    return schema.table(schema.MESSAGES, [columns])


def _width(dtype: str) -> int:
    bits = _BITS.match(dtype)
    return int(bits[1]) // 8 if bits else _BYTES.get(dtype, NONE)
