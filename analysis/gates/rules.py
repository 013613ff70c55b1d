"""Assertions with their scope, from the command line or from a TOML file."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import msgspec
from msgspec import Struct, field

from hipstream_trace.analysis.gates.syntax import Assertion, parse
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.errors import UsageError, suggestion

_TABLE = "hipstream-trace"


@dataclass(frozen=True)
class Rule:
    assertion: Assertion
    selection: Selection
    per_gpu: bool = False
    ignored: frozenset[str] = frozenset()
    """Codes of warnings that the user accepts."""


def warning_codes(codes: Iterable[str]) -> frozenset[str]:
    for code in (codes := frozenset([codes] if isinstance(codes, str) else codes)) - FAULTS.keys():
        raise UsageError(f"there is no warning '{code}'. {suggestion(code, FAULTS, len(FAULTS))}")
    return codes


def make_rules(
    texts: Iterable[str], selection: Selection, per_gpu: bool = False, ignored: Iterable[str] = ()
) -> list[Rule]:
    codes = warning_codes(ignored)
    return [Rule(parse(text), selection, per_gpu, codes) for text in texts]


class _Table(Struct, forbid_unknown_fields=True, rename="kebab"):
    require: list[str] | str = []
    range: list[str] | str | None = None
    steps: str | None = None
    skip: int | None = None
    device: int | None = None
    process: str | int | None = None
    start: str | None = field(name="from", default=None)
    to: str | None = None
    comm: list[str] = []
    kind: str | None = None
    each: bool = False
    ignore_warnings: list[str] = []
    rules: list["_Table"] = []


def read_rules(path: Path, selection: Selection, per_gpu: bool = False, ignored: Iterable[str] = ()) -> list[Rule]:
    """A table's own settings win over those around it, and those over the command line's."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        tools = msgspec.convert(document.pop("tool", {}), dict)
        _refuse_misspelt(tools, document)
        tables = [tools.get(_TABLE, {})]
        tables += [] if path.name == "pyproject.toml" or document.keys() & {"project", "build-system"} else [document]
        found = (_rules(msgspec.convert(table, _Table), selection, per_gpu, list(ignored)) for table in tables)
        rules = [rule for of_table in found for rule in of_table]
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None
    if not rules:
        table = " under [tool.hipstream-trace]" if path.name == "pyproject.toml" else ""
        raise UsageError(f"{path} has no rules. Add{table}: require = ['copy_overlap >= 60%']")
    return rules


def _rules(table: _Table, selection: Selection, per_gpu: bool, ignored: list[str]) -> list[Rule]:
    selection = selection.changed(
        range=table.range,
        steps=table.steps,
        skip=table.skip,
        device=table.device,
        process=table.process,
        start=table.start,
        end=table.to,
        comm=table.comm,
        kind=table.kind,
    )
    per_gpu, ignored = per_gpu or table.each, ignored + table.ignore_warnings
    texts = [table.require] if isinstance(table.require, str) else table.require
    if not texts and not table.rules and table != _Table():
        raise UsageError("a table has settings but no `require`")
    nested = [rule for inner in table.rules for rule in _rules(inner, selection, per_gpu, ignored)]
    return make_rules(texts, selection, per_gpu, ignored) + nested


def _refuse_misspelt(tools: dict[str, object], document: dict[str, object]) -> None:
    """Rules in a table of almost our name would be ignored, and the gate would pass without them."""
    places = [("tool.", name) for name in tools if name != _TABLE] + [("", name) for name in document]
    for outer, table in document.items():
        places += (
            [(f"{outer}.", name) for name in table]
            if outer.lower() in ("tool", "tools") and isinstance(table, dict)
            else []
        )
    for prefix, name in places:
        if get_close_matches(name.lower(), [_TABLE], cutoff=0.75):
            raise UsageError(f"[{prefix}{name}] is not read. Did you mean [tool.{_TABLE}]?")
