"""All the processes of a trace, and the one way to run something on each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from msgspec import structs

from hipstream_trace.analysis.model.columns import labels
from hipstream_trace.analysis.model.inference import runs_of_kind
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.selection import AUTO, NothingSelectedError, Selection, named
from hipstream_trace.analysis.model.units import counted, printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Waiting
from hipstream_trace.analysis.readers import remedy_for
from hipstream_trace.analysis.results import PassedOver, Run
from hipstream_trace.analysis.store.source import StoredSource
from hipstream_trace.analysis.traces.identity import distinct_and_labelled
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.errors import suggestion

T = TypeVar("T")
_NAMES_OFFERED = 200


class RecordingSource(Protocol):
    @property
    def container(self) -> str: ...
    @property
    def name(self) -> str: ...
    def size(self) -> int: ...
    def read(self, only: Selection | None = None) -> list[Recording]: ...


@dataclass(frozen=True)
class HeldSource:
    """A source that has been read, and stays in memory."""

    container: str
    name: str
    recordings: list[Recording]

    def size(self) -> int:
        return 0

    def read(self, only: Selection | None = None) -> list[Recording]:
        return self.recordings


@dataclass(frozen=True)
class _Visit(Generic[T]):
    result: list[T]
    """Empty if the selection does not want this process."""
    matched: set[str] = field(default_factory=set)
    """Those of the selection's range patterns that name a range."""
    steps: int = 0
    range_names: list[str] = field(default_factory=list)
    has_kind: bool = False


@dataclass(frozen=True)
class TraceSet:
    sources: Sequence[RecordingSource]
    root: Path = Path()
    passed_over: list[PassedOver] = field(default_factory=list)
    inputs: Sequence[Path] = ()
    run: Run | None = None
    complete: bool = True
    separate_runs: int = 0
    """How many were started apart by `run` or `record`, if several."""
    selection: Selection = field(default_factory=Selection)
    pool: Pool = field(default_factory=Pool)
    waiting: Mapping[str, Waiting] = field(default_factory=dict)
    """By each process's `source`, once the job's collectives have been matched."""

    def size(self) -> int:
        return sum(source.size() for source in self.sources)

    def largest_stored_process(self) -> int:
        """In operations. A raw file does not tell until it is read."""
        return max(
            (source.process.operation_count for source in self.sources if isinstance(source, StoredSource)), default=0
        )

    def may_be_a_job(self) -> bool:
        """Whether it may have several processes, or collectives between the GPUs of one."""
        if len(self.sources) != 1:
            return bool(self.sources)
        if isinstance(source := self.sources[0], HeldSource):
            processes = [recording.process for recording in source.recordings]
        elif isinstance(source, StoredSource) and source.has_current_tables:
            processes = [source.process]
        else:
            return True
        return len(processes) > 1 or any(
            len(process.devices) > 1 and (process.communicates or self.selection.comm) for process in processes
        )

    def by_source(self, of_processes: Mapping[str, T]) -> list[tuple[RecordingSource, dict[str, T]]]:
        """A worker is sent only what belongs to its own source's processes."""
        by_name: dict[str, dict[str, T]] = defaultdict(dict)
        for source, value in of_processes.items():
            by_name[source][source] = by_name[source.rpartition("#")[0]][source] = value
        return [(source, by_name[source.name]) for source in self.sources]

    def of_measured_phases(self) -> "TraceSet":
        """A workload is judged without its set-up and its validation, unless the user chose what to look at."""
        if self.selection.narrows or not self.run or not self.run.timings or not self.complete:
            return self
        phases = dict.fromkeys(timing.range for timing in self.run.timings)
        return replace(self, selection=self.selection.changed(range=phases))

    def of_all_processes(self) -> "TraceSet":
        return replace(self, selection=structs.replace(self.selection, process=None))

    def held(self) -> "TraceSet":
        """The same set with its raw files read, for one who will ask more than once."""
        here = replace(self.pool, jobs=1, scheduler=None)
        return replace(self, sources=here.map(_held, self.sources, self.size()))

    def held_if_single(self) -> "TraceSet":
        """Several are not held, so that memory follows the largest rank and not the job."""
        return self.held() if len(self.sources) == 1 and not self.pool.scheduler else self

    def map(self, task: Callable[[View], T]) -> list[tuple[Process, T]]:
        """Runs the task on each selected process."""
        return self._map(task, None)

    def measure(self, task: Callable[[View], T]) -> list[tuple[Process, T]]:
        """Like `map`, but reads only the rows and columns that the selection's metrics need."""
        return self._map(task, self.selection)

    def _map(self, task: Callable[[View], T], only: Selection | None) -> list[tuple[Process, T]]:
        visit = partial(_visit, task, self.selection, only, len(self.sources) > 1)
        found = [
            item for of_source in self.pool.map(visit, self.by_source(self.waiting), self.size()) for item in of_source
        ]
        visits = distinct_and_labelled(found, self.passed_over)
        self._require_a_match(visits)
        return [(process, result) for process, visited in visits for result in visited.result]

    def views(self, processes: list[Process]) -> Iterator[View]:
        """These processes of an earlier `map`, whole, and one at a time."""
        labels_by_source = {process.source: process.label for process in processes}
        names = {*labels_by_source, *(source.rpartition("#")[0] for source in labels_by_source)}
        for source in (source for source in self.sources if source.name in names):
            for recording in source.read():
                if recording.process.source in labels_by_source:
                    recording.process.label = labels_by_source.pop(recording.process.source)
                    yield View(recording, self.selection, self.waiting.get(recording.process.source))

    def _require_a_match(self, visits: list[tuple[Process, _Visit[T]]]) -> None:
        wanted = self.selection
        chosen = [(process, visit) for process, visit in visits if visit.result]
        if wanted.process is not None and not chosen:
            known = [printable(process.names().get("rank", process.label)) for process, _ in visits]
            raise NothingSelectedError(f"no process is called '{wanted.process}'. {suggestion(wanted.process, known)}")
        devices = sorted({device for process, _ in chosen for device in process.devices})
        if wanted.device is not None and wanted.device not in devices:
            known = [str(device) for device in devices]
            raise NothingSelectedError(f"no work ran on GPU {wanted.device}. {suggestion('', known)}")
        names = list(dict.fromkeys(printable(name, 60) for _, visit in chosen for name in visit.range_names))

        def no_range(pattern: str) -> NothingSelectedError:
            advice = next((remedy_for(process, "ranges") for process, _ in chosen), "")
            hint = suggestion(pattern, names) if names else f"The trace has no ranges. {advice}".strip()
            return NothingSelectedError(f"no range is called '{pattern}'. {hint}")

        for pattern in (*wanted.ranges, *([wanted.steps] if wanted.steps and wanted.steps != AUTO else [])):
            if not any(pattern in visit.matched for _, visit in chosen):
                raise no_range(pattern)
        if wanted.kind and not any(visit.has_kind for _, visit in chosen):
            raise NothingSelectedError(f"there is no {wanted.kind} step. Only vLLM's and SGLang's steps have a kind.")
        steps = max((visit.steps for _, visit in chosen), default=0)
        if wanted.skip is not None and steps <= wanted.skip:
            hint = "" if steps else " Name their ranges with --steps, or try --steps auto."
            raise NothingSelectedError(
                f"--skip {wanted.skip} leaves nothing: there are {counted(steps, 'step')}.{hint}"
            )


def inputs_of(trace_sets: Iterable[TraceSet]) -> list[Path]:
    return [file for trace_set in trace_sets for file in trace_set.inputs]


def _held(source: RecordingSource) -> RecordingSource:
    if isinstance(source, StoredSource):
        return source
    return HeldSource(source.container, source.name, source.read())


def _visit(
    task: Callable[[View], T],
    selection: Selection,
    only: Selection | None,
    has_peers: bool,
    item: tuple[RecordingSource, dict[str, Waiting]],
) -> list[tuple[Process, str, _Visit[T]]]:
    (source, waiting), visits = item, []
    for recording in source.read(only):
        visit = _Visit[T]([])
        if selection.wants(recording.process):
            view = View(
                recording,
                selection,
                waiting.get(recording.process.source),
                has_peers=has_peers or recording.process.shares_file,
            )
            patterns = {*selection.ranges, selection.steps or AUTO} - ({AUTO} - {*selection.ranges})
            matched = {pattern for pattern in patterns if named(recording.ranges, pattern).any()}
            names = _range_names(recording) if patterns - matched else []
            has_kind = bool(selection.kind and len(runs_of_kind(recording.ranges, selection.kind)))
            visit = _Visit([task(view)], matched, len(view.steps), names, has_kind)
        visits.append((recording.process, source.container, visit))
    return visits


def _range_names(recording: Recording) -> list[str]:
    codes, names = labels(recording.ranges["name"])
    return [names[code] for code in dict.fromkeys(codes[: 50 * _NAMES_OFFERED].tolist())][:_NAMES_OFFERED]
