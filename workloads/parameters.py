"""Workload parameters: frozen dataclasses whose fields carry their help and limits."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

from hipstream_trace.errors import UsageError, suggestion

T = TypeVar("T")

_LARGEST = 2**31 - 1
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def parameter(default: T, help: str, *, least: int = 1, most: int = _LARGEST, choices: tuple[str, ...] = ()) -> T:
    return field(default=default, metadata={"help": help, "least": least, "most": most, "choices": choices})


def configure(kind: type[Any], settings: Mapping[str, str]) -> Any:
    """The parameters, with each NAME=VALUE of `--set` parsed and checked."""
    known = {definition.name: definition for definition in fields(kind)}
    values = {}
    for name, text in settings.items():
        if name not in known:
            raise UsageError(f"there is no parameter '{name}'. {suggestion(name, known)}")
        values[name] = _parse(known[name], text.strip())
    return kind(**values)


@dataclass(frozen=True)
class Description:
    name: str
    default: str
    help: str


def describe(definition: Field[Any]) -> Description:
    choices = ", ".join(definition.metadata["choices"])
    help = definition.metadata["help"] + (f": {choices}" if choices else "")
    return Description(definition.name, spell(definition.default), help)


def spell(value: object) -> str:
    """A value as `--set` takes it."""
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value).lower()


def _parse(definition: Field[Any], text: str) -> object:
    match definition.default:
        case bool():
            return _TRUTH[_choice(definition.name, text, tuple(_TRUTH))]
        case str():
            return _choice(definition.name, text, definition.metadata["choices"])
        case tuple():
            return tuple(_whole_number(definition, part) for part in text.split(","))
        case float():
            return float(_number(definition, text))
        case _:
            return _whole_number(definition, text)


def _choice(name: str, text: str, choices: tuple[str, ...]) -> str:
    if text.lower() not in choices:
        raise UsageError(f"{name} cannot be '{text}'. {suggestion(text, choices)}")
    return text.lower()


def _number(definition: Field[Any], text: str) -> Decimal:
    least, most = definition.metadata["least"], definition.metadata["most"]
    try:
        if least <= (number := Decimal(text)) <= most:
            return number
    except InvalidOperation:
        raise UsageError(f"{definition.name} takes a number, not '{text}'") from None
    raise UsageError(f"{definition.name} must be from {least:,} to {most:,}, not {text}")


def _whole_number(definition: Field[Any], text: str) -> int:
    number = _number(definition, text)
    if number != int(number):
        raise UsageError(f"{definition.name} takes a whole number, not '{text}'")
    return int(number)
