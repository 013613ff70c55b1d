"""Running a query in a DuckDB that can reach nothing but the trace's tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from hipstream_trace.analysis.ranks.overview import source_of, warnings_of
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.results import SCHEMA_VERSION, About, Source, TraceWarning
from hipstream_trace.analysis.sql.tables import SCHEMAS, datasets
from hipstream_trace.errors import TraceError, UsageError

TABLES_QUERY = """SELECT table_name AS "table", column_name AS "column", data_type AS "type"
FROM duckdb_columns() WHERE NOT internal"""
_READ_ONLY = "a query can only read the trace's tables. To keep its result, use --csv."
_BATCH = 1 << 14
_SETTINGS: dict[str, Any] = dict.fromkeys(
    ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"), False
)


class QueryResult(About, frozen=True):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    warnings: list[TraceWarning]


@dataclass(frozen=True)
class Answer:
    """Its rows can be fetched once."""

    trace_set: TraceSet
    source: Source
    warnings: list[TraceWarning]
    relation: duckdb.DuckDBPyRelation

    @property
    def columns(self) -> list[str]:
        return self.relation.columns

    def batches(self) -> Iterator[list[tuple[Any, ...]]]:
        rows = self.relation.iter_rows()
        while batch := list(islice(rows, _BATCH)):
            yield batch

    def table(self) -> Any:
        """DuckDB sums integers in 128 bits, which pandas would hold as objects."""
        rows: Any = self.relation.to_arrow_table()
        for index, column in enumerate(rows.schema):
            if pa.types.is_decimal(column.type) and not column.type.scale:
                with suppress(pa.ArrowInvalid):
                    rows = rows.set_column(index, column.name, rows[index].cast(pa.int64()))
        return rows

    def result(self) -> QueryResult:
        columns, rows = self.columns, [row for batch in self.batches() for row in batch]
        return QueryResult(
            SCHEMA_VERSION, self.source, self.trace_set.run, self.trace_set.selection, columns, rows, self.warnings
        )


@contextmanager
def ask(trace_set: TraceSet, query: str) -> Iterator[Answer]:
    try:
        with TemporaryDirectory(prefix="hipstream-") as scratch, duckdb.connect(config=_SETTINGS) as connection:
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
            relation = connection.sql(query)
            yield Answer(trace_set, source, warnings_of(trace_set, processes, has_work=has_work), relation)
    except duckdb.PermissionException:
        raise UsageError(_READ_ONLY) from None
    except (duckdb.Error, pa.ArrowException) as error:
        if re.search("Parquet|IOError|Failed to open", str(error)):
            raise TraceError(f"a table is missing or damaged ({error}). Ingest the raw/ folder again.") from None
        raise UsageError(f"the query failed. {error}") from None
