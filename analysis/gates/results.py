"""What `check`, `compare`, `sweep` and `history` find. The fields are the JSON keys."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from hipstream_trace.analysis.explain.results import Finding
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.results import Analysis, Result, Run, Source, Spread, TraceWarning, Values
from hipstream_trace.analysis.store.history import Entry

Outcome: TypeAlias = Literal["pass", "fail", "cannot_tell"]


def worst(outcomes: Iterable[Outcome | None]) -> Outcome:
    found = set(outcomes)
    return "fail" if "fail" in found else "cannot_tell" if "cannot_tell" in found else "pass"


class Place(Result, frozen=True):
    what: str
    device: int
    from_ns: int
    to_ns: int
    """Both from the process's first GPU operation."""
    process: str = ""
    rank: int | None = None


class Doubt(Result, frozen=True):
    """Why a gate cannot tell."""

    message: str
    warning: str | None = None
    count: int | None = None
    """The code and the count of the warning behind it."""
    accepted_by: Literal["ignore_warnings", "allow_simulated"] | None = None

    def words(self, *, in_python: bool = False) -> str:
        """With the option, or Python's argument, that accepts it."""
        if self.accepted_by == "ignore_warnings":
            option = f"ignore_warnings=['{self.warning}']" if in_python else f"--ignore-warning {self.warning}"
        else:
            option = "allow_simulated=True" if in_python else "--allow-simulated"
        return f"{self.message} To accept that: {option}" if self.accepted_by else self.message


class Judgement(Result, frozen=True, kw_only=True):
    """Of one assertion, on the whole trace or on one GPU."""

    assertion: str
    metric: str
    operator: str
    limit: float
    outcome: Outcome
    value: float | None = None
    spread: Spread | None = None
    reason: str | None = None
    doubt: Doubt | None = None
    process: str | None = None
    device: int | None = None
    rank: int | None = None
    where: Place | None = None
    selection: Selection


class Check(Result, frozen=True):
    schema_version: int
    source: Source
    warnings: list[TraceWarning]
    outcome: Outcome
    repeats: int
    results: list[Judgement]
    findings: list[Finding] | None
    """None if nothing failed, or the trace is too large to explain unasked."""


class RecordedRun(Analysis, frozen=True, kw_only=True):
    """What `run` and `record` print."""

    directory: str
    check: Check | None


class RecordedRuns(Result, frozen=True):
    schema_version: int
    runs: list[RecordedRun]


class ComparedSide(Result, frozen=True):
    source: Source
    run: Run | None
    warnings: list[TraceWarning]
    repeats: int
    gpus: int


class ComparedMetric(Result, frozen=True):
    name: str
    base: float | None
    new: float | None
    base_spread: Spread | None
    new_spread: Spread | None
    outcome: Outcome | None
    """None for a metric that is not judged."""
    reason: str | None
    samples: int | None = None
    """For a launch figure, how many the side with fewer has."""


class MovedTime(Result, frozen=True):
    name: str
    base_ns: int | None
    new_ns: int | None
    change_ns: int


class Comparison(Result, frozen=True):
    schema_version: int
    outcome: Outcome
    reason: str | None
    simulated: bool
    selection: Selection
    base: ComparedSide | None = None
    new: ComparedSide | None = None
    metrics: list[ComparedMetric] = []
    kernels: list[MovedTime] = []
    ranges: list[MovedTime] = []
    differences: list[str] = []
    kernels_moved: int = 0
    ranges_moved: int = 0
    """How many changed at all. The lists hold only those that changed most."""
    per_step: bool = False
    """Whether the next four are the times of a mean step."""
    categories: list[MovedTime] = []
    operators: list[MovedTime] = []
    shapes: list[MovedTime] = []
    time_budget: list[MovedTime] = []
    kinds: list["Comparison"] = []
    """With several kinds of inference step, one for each. The fields above then repeat the one that fares worst."""


class SweepPoint(Result, frozen=True):
    values: dict[str, str]
    run: str
    repeats: int
    failure: str | None
    warnings: list[str]
    metrics: Values
    span_spread: Spread | None


class Sweep(Result, frozen=True):
    schema_version: int
    subject: str
    simulated: bool
    axes: list[str]
    rows: list[SweepPoint]
    directory: str


class History(Result, frozen=True):
    schema_version: int
    runs: list[Entry]


class Trend(Result, frozen=True):
    """Of one metric over a history."""

    metric: str
    outcome: Outcome | None
    """None if it is not judged."""
    runs: int
    limit: float
    change: float | None = None
    """A share of the earlier time, or a difference of ratios."""
    began: str | None = None
    """The label of the first run that is worse."""
    reason: str | None = None


class HistoryCheck(Result, frozen=True):
    schema_version: int
    outcome: Outcome
    reason: str | None
    latest: str
    origin: str | None
    runs: int
    trends: list[Trend]
