"""The fields that we read of XLA's XSpace, by their numbers in tsl/profiler/protobuf/xplane.proto."""

from functools import cache
from typing import Any

from hipstream_trace.errors import TraceError

# A type with a star repeats. Text is read as bytes, since kernels' names need not be UTF-8.
_MESSAGES = {
    "Stat": {
        "id": (1, "int64"),
        "unsigned": (3, "uint64"),
        "signed": (4, "int64"),
        "text": (5, "bytes"),
        "reference": (7, "uint64"),
    },
    "Event": {"id": (1, "int64"), "offset_ps": (2, "int64"), "duration_ps": (3, "int64"), "stats": (4, "Stat*")},
    "Line": {"id": (1, "int64"), "name": (2, "bytes"), "timestamp_ns": (3, "int64"), "events": (4, "Event*")},
    "Named": {"name": (2, "bytes")},
    "Entry": {"key": (1, "int64"), "value": (2, "Named")},
    "Plane": {
        "name": (2, "bytes"),
        "lines": (3, "Line*"),
        "events": (4, "Entry*"),
        "stat_names": (5, "Entry*"),
        "stats": (6, "Stat*"),
    },
    "Space": {"planes": (1, "Plane*"), "warnings": (3, "bytes*"), "hosts": (4, "bytes*")},
}


def parse(content: bytes) -> Any:
    from google.protobuf.message import DecodeError  # other formats start sooner without

    try:
        return _space().FromString(content)
    except DecodeError:
        raise TraceError("the XLA profile is cut short or damaged") from None


@cache
def _space() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file, kinds = descriptor_pb2.FileDescriptorProto(name="xplane.proto"), descriptor_pb2.FieldDescriptorProto
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, spelt) in fields.items():
            kind, label = spelt.rstrip("*"), kinds.LABEL_REPEATED if "*" in spelt else kinds.LABEL_OPTIONAL
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=name, number=number, label=label, **typed)
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Space"))


class Plane:
    """A GPU, the host, or facts about the profile."""

    def __init__(self, message: Any) -> None:
        self.name, self.lines = decoded(message.name), message.lines
        self.event_names = {entry.key: decoded(entry.value.name) for entry in message.events}
        self._words = {entry.key: decoded(entry.value.name) for entry in message.stat_names}
        self.facts = self.stats(message)

    def stats(self, owner: Any) -> dict[str, int | str]:
        return {self._words.get(stat.id, ""): self._value(stat) for stat in owner.stats}

    def _value(self, stat: Any) -> int | str:
        if stat.HasField("reference"):
            return self._words.get(stat.reference, "")
        return decoded(stat.text) if stat.HasField("text") else int(stat.signed or stat.unsigned)


def decoded(text: bytes) -> str:
    return text.decode(errors="replace")
