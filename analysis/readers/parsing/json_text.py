"""JSON as profilers really write it: with any bytes in its strings, and numbers that are not finite."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from hipstream_trace.analysis.model.units import printable
from hipstream_trace.errors import TraceError

# JSON allows no control character in a string. Outside one, white space stays white, and anything else stays wrong.
_CONTROLS = bytes.maketrans(bytes(range(32)), bytes(32 if code in b"\t\n\r" else ord("?") for code in range(32)))
_NOT_FINITE = rb"-?(?:inf|Infinity|nan|NaN)\b"
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+")|' + _NOT_FINITE)
_SHOWN = 40


class InvalidJsonError(TraceError):
    def __init__(self, message: str, *, cut_short: bool = False) -> None:
        super().__init__(message)
        self.cut_short = cut_short


def sound_text(text: bytes | bytearray) -> bytes:
    return text.decode("utf-8-sig", "replace").encode().translate(_CONTROLS)


def decoded(decoder: "msgspec.json.Decoder[Any]", text: bytes | bytearray, place: Callable[[int], int]) -> Any:
    """`place` tells where a byte of the text is in the file."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        cause, _, byte = str(error).partition(" (byte ")
    if not byte:
        raise InvalidJsonError("the JSON is cut short. Copy the file again, or record again.", cut_short=True)
    at = int(byte.rstrip(")"))
    if re.search(_NOT_FINITE, text[max(at - 4, 0) : at + 10]):
        finite = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"[]".ljust(len(found[0])), text)
        if finite != text:
            return decoded(decoder, finite, place)
    there = " ".join(text[max(at - _SHOWN, 0) : at + _SHOWN].decode(errors="replace").split())
    raise InvalidJsonError(
        f"the JSON is damaged near byte {place(at):,} ({cause.removeprefix('JSON is malformed: ')}), "
        f"where it reads: {printable(there)}\nMend that text, or record again."
    )
