"""Running a query in a DuckDB that can reach nothing but the trace's tables."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, TypeAlias, TypeVar

import duckdb
import pyarrow as pa

from hipstream_trace.analysis.results import SCHEMA_VERSION, About, Source, TraceWarning
from hipstream_trace.analysis.sql.tables import SCHEMAS, datasets
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import TraceError, UsageError

T = TypeVar("T")
Rows: TypeAlias = list[tuple[Any, ...]]
TABLES_QUERY = """SELECT table_name AS "table", column_name AS "column", data_type AS "type"
FROM duckdb_columns() WHERE NOT internal"""
_READ_ONLY = "a query can only read the trace's tables. To keep its result, use --csv."
_BATCH = 1 << 14
_SETTINGS: dict[str, Any] = dict.fromkeys(
    ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"), False
)


class _Session:
    """A connection that works on a thread of its own, so that Ctrl-C is heard at once."""

    def __init__(self) -> None:
        self.connection, self._abandoned = duckdb.connect(config=_SETTINGS), False

    def wait_for(self, work: Callable[[], T]) -> T:
        result = Future[T]()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        try:
            Thread(target=run, daemon=True).start()
            return result.result()
        except KeyboardInterrupt:
            self._abandoned = True
            self.connection.interrupt()
            raise

    def close(self) -> None:
        if not self._abandoned:  # closing waits for the query, which may be deep in one long function
            self.connection.close()


class QueryResult(About, frozen=True):
    columns: list[str]
    warnings: list[TraceWarning]
    rows: list[tuple[Any, ...]]


@dataclass(frozen=True)
class Answer:
    """The query runs when its rows are fetched."""

    trace_set: TraceSet
    source: Source
    warnings: list[TraceWarning]
    session: _Session
    query: str

    def streamed(self) -> tuple[list[str], Iterator[Rows]]:
        """The columns' names, and the rows in batches. The first batch is fetched already."""
        result = self.session.wait_for(partial(self.session.connection.execute, self.query))
        names = [column[0] for column in result.description]
        batches = iter(partial(self.session.wait_for, partial(result.fetchmany, _BATCH)), [])
        return names, chain(list(islice(batches, 1)), batches)

    def table(self) -> Any:
        """DuckDB sums integers in 128 bits, which pandas would hold as objects."""
        rows: Any = self.session.wait_for(lambda: self.session.connection.sql(self.query).to_arrow_table())
        for index, column in enumerate(rows.schema):
            if pa.types.is_decimal(column.type) and not column.type.scale:
                with suppress(pa.ArrowInvalid):
                    rows = rows.set_column(index, column.name, rows[index].cast(pa.int64()))
        return rows

    def without_rows(self, columns: list[str]) -> QueryResult:
        run, selection = self.trace_set.run, self.trace_set.selection
        return QueryResult(SCHEMA_VERSION, self.source, run, selection, columns, self.warnings, rows=[])


@contextmanager
def ask(trace_set: TraceSet, query: str) -> Iterator[Answer]:
    try:
        with TemporaryDirectory(prefix="hipstream-") as scratch, closing(_Session()) as session:
            connection = session.connection
            if len(statements := connection.extract_statements(query)) != 1:
                raise UsageError("give one SQL statement, such as: SELECT count(*) FROM kernels")
            if statements[0].type.name not in ("SELECT", "EXPLAIN", "MULTI"):  # a PIVOT is the last of these
                raise UsageError(_READ_ONLY)
            # Reading a profiler's files takes long, so only the tables that the query names are filled.
            everything = re.search(r"\bquery(?:_table)?\s*\(", query, re.IGNORECASE)
            named = [name for name in SCHEMAS if everything or name in query.lower()]
            tables, processes = datasets(trace_set, named, Path(scratch))
            for name, layout in SCHEMAS.items():
                connection.register(name, tables.get(name, layout.empty_table()))
            connection.execute("SET temp_directory = ?", [str(Path(scratch, "spill"))])
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            has_work = any(process.operation_count for process, _ in processes)
            source = source_of(trace_set, [process for process, _ in processes])
            yield Answer(trace_set, source, warnings_of(trace_set, processes, has_work=has_work), session, query)
    except duckdb.PermissionException:
        raise UsageError(_READ_ONLY) from None
    except (duckdb.Error, pa.ArrowException) as error:
        if re.search("Parquet|IOError|Failed to open", str(error)):
            raise TraceError(f"a table is missing or damaged ({error}). Ingest the raw/ folder again.") from None
        raise UsageError(f"the query failed. {error}") from None
