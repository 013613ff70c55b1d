"""The Python API."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from warnings import warn

import msgspec
import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.explain.breakdown import breakdown
from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT, explain
from hipstream_trace.analysis.explain.prediction import predict
from hipstream_trace.analysis.explain.what_ifs import parse_changes
from hipstream_trace.analysis.gates.check import check
from hipstream_trace.analysis.gates.results import Check, Outcome
from hipstream_trace.analysis.gates.rules import make_rules, warning_codes
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.breakdown.grouping import By
from hipstream_trace.analysis.metrics.repeats import representative
from hipstream_trace.analysis.model.changes import WHAT_IFS
from hipstream_trace.analysis.model.columns import Table, text
from hipstream_trace.analysis.model.peaks import GivenPeaks
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.render import check_text
from hipstream_trace.analysis.render.report import gather
from hipstream_trace.analysis.results import Analysis, BreakdownRow, Result
from hipstream_trace.analysis.store.layout import LAYOUTS, selected_table
from hipstream_trace.analysis.store.output_files import Kind, OutputFile, require_safe
from hipstream_trace.analysis.traces.search import open_repeats
from hipstream_trace.analysis.traces.trace_set import TraceSet, inputs_of
from hipstream_trace.errors import TraceError, UsageError

if TYPE_CHECKING:
    import pandas as pd


class CheckResult:
    """True only if every assertion passed. Printed, it reads like the `check` command's output."""

    def __init__(self, found: Check, location: str) -> None:
        self.outcome: Outcome = found.outcome
        self.results: list[dict[str, Any]] = _as_dicts(found.results)
        remarks = check_text.as_remarks(found, in_python=True)
        lines = [" " * 6 * (remark.tone == "detail") + remark.text for remark in remarks]
        self._text = "\n".join([*lines, f"The trace is kept in {location}"])

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def __repr__(self) -> str:
        return self._text


class Trace:
    """A trace, or a selected part of one. `load` makes it."""

    def __init__(self, repeats: list[TraceSet], location: str) -> None:
        self._repeats, self._location = repeats, location

    def __repr__(self) -> str:
        return f"<Trace {self._location}>"

    def _repr_html_(self) -> str:
        from hipstream_trace.analysis.render.html.pages import notebook_cell

        return notebook_cell(gather(self._repeats, None, UNASKED_LIMIT), [self._location])

    def select(
        self,
        *,
        range: str | Iterable[str] | None = None,
        steps: str | None = None,
        skip: int | None = None,
        device: int | None = None,
        process: str | int | None = None,
        start: str | int | None = None,
        end: str | int | None = None,
        comm: Iterable[str] = (),
        kind: str | None = None,
        category: Iterable[str] = (),
    ) -> "Trace":
        """`start` and `end` are `--from` and `--to`: text such as "1.5ms", or nanoseconds."""
        selection = Selection().changed(
            range=range,
            steps=steps,
            skip=skip,
            device=device,
            process=process,
            start=start,
            end=end,
            comm=comm,
            kind=kind,
            category=category,
        )
        selection = selection.within(self._repeats[0].selection)
        return Trace([replace(repeat, selection=selection) for repeat in self._repeats], self._location)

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

    @cached_property
    def counters(self) -> "pd.DataFrame":
        """A row for each value of a hardware counter. `kernel_id` is the `id` of a kernel, or of a blit copy."""
        return self.sql("FROM counters ORDER BY rank, process, kernel_id, name")

    @cached_property
    def steps(self) -> "pd.DataFrame":
        """A row for each step of each process."""
        return self.sql("FROM steps ORDER BY rank, process, step")

    @cached_property
    def collectives(self) -> "pd.DataFrame":
        """A row for each collective of each process, with its wait for the others and its transfer."""
        return self.sql("FROM collectives ORDER BY rank, process, start_ns, peer")

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """Read these before trusting the metrics."""
        return _as_dicts(self._brief.warnings)

    @property
    def simulated(self) -> bool:
        return self._brief.source.simulated

    def metrics(self) -> dict[str, int | float | None]:
        """By name. None is unknown."""
        return dict(self._brief.metrics)

    def check(
        self, *assertions: str, each: bool = False, allow_simulated: bool = False, ignore_warnings: Iterable[str] = ()
    ) -> CheckResult:
        rules = make_rules(assertions, self._repeats[0].selection, each, ignore_warnings)
        return CheckResult(check(self._repeats, rules, allow_simulated), self._location)

    def require(
        self, *assertions: str, each: bool = False, allow_simulated: bool = False, ignore_warnings: Iterable[str] = ()
    ) -> None:
        """Like `check`, but raises AssertionError on a failure and when it cannot tell."""
        __tracebackhide__ = True
        result = self.check(*assertions, each=each, allow_simulated=allow_simulated, ignore_warnings=ignore_warnings)
        if not result:
            raise AssertionError(f"\n{result}")

    def explain(
        self, *, untraced_step: str | int | None = None, untraced_time: str | int | None = None, as_traced: bool = False
    ) -> list[dict[str, Any]]:
        """The findings, largest loss first. A time is text such as "31.6ms", or nanoseconds."""
        return _as_dicts(explain(self._trace_set, GivenTime.parse(untraced_step, untraced_time, as_traced)).findings)

    def predict(
        self,
        *,
        untraced_step: str | int | None = None,
        untraced_time: str | int | None = None,
        as_traced: bool = False,
        ignore_warnings: Iterable[str] = (),
        **changes: Any,
    ) -> dict[str, Any]:
        """What `predict --json` prints. The keywords are that command's options, such as `without` and `speedup`. It
        raises TraceError if the trace cannot support a prediction."""
        known = GivenTime.parse(untraced_step, untraced_time, as_traced)
        prediction = predict(self._trace_set, parse_changes(changes), known, warning_codes(ignore_warnings))
        if prediction.reason:
            raise TraceError(f"this trace cannot support a prediction. {prediction.reason}")
        return _as_dicts([prediction])[0]

    def breakdown(
        self,
        by: By = "category",
        *,
        peak_flops: str | float | None = None,
        peak_bandwidth: str | float | None = None,
        untraced_step: str | int | None = None,
        untraced_time: str | int | None = None,
        as_traced: bool = False,
    ) -> "pd.DataFrame":
        """The rows of `breakdown --json`, whose other keys are in the frame's `attrs`. Rates are per second."""
        import pandas as pd

        peaks, known = (
            GivenPeaks.parse(peak_flops, peak_bandwidth),
            GivenTime.parse(untraced_step, untraced_time, as_traced),
        )
        found = _as_dicts([breakdown(self._trace_set, by, peaks, known)])[0]
        frame = pd.DataFrame(found.pop("rows"), columns=BreakdownRow.__struct_fields__, dtype=object).convert_dtypes()
        frame.attrs.update(found)
        return frame

    def sql(self, query: str) -> "pd.DataFrame":
        """DuckDB's SQL over kernels, copies, calls, ranges, counters, steps and collectives."""
        from hipstream_trace.analysis.sql.engine import ask

        with ask(self._trace_set, query) as answer:
            return _as_frame(answer.table())

    def export(
        self, path: str | os.PathLike[str], *, by: Literal["stream", "queue"] = "stream", force: bool = False
    ) -> None:
        """Write the Perfetto timeline. Without `force`, it replaces only an earlier timeline of ours."""
        from hipstream_trace.analysis.render.perfetto.timeline import export

        if by not in ("stream", "queue"):
            raise UsageError(f"by must be 'stream' or 'queue', not {by!r}")
        output = OutputFile(Path(path), Kind.TIMELINE, force)
        require_safe([output], inputs_of(self._repeats))
        export(self._trace_set, output, by, partial(warn, stacklevel=4))

    @cached_property
    def _trace_set(self) -> TraceSet:
        return representative(self._repeats)[0]

    @cached_property
    def _brief(self) -> Analysis:
        return summary.summarise(self._trace_set, brief=True)

    def _frame(self, name: str) -> "pd.DataFrame":
        found = self._trace_set.map(partial(selected_table, name))
        parts = [(process.label, rows) for process, rows in found]
        tables = [
            rows.append_column("process", text(np.zeros(len(rows), np.int64), [label]))
            for label, rows in parts or [("", LAYOUTS[name].empty_table())]
        ]
        return _as_frame(pa.concat_tables(tables)).astype({"id": "int64", "start_ns": "int64", "end_ns": "int64"})


def _with_what_ifs(method: Callable[..., object]) -> Signature:
    """So that help() and editors show the keywords that `**changes` stands for."""
    own, *others, _ = signature(method).parameters.values()
    keywords = [Parameter(asked.keyword, Parameter.KEYWORD_ONLY, default=None) for asked in WHAT_IFS.values()]
    return signature(method).replace(parameters=[own, *keywords, *others])


Trace.predict.__signature__ = _with_what_ifs(Trace.predict)  # type: ignore[attr-defined]


def _as_frame(rows: Table) -> "pd.DataFrame":
    """With nullable integers: as floats, timestamps would lose their last digits."""
    import pandas as pd

    frame: pd.DataFrame = rows.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get)
    return frame


def _as_dicts(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The API gives what `--json` prints."""
    return msgspec.json.decode(msgspec.json.encode(results), type=list[dict[str, Any]])


def load(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Trace:
    """Open a run directory, a profiler's file, or a folder of them. Raw files are read at once and stay in memory."""
    paths = [Path(given).expanduser() for given in (path, *more)]
    return Trace([repeat.held() for repeat in open_repeats(paths)], ", ".join(map(str, paths)))
