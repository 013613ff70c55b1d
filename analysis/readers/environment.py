"""Where each format keeps the program's environment, which holds secrets, and how to write a file without it."""

import errno
import gzip
import mmap
import re
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from hipstream_trace.analysis.model.variables import KEPT_VARIABLES
from hipstream_trace.analysis.readers.parsing.files import FileError, blaming, first_bytes, is_gzip, unpack
from hipstream_trace.analysis.readers.parsing.sqlite_file import Database, quoted, settled_copy
from hipstream_trace.analysis.readers.reader import FileHead

# rocprofv3's configuration has such an object, and programs add them to a PyTorch trace's metadata.
_KEY_IN_JSON = re.compile(rb'(?:env|Env|ENV)(?i:iron(?:ment)?)?(?i:_?var(?:iable)?s)?"\s*:\s*(?=[\[{"])')
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_NSIGHT_NAMES = ("nameId", "textId", "jsonTextId", "demangledName", "shortName", "mangledName")


@contextmanager
def without_environment(file: Path, scratch: Path) -> Iterator[Path | None]:
    """Its content, unpacked, in a private folder inside `scratch`. None if the file can be kept as it is."""
    with blaming(file):
        head = FileHead(file, first_bytes(file))
    if not (head.is_database or head.json):
        yield None
        return
    with TemporaryDirectory(prefix=".hipstream-", dir=scratch) as folder:
        cleaned = Path(folder, "cleaned")
        try:
            (_clean_database if head.is_database else _clean_json)(file, cleaned)
        except (sqlite3.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE")):
                raise OSError(errno.ENOSPC, str(error)) from None
            raise FileError(file, f"the file is damaged ({error})") from None
        yield cleaned if cleaned.exists() else None


def _kept(variables: str | bytes | None) -> bytes:
    try:
        found = msgspec.json.decode(variables or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError):
        found = {}
    return msgspec.json.encode({name: value for name, value in found.items() if name in KEPT_VARIABLES})


def _environments(text: mmap.mmap) -> Iterator[tuple[int, int]]:
    """Where each begins and ends. It can be an object, a list of assignments, or either of them as a string."""
    end = 0
    while key := _KEY_IN_JSON.search(text, end):
        depth, start = 0, (end := key.end())
        for token in _JSON_TOKEN.finditer(text, start):
            depth, end = depth + (token[0] in b"[{") - (token[0] in b"]}"), token.end()
            if not depth:
                break
        if re.search(b"[=:]", value := text[start:end]) and value != _kept(value):
            yield start, end


def _clean_json(file: Path, cleaned: Path) -> None:
    if is_gzip(file):
        unpack(file, file := cleaned.with_name("unpacked"))
    with file.open("rb") as stored, mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) as text:
        if not (places := list(_environments(text))):
            return
        with cleaned.open("wb") as output:
            for start, end in places:
                output.write(stored.read(start - stored.tell()))
                output.write(_kept(stored.read(end - start)))
            shutil.copyfileobj(stored, output)


def _clean_database(file: Path, cleaned: Path) -> None:
    settled_copy(file, edited := cleaned.with_name("edited"))
    with closing(sqlite3.connect(edited, isolation_level=None)) as connection:
        database = Database(edited.absolute().as_uri(), connection)
        connection.execute("PRAGMA journal_mode = OFF")
        for table in database.tables:
            if table.startswith("rocpd_info_process") and "environment" in database.column_names(table):
                found = database.rows(f"SELECT rowid, environment FROM {quoted(table)}")
                kept = [(_kept(variables).decode(), row) for row, variables in found]
                connection.executemany(f"UPDATE {quoted(table)} SET environment = ? WHERE rowid = ?", kept)
        if "StringIds" in database.tables:
            _clean_nsight(database, connection)
        # Only live rows reach the new file. In the edited one, free pages still hold the old ones.
        connection.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(cleaned)])


def _clean_nsight(database: Database, connection: sqlite3.Connection) -> None:
    for table in {"META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"}.intersection(database.tables):
        connection.execute(f"DELETE FROM {table} WHERE name LIKE '%env%'")
    # The strings hold the session's configuration too, beside the names of kernels, calls and ranges.
    secret = {number for (number,) in database.small("ANALYSIS_FILE", "contentId")}
    secret |= {number for number, text in database.small("StringIds", "id", "value") if _ASSIGNMENT.search(str(text))}
    for table in database.tables:
        for column in set(_NSIGHT_NAMES).intersection(database.column_names(table)):
            secret -= {number for (number,) in database.rows(f"SELECT DISTINCT {column} FROM {quoted(table)}")}
    connection.executemany("UPDATE StringIds SET value = '' WHERE id = ?", [(number,) for number in secret])
