"""The list of what-ifs. `predict`'s options, its Python keywords and its JSON all come from it."""

from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from msgspec import Struct

from hipstream_trace.analysis.model.causes import Cause


@dataclass(frozen=True)
class Asked:
    """How users ask for a what-if."""

    module: str
    """Where its WHAT_IF is, below `analysis`. It loads only when it is used, so that --help stays quick."""
    option: str
    given_as: Any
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
    """A field for each what-if, in the order in which they are applied."""

    speedups: Annotated[
        tuple[Speedup, ...],
        Asked(
            "graph.edits.speedup", "--speedup", list[str], "REGEX=FACTOR", "These kernels run that many times faster."
        ),
    ] = ()
    without: Annotated[
        tuple[str, ...],
        Asked("explain.removal", "--without", list[str], "CAUSE", "Remove this cause, as explain names it."),
    ] = ()
    streams: Annotated[
        int | None, Asked("graph.edits.streams", "--streams", int, "N", "Deal the repeating chunks over N streams.")
    ] = None
    queues: Annotated[
        int | None, Asked("graph.edits.queues", "--queues", int, "N", "The streams share N hardware queues.")
    ] = None
    graph: Annotated[
        bool, Asked("graph.edits.graph_launch", "--graph", bool, None, "Launch each run of launches as one graph.")
    ] = False
    link_bytes_per_second: Annotated[
        int | None,
        Asked(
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


WHAT_IFS: dict[str, Asked] = {
    field: hint.__metadata__[0] for field, hint in get_type_hints(Changes, include_extras=True).items()
}
