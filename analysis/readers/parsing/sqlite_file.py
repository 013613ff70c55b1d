"""Reading an SQLite file without ever writing to it or beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model.columns import NONE, Column, Ints, Table, ints, lookup, pick, text, whole
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers.parsing.files import blaming, plain, unpack
from hipstream_trace.errors import TraceError

MAGIC = b"SQLite format 3\0"


@contextmanager
def read_only_uri(file: Path) -> Iterator[str]:
    """Of a database that any number of connections can read without a lock."""
    if not journals(file):
        with plain(file) as path:
            _require_whole(path)
            yield f"{path.absolute().as_uri()}?immutable=1"
        return
    with blaming(file), TemporaryDirectory(prefix="hipstream-") as folder:
        settled_copy(file, copy := Path(folder, "database"))
        yield f"{copy.as_uri()}?immutable=1"


def settled_copy(file: Path, copy: Path) -> None:
    """Unpacked, and in one file. A journal holds part of the data, and SQLite can apply it only by writing."""
    for ending, source in {"": file, **journals(file)}.items():
        unpack(source, Path(f"{copy}{ending}"))
    with closing(sqlite3.connect(copy)) as database:
        database.execute("SELECT count(*) FROM sqlite_master").fetchall()
        database.execute("PRAGMA journal_mode = DELETE").fetchall()


class Database:
    """Small tables come as rows, and large ones as columns. A table or a column that is not there is empty or null."""

    def __init__(self, uri: str, connection: sqlite3.Connection) -> None:
        connection.text_factory = _words
        self.uri, self._connection = uri, connection
        self.tables = [str(name) for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def rows(self, query: str) -> list[Any]:
        return self._connection.execute(query).fetchall()

    def column_names(self, table: str) -> list[str]:
        return [row[1] for row in self.rows(f"PRAGMA table_info({quoted(table)})")]

    def small(self, table: str, *names: str) -> list[Any]:
        known = self.column_names(table)
        wanted = ", ".join(quoted(name) if name in known else "NULL" for name in names)
        return self.rows(f"SELECT {wanted} FROM {quoted(table)}") if known else []

    def numbers(self, table: str, required: str, optional: str = "") -> dict[str, Ints]:
        """The columns are given as words. In an optional one, whatever is no whole number is NONE."""
        known, names = self.column_names(table), [*required.split(), *optional.split()]
        if not known:
            return {name: np.zeros(0, np.int64) for name in names}
        if missing := [name for name in required.split() if name not in known]:
            raise TraceError(f"its table {table} has no column {missing[0]}")
        lenient = "CASE WHEN typeof({0}) = 'integer' THEN {0} ELSE -1 END".format
        wanted = [*map(quoted, required.split())]
        wanted += [lenient(quoted(name)) if name in known else "-1" for name in optional.split()]
        rows = query_columns(self.uri, f"SELECT {', '.join(wanted)} FROM {quoted(table)} ORDER BY rowid")
        if wrong := [
            name for name, kind in zip(names, rows.schema.types, strict=True) if not pa.types.is_integer(kind)
        ]:
            raise TraceError(f"{table}.{wrong[0]} holds something other than whole numbers")
        return dict(zip(names, map(ints, rows.columns), strict=True))

    def words(self, table: str, name: str) -> tuple[Ints, list[str]]:
        """A text column's codes, in the order of `numbers`, and the word for each. Null is empty."""
        known = self.column_names(table)
        if not known:
            return np.zeros(0, np.int64), []
        wanted = f"CAST(coalesce({quoted(name) if name in known else 'NULL'}, '') AS BLOB)"
        return words_of(query_columns(self.uri, f"SELECT {wanted} FROM {quoted(table)} ORDER BY rowid")[0])

    def strings(self, table: str, name: str, ids: Ints) -> Column:
        """What these ids stand for in a table of strings. Null for NONE."""
        (codes, words), rows = self.words(table, name), lookup(self.numbers(table, "id")["id"], ids)
        if missing := int(((rows == NONE) & (ids != NONE)).sum()):
            raise TraceError(f"the database is damaged: {missing:,} record(s) refer to a name that is not in it")
        # Only the strings in use are kept: the others may be the program's environment.
        used, place = np.unique(pick(codes, rows), return_inverse=True)
        return text(
            np.where(rows == NONE, NONE, place), [words[code] if code != NONE else "" for code in used.tolist()]
        )


@contextmanager
def opened(file: Path) -> Iterator[Database]:
    with read_only_uri(file) as uri, closing(sqlite3.connect(uri, uri=True)) as connection:
        yield Database(uri, connection)


def table_names(file: Path) -> list[str]:
    with opened(file) as database:
        return database.tables


def words_of(blobs: Column) -> tuple[Ints, list[str]]:
    if not len(blobs):
        return np.zeros(0, np.int64), []
    distinct = whole(blobs).dictionary_encode()
    return ints(distinct.indices), list(map(_words, distinct.dictionary.to_pylist()))


def _words(raw: bytes) -> str:
    return raw.decode(errors="replace")


def query_columns(uri: str, query: str) -> Table:
    """On a connection of its own, so that several queries can run at once."""
    import adbc_driver_manager
    import adbc_driver_sqlite

    try:
        with (
            adbc_driver_sqlite.connect(uri) as database,
            adbc_driver_manager.AdbcConnection(database) as connection,
            adbc_driver_manager.AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(1 << 16)})
            statement.set_sql_query(query)
            return pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
    except adbc_driver_manager.Error as error:
        raise TraceError(f"the database is damaged ({printable(str(error))})") from None


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _require_whole(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(100)
    page_size, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    expected = max(pages * (65_536 if page_size == 1 else page_size), 100)
    if (size := path.stat().st_size) < expected:
        raise TraceError(f"the database is cut short: it has {size:,} of its {expected:,} bytes")


def journals(file: Path) -> dict[str, Path]:
    """By ending. SQLite keeps them beside the real file, and a copied folder of links has them beside the link."""
    places = (
        (ending, Path(name))
        for base in map(str, (file, file.resolve()))
        for ending in ("-wal", "-journal")
        # `gzip *` packs each file by itself.
        for name in (f"{base.removesuffix('.gz')}{ending}.gz", f"{base.removesuffix('.gz')}{ending}", f"{base}{ending}")
    )
    return {ending: path for ending, path in places if path.is_file() and path.stat().st_size}
