"""The readers: the only code that knows a profiler's file format."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from hipstream_trace.analysis.prepare import prepare
from hipstream_trace.analysis.readers.files import blaming
from hipstream_trace.analysis.schema import CALLS, Recording
from hipstream_trace.analysis.selection import Selection

# Richest first: of one run saved in two formats, the earlier one here is read.
READERS = {
    "rocpd": "rocpd",
    "json": "rocprof_json",
    "csv": "rocprof_csv",
    "pftrace": "pftrace",
    "events": "events",
    "kineto": "kineto",
}


@dataclass(frozen=True)
class RawSource:
    """One file, or the CSV files of one run."""

    container: str
    files: tuple[Path, ...]
    name: str
    rank: int | None = None

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def read(self, only: Selection | None = None) -> list[Recording]:
        reader: Callable[..., list[Recording]] = import_module(f"{__name__}.{READERS[self.container]}").read
        recordings = reader(*self.files)
        for index, recording in enumerate(recordings):
            process = recording.process
            process.source = self.name if len(recordings) == 1 else f"{self.name}#{index + 1}"
            if process.rank is None and len(recordings) == 1:
                process.rank = self.rank
            with blaming(self.files[0]):
                prepare(recording)
            if only:  # the operations now hold all that metrics need of the calls, which are most of the memory
                recording.calls = CALLS.empty_table()
        return recordings
