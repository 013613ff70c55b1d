"""The options that several commands share. Nothing heavy is imported here, so that --help is quick."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hipstream_trace.errors import UsageError

if TYPE_CHECKING:
    from hipstream_trace.analysis.gates.verdicts import Limits
    from hipstream_trace.analysis.model.selection import Selection
    from hipstream_trace.analysis.model.tracer_costs import GivenTime
    from hipstream_trace.analysis.traces.pool import Pool
    from hipstream_trace.analysis.traces.trace_set import TraceSet
    from hipstream_trace.cli.recording.plan import Plan

TRACE_HELP = "A run directory, a profiler's file, or a folder of them."
STATUS = {"pass": 0, "fail": 1, "cannot_tell": 3}

Traces = Annotated[list[Path], Argument(metavar="TRACE", help=TRACE_HELP)]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace the run directory if it exists.")]
ForceFile = Annotated[bool, Option("--force", help="Replace an output file that hipstream-trace did not write.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Also write the result as Markdown.")]
Ignored = Annotated[
    list[str] | None, Option("--ignore-warning", metavar="CODE", help="Judge in spite of this warning.")
]
AllowSimulated = Annotated[bool, Option("--allow-simulated", help="Let assertions pass or fail on a simulated run.")]
Each = Annotated[bool, Option("--each", help="Require it of every GPU and rank, not of the total.")]


class Tracks(StrEnum):
    STREAM = "stream"
    QUEUE = "queue"


By = Annotated[Tracks, Option(help="What each GPU track stands for.")]


class Backend(StrEnum):
    AUTO = "auto"
    HIP = "hip"
    CUDA = "cuda"
    SIM = "sim"


BackendOption = Annotated[Backend, Option(help="auto takes the first whose hardware is present.")]


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int | None, Option("--jobs", "-j", min=1, metavar="N", help="Ranks to work on at once.")] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Work on this dask cluster.")] = None

    def pool(self) -> "Pool":
        from hipstream_trace.analysis.traces.pool import Pool
        from hipstream_trace.cli.progress import progress

        return Pool(self.jobs, self.scheduler, progress)


@dataclass(frozen=True)
class Scope:
    range: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only work launched in this range; * matches any text. Repeat it for several."),
    ] = None
    steps: Annotated[
        str | None,
        Option(
            metavar="PATTERN", help="The ranges that are iterations, or auto to infer them. Default: the framework's."
        ),
    ] = None
    skip: Annotated[int | None, Option(metavar="N", min=0, help="Only the steps after the first N.")] = None
    device: Annotated[int | None, Option(metavar="ID", min=0, help="Only this GPU, as the report numbers it.")] = None
    process: Annotated[str | None, Option(metavar="NAME", help="Only this pid, host:pid, host or rankN.")] = None
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Such as 1.5ms from the first GPU operation.")
    ] = None
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Likewise.")] = None
    comm: Annotated[list[str] | None, Option(metavar="REGEX", help="Count these kernels as communication too.")] = None
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="Only the prefill, decode or mixed steps of vLLM or SGLang.")
    ] = None
    category: Annotated[
        list[str] | None, Option(metavar="NAME=REGEX", help="These kernels or operators are a category of your own.")
    ] = None

    def selection(self) -> "Selection":
        from hipstream_trace.analysis.model.selection import Selection

        return Selection().changed(
            range=self.range or None,
            steps=self.steps,
            skip=self.skip,
            device=self.device,
            process=self.process,
            start=self.start,
            end=self.end,
            comm=self.comm or (),
            kind=self.kind,
            category=self.category or (),
        )

    def open(self, paths: list[Path], workers: Workers) -> list["TraceSet"]:
        """A set per repeat."""
        from hipstream_trace.analysis.traces.search import open_repeats

        return open_repeats(paths, self.selection(), workers.pool())

    def words(self) -> list[str]:
        """The options as typed, for the next command."""
        given = {
            "steps": self.steps,
            "skip": self.skip,
            "device": self.device,
            "process": self.process,
            "from": self.start,
            "to": self.end,
            "kind": self.kind,
        }
        pairs = [
            *(("range", name) for name in self.range or ()),
            *given.items(),
            *(("comm", pattern) for pattern in self.comm or ()),
            *(("category", words) for words in self.category or ()),
        ]
        return [word for name, value in pairs if value is not None for word in (f"--{name}", str(value))]


@dataclass(frozen=True)
class Timed:
    untraced_step: Annotated[
        str | None, Option(metavar="TIME", help="A step's time without the tracer, such as 31.6ms.")
    ] = None
    untraced_time: Annotated[
        str | None, Option(metavar="TIME", help="The wall time of the selected work without the tracer.")
    ] = None
    as_traced: Annotated[bool, Option("--as-traced", help="Keep the tracer's cost in, to compare with a trace.")] = (
        False
    )

    def known(self) -> "GivenTime":
        from hipstream_trace.analysis.model.tracer_costs import GivenTime

        return GivenTime.parse(self.untraced_step, self.untraced_time, self.as_traced)

    def words(self) -> list[str]:
        """The options as typed, for the next command."""
        times = {"--untraced-step": self.untraced_step, "--untraced-time": self.untraced_time}
        return [word for name, time in times.items() if time for word in (name, time)] + [
            "--as-traced"
        ] * self.as_traced


@dataclass(frozen=True)
class Running:
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: runs/<name>-<timestamp>.")
    ] = None
    force: Force = False
    env: Annotated[list[str] | None, Option(metavar="K=V", help="An environment variable for the run.")] = None
    timeout: Annotated[str | None, Option(metavar="TIME", help="Stop a run after this long, such as 30s.")] = None
    repeat: Annotated[int, Option(metavar="N", min=1, help="Run N times, for a median and a spread.")] = 1

    def applied_to(self, plan: "Plan", *, quiet: bool) -> "Plan":
        from hipstream_trace.cli.recording.plan import seconds

        return replace(plan, timeout=seconds(self.timeout), repeats=self.repeat, quiet=quiet)


@dataclass(frozen=True)
class Gate:
    require: Annotated[
        list[str] | None, Option(metavar="ASSERTION", help="Check it, such as 'copy_overlap >= 60%'.")
    ] = None
    each: Each = False
    allow_simulated: AllowSimulated = False
    ignored: Ignored = None


@dataclass(frozen=True)
class Tolerances:
    max_span_growth: Annotated[
        str, Option(metavar="PERCENT", help="Fail if the wall time or the mean step grows by more.")
    ] = "5%"
    max_overlap_drop: Annotated[str, Option(metavar="POINTS", help="Fail if an overlap ratio drops by more.")] = "5"
    ignored: Ignored = None

    def limits(self) -> "Limits":
        from hipstream_trace.analysis.gates.rules import warning_codes
        from hipstream_trace.analysis.gates.verdicts import Limits

        growth = _share("--max-span-growth", self.max_span_growth)
        return Limits(growth, _share("--max-overlap-drop", self.max_overlap_drop), warning_codes(self.ignored or ()))


def _share(option: str, percentage: str) -> float:
    try:
        number = float(percentage.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise UsageError(f"{option} takes a percentage such as 5%, not '{percentage}'")
    if 0 < number < 1 and "%" not in percentage:
        raise UsageError(f"{option} {percentage} is ambiguous: write {number:g}% or {100 * number:g}%")
    return number / 100


def assignments(option: str, pairs: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name := name.strip()) or not equals:
            raise UsageError(f"{option} takes NAME=VALUE, not '{pair}'")
        if found.setdefault(name, value) != value:
            raise UsageError(f"{option} gives {name} twice")
    return found


def with_option_groups(command: Callable[..., None], before: Callable[[list[Path]], None]) -> Callable[..., None]:
    """Typer has no shared options, so each parameter that is a dataclass is spread into its fields.

    `before` gets the paths among the arguments.
    """
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {option.name: option.annotation for option in own if is_dataclass(option.annotation)}

    @wraps(command)
    def gathered(**values: Any) -> None:
        given = [item for value in values.values() for item in (value if isinstance(value, list) else [value])]
        before([item for item in given if isinstance(item, Path)])
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in group.__dataclass_fields__})
        command(**values)

    spread = [option for option in own if option.name not in groups]
    spread += [option for group in groups.values() for option in inspect.signature(group).parameters.values()]
    gathered.__signature__ = inspect.Signature([option.replace(kind=option.KEYWORD_ONLY) for option in spread])  # type: ignore[attr-defined]
    gathered.__annotations__ = {option.name: option.annotation for option in spread}
    return gathered
