"""Reading an assertion such as `copy_overlap >= 60%`. It is parsed, never evaluated."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from hipstream_trace.analysis.metrics.catalog import METRICS, Metric
from hipstream_trace.analysis.model.units import NS_PER, NUMBER, printable
from hipstream_trace.errors import UsageError, suggestion

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
}
_SHAPE = re.compile(rf"\s*(\w+)\s*(<=|>=|==|<|>)\s*({NUMBER})\s*(%|[^\W\d]*)\s*")


@dataclass(frozen=True)
class Assertion:
    text: str
    metric: Metric
    operator: str
    limit: float

    def holds(self, value: float) -> bool:
        return _OPERATORS[self.operator](value, self.limit)


def parse(text: str) -> Assertion:
    found = _SHAPE.fullmatch((text := str(text)).replace("≥", ">=").replace("≤", "<="))
    if not found:
        raise UsageError(
            f"'{printable(text)}' is not an assertion. Write a metric, one of < <= > >= ==, and a limit, "
            "all in quotes so that the shell leaves it whole: 'copy_overlap >= 60%'"
        )
    name, comparison, digits, unit = found.groups()
    metric = METRICS.get(name.lower()) or METRICS.get(f"{name.lower()}_ns")
    if not metric:
        known = [known_name.removesuffix("_ns") for known_name in METRICS]
        raise UsageError(f"there is no metric '{name}'. {suggestion(name.lower().removesuffix('_ns'), known)}")
    limit = _limit(metric, Decimal(digits), unit.lower(), text.strip())
    return Assertion(" ".join(text.split()), metric, comparison, int(limit) if limit == int(limit) else float(limit))


def _limit(metric: Metric, number: Decimal, unit: str, text: str) -> Decimal:
    if metric.unit == "ns":
        if unit not in NS_PER:
            raise UsageError(f"'{text}': {metric.name} is a time, so the limit needs a unit: ns, us, ms or s")
        return number * NS_PER[unit]
    if metric.unit != "ratio":
        if unit:
            raise UsageError(f"'{text}': {metric.name} is a plain number, and takes no unit")
        return number
    share = number / 100 if unit == "%" else number
    if unit not in ("", "%") or share > 1:
        hint = f" Did you mean {number}%?" if not unit and number <= 100 else ""
        raise UsageError(f"'{text}': {metric.name} is a ratio, from 0 to 1 or from 0% to 100%.{hint}")
    return share
