"""Opening an SQLite file without ever writing to it or beside it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from hipstream_trace.analysis.model.columns import Table
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers.parsing.files import plain
from hipstream_trace.errors import TraceError

MAGIC = b"SQLite format 3\0"


@contextmanager
def read_only_uri(file: Path) -> Iterator[str]:
    """Of a database that any number of connections can read without a lock."""
    with plain(file) as path:
        if not (logs := journals(file)):
            _require_whole(path)
            yield f"{path.absolute().as_uri()}?immutable=1"
            return
        # A journal holds part of the data, and SQLite can apply it only by writing.
        with TemporaryDirectory(prefix="hipstream-") as folder:
            copy = Path(folder, "database")
            for ending, source in {"": path, **logs}.items():
                with plain(source) as content:
                    shutil.copyfile(content, f"{copy}{ending}")
            with closing(sqlite3.connect(copy)) as database:
                database.execute("SELECT count(*) FROM sqlite_master").fetchall()
                database.execute("PRAGMA journal_mode = DELETE").fetchall()
            yield f"{copy.as_uri()}?immutable=1"


def table_names(file: Path) -> list[str]:
    with read_only_uri(file) as uri, closing(sqlite3.connect(uri, uri=True)) as database:
        return [str(name) for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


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
