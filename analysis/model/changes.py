"""The list of what-ifs. `predict`'s options, its Python keywords and its JSON all come from it."""

from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from msgspec import Struct

from hipstream_trace.analysis.model.causes import Cause


@dataclass(frozen=True)
class OptionSpec:
    """How users ask for a what-if."""

    module: str
    """Where its WHAT_IF is, below `analysis`. It loads only when it is used, so that --help stays quick."""
    option: str
    given_as: Any
    """The type that the command line converts the option to, before the what-if parses it."""
    metavar: str | None
    help: str
    acts_alone: bool = True
    """False for one that only says how another what-if acts."""

    @property
    def keyword(self) -> str:
        return self.option.removeprefix("--").replace("-", "_")


class Speedup(Struct, frozen=True):
    pattern: str
    factor: float


class Changes(Struct, frozen=True):
    """Has a field for each what-if. One whose value is 0, empty or None was not asked for.

    They are applied in this order. A later edit works on the result of the earlier ones, and may replace their values.
    """

    comm_bytes_per_second: Annotated[
        int | None,
        OptionSpec(
            "graph.edits.comm_bandwidth",
            "--comm-bandwidth",
            str,
            "RATE",
            "Collectives transfer at this bus bandwidth, such as 300GB/s.",
        ),
    ] = None
    speedups: Annotated[
        tuple[Speedup, ...],
        OptionSpec(
            "graph.edits.speedup",
            "--speedup",
            list[str],
            "REGEX=FACTOR",
            "These kernels run that many times faster. In place of REGEX: category:NAME or operator:NAME.",
        ),
    ] = ()
    without: Annotated[
        tuple[str, ...],
        OptionSpec("explain.removal", "--without", list[str], "CAUSE", "Remove this cause, as explain names it."),
    ] = ()
    streams: Annotated[
        int | None,
        OptionSpec("graph.edits.streams", "--streams", int, "N", "Deal the repeating chunks over N streams."),
    ] = None
    queues: Annotated[
        int | None, OptionSpec("graph.edits.queues", "--queues", int, "N", "The streams share N hardware queues.")
    ] = None
    graph: Annotated[
        bool, OptionSpec("graph.edits.graph_launch", "--graph", bool, None, "Launch each run of launches as one graph.")
    ] = False
    link_bytes_per_second: Annotated[
        int | None,
        OptionSpec(
            "graph.edits.link_bandwidth",
            "--link-bandwidth",
            str,
            "RATE",
            "What pageable copies reach once pinned, such as 55GB/s.",
            acts_alone=False,
        ),
    ] = None

    @property
    def any(self) -> bool:
        return any(getattr(self, field) for field, asked in WHAT_IFS.items() if asked.acts_alone)

    def removes(self, cause: Cause) -> bool:
        return cause.label in self.without


WHAT_IFS: dict[str, OptionSpec] = {
    field: hint.__metadata__[0] for field, hint in get_type_hints(Changes, include_extras=True).items()
}
