"""Opening a profiler's file, gzipped or not, and naming it in whatever goes wrong."""

import errno
import gzip
import sqlite3
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import msgspec
import pyarrow as pa

from hipstream_trace.errors import TraceError

HEAD_BYTES = 1 << 16
LARGEST_EXPANSION = 500
_EXPANSION_GRACE_BYTES = 256 << 20


class FileError(TraceError):
    """A TraceError that names its file."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(path, f"the gzip data is cut short or damaged ({error})") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise FileError(path, f"{gettempdir()} has no room to unpack it. Set TMPDIR to a larger disk.") from None
        raise FileError(path, f"{error.strerror or error}") from None
    except UnicodeError:
        raise FileError(path, "the text is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise FileError(path, "the JSON is nested hundreds of levels deep, which no profiler writes") from None
    except msgspec.ValidationError as error:
        raise FileError(path, f"the JSON is not laid out as the profiler writes it: {error}") from None
    except msgspec.DecodeError as error:
        raise FileError(path, f"the JSON is cut short or damaged ({error})") from None
    except OverflowError:
        raise FileError(path, "a number is too large to be a time, a size or an id") from None
    except (sqlite3.Error, pa.ArrowException) as error:
        raise FileError(path, f"the file is damaged ({error})") from None
    except TraceError as error:
        raise FileError(path, f"{error}") from None


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def first_bytes(path: Path) -> bytes:
    with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
        return file.read(HEAD_BYTES)


def blocks(path: Path, size: int) -> Generator[bytes, None, None]:
    """The file's content, decompressed."""
    with path.open("rb") as stored, gzip.open(stored) if is_gzip(path) else stored as content:
        while block := content.read(size):
            if content.tell() > max(_EXPANSION_GRACE_BYTES, LARGEST_EXPANSION * stored.tell()):
                raise TraceError(
                    f"it expands over {LARGEST_EXPANSION} times, unlike any trace. If it is one, gunzip it."
                )
            yield block


def unpack(path: Path, target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(blocks(path, 1 << 22))


@contextmanager
def plain(path: Path) -> Iterator[Path]:
    """The path of the content, for readers that must seek: a temporary file, if this one is gzipped."""
    with blaming(path):
        if not is_gzip(path):
            yield path
            return
        with TemporaryDirectory(prefix="hipstream-") as folder:
            unpack(path, unpacked := Path(folder, "unpacked"))
            yield unpacked
