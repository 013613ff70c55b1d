"""The Python API."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from warnings import warn

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis import explain, schema, store, summary
from hipstream_trace.analysis.assertions import render
from hipstream_trace.analysis.assertions.check import Outcome, check
from hipstream_trace.analysis.assertions.rules import make_rules
from hipstream_trace.analysis.columns import Table, text
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.repeats import open_repeats
from hipstream_trace.analysis.report import representative
from hipstream_trace.analysis.selection import Selection, View
from hipstream_trace.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd


class CheckResult:
    """True only if every assertion passed. Printed, it reads like the `check` command's output."""

    def __init__(self, document: summary.Document, location: str) -> None:
        self.outcome: Outcome = document["outcome"]
        self.results: list[dict[str, Any]] = document["results"]
        words = render.as_text(document).replace("--allow-simulated", "allow_simulated=True")
        words = re.sub(r"--ignore-warning (\w+)", r"ignore_warnings=['\1']", words)
        self._text = f"{words}\nThe trace is kept in {location}"

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def __repr__(self) -> str:
        return self._text


class Trace:
    """A trace, or a selected part of one. `load` makes it."""

    def __init__(self, jobs: list[Job], location: str) -> None:
        self._jobs, self._location = jobs, location

    def __repr__(self) -> str:
        return f"<Trace {self._location}>"

    def select(
        self,
        *,
        range: str | None = None,
        device: int | None = None,
        process: str | int | None = None,
        start: str | int | None = None,
        end: str | int | None = None,
        comm: Iterable[str] = (),
    ) -> "Trace":
        """`start` and `end` are `--from` and `--to`: text such as "1.5ms", or nanoseconds."""
        selection = Selection().changed(range, device, process, start, end, comm).within(self._jobs[0].selection)
        return Trace([replace(job, selection=selection) for job in self._jobs], self._location)

    @cached_property
    def kernels(self) -> "pd.DataFrame":
        return self._frame("kernels")

    @cached_property
    def copies(self) -> "pd.DataFrame":
        return self._frame("copies")

    @cached_property
    def calls(self) -> "pd.DataFrame":
        return self._frame("calls")

    @cached_property
    def ranges(self) -> "pd.DataFrame":
        return self._frame("ranges")

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """Read these before trusting the metrics."""
        return list(self._brief["warnings"])

    @property
    def simulated(self) -> bool:
        return bool(self._brief["source"]["simulated"])

    def metrics(self) -> dict[str, int | float | None]:
        """By name. None is unknown."""
        return dict(self._brief["metrics"])

    def check(
        self, *assertions: str, each: bool = False, allow_simulated: bool = False, ignore_warnings: Iterable[str] = ()
    ) -> CheckResult:
        rules = make_rules(assertions, self._jobs[0].selection, each, ignore_warnings)
        return CheckResult(check(self._jobs, rules, allow_simulated), self._location)

    def require(
        self, *assertions: str, each: bool = False, allow_simulated: bool = False, ignore_warnings: Iterable[str] = ()
    ) -> None:
        """Like `check`, but raises AssertionError on a failure and when it cannot tell."""
        __tracebackhide__ = True
        result = self.check(*assertions, each=each, allow_simulated=allow_simulated, ignore_warnings=ignore_warnings)
        if not result:
            raise AssertionError(f"\n{result}")

    def explain(self) -> list[dict[str, Any]]:
        """The findings, largest loss first."""
        return list(explain.explain(self._job)["findings"])

    def export(self, path: str | os.PathLike[str], *, by: Literal["stream", "queue"] = "stream") -> None:
        """Write the Perfetto timeline."""
        from hipstream_trace.analysis.export.timeline import export

        if by not in ("stream", "queue"):
            raise UsageError(f"by must be 'stream' or 'queue', not {by!r}")
        self._job.protect_inputs(Path(path))
        export(self._job, Path(path), by, partial(warn, stacklevel=4))

    @cached_property
    def _job(self) -> Job:
        return representative(self._jobs)[0]

    @cached_property
    def _brief(self) -> summary.Document:
        return summary.summarise(self._job, brief=True)

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        parts = [(process.label, rows) for process, rows in self._job.map(partial(_selected, name), whole=True)]
        tables = [
            rows.append_column("process", text(np.zeros(len(rows), np.int64), [label]))
            for label, rows in parts or [("", store.LAYOUTS[name].empty_table())]
        ]
        # Nullable integers: as floats, timestamps would lose their last digits.
        frame: pd.DataFrame = pa.concat_tables(tables).to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get
        )
        return frame.astype({"start_ns": "int64", "end_ns": "int64"})


def _selected(name: str, view: View) -> Table:
    recording = view.recording
    if name in ("calls", "ranges"):
        return schema.take(getattr(recording, name), view.host_rows(getattr(recording, name)))
    operations = schema.with_columns(recording.operations, category=text(view.categories, schema.CATEGORIES))
    return store.split(replace(recording, operations=schema.take(operations, view.rows)))[name]


def load(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Trace:
    """Open a run directory, a profiler's file, or a folder of them. Raw files are read at once and stay in memory."""
    paths = [Path(each).expanduser() for each in (path, *more)]
    return Trace([job.held() for job in open_repeats(paths)], ", ".join(map(str, paths)))
