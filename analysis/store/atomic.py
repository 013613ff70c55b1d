"""Outputs that appear whole or not at all, and cost the user nothing that was there."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hipstream_trace.analysis.store.group import GROUP_NAME, is_group_directory
from hipstream_trace.analysis.store.leftovers import claimed, hidden_beside
from hipstream_trace.analysis.store.manifest import MANIFEST_NAME, is_signed
from hipstream_trace.analysis.store.ownership import Stamp, delete_unchanged, move_into, own_files, own_stamps, stamp
from hipstream_trace.analysis.store.permissions import restrict_like
from hipstream_trace.errors import UsageError


def protect(inputs: Iterable[Path], output: Path) -> None:
    target = real_path(output)
    for file in inputs:
        if real_path(file).is_relative_to(target) or target.is_relative_to(real_path(file)):
            raise UsageError(f"writing {output} would harm the input {file}. Choose another name.")


def real_path(path: Path) -> Path:
    """For a loop of links, an OSError that names it."""
    with suppress(FileNotFoundError):
        path.stat()
    return path.resolve()


def visible_beside(path: Path, role: str) -> Path:
    return path.with_name(f"{path.name[:50]}-{role}-{uuid.uuid4().hex[:6]}")


@contextmanager
def new_directory(
    path: Path,
    force: bool,
    keep_on_failure: Callable[[Path], bool] = lambda _: False,
    notify: Callable[[str], None] = lambda _: None,
) -> Iterator[Path]:
    """A hidden folder to fill, which then takes the path's place."""
    _check_directory(path, force)
    given, path = path, real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    replaceable, staging = own_stamps(path), hidden_beside(path, "partial")
    with naming(given, staging):
        staging.mkdir()
        if path.exists():
            restrict_like(staging, path)
        with claimed(staging):
            try:
                yield staging
            except BaseException:
                if not keep_on_failure(staging):
                    shutil.rmtree(staging, ignore_errors=True)
                raise
            _publish(staging, path, replaceable, notify)


def is_stream(path: Path) -> bool:
    """A rename would destroy a pipe, or take a redirected /dev/stdout away from the shell."""
    return (path.exists() and not path.is_file()) or str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A hidden file to write, which then takes the path's place."""
    if is_stream(path):
        with naming(path, path), suppress(BrokenPipeError):
            yield path
        return
    given, path = path, real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = hidden_beside(path, "partial")
    with naming(given, staging):
        staging.touch()
        try:
            if path.exists():
                restrict_like(staging, path)
            with claimed(staging):
                yield staging
                staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)


@contextmanager
def naming(output: Path, staging: Path) -> Iterator[None]:
    """A failed write names no file, or the hidden one."""
    try:
        yield
    except OSError as error:
        if error.filename == str(staging) or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            written = Path(error.filename2 or error.filename or staging)
            error.filename = str(output / written.relative_to(staging) if written.is_relative_to(staging) else output)
        raise


def _check_directory(path: Path, force: bool) -> None:
    if real_path(path) in (Path.cwd(), *Path.cwd().parents):
        raise UsageError(f"{path} holds the current folder, so it cannot be replaced. Choose another -o.")
    if os.path.ismount(real_path(path)):
        raise UsageError(f"{path} is a mount point, so it cannot be replaced. Choose a folder inside it: -o {path}/run")
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        if own_files(path) is None:
            raise UsageError(f"{path} exists and is not a run directory, so even --force leaves it. Choose another -o.")
        if not force:
            raise UsageError(f"{path} exists. Choose another -o, or replace it with --force.")


def _publish(staging: Path, path: Path, replaceable: dict[Path, Stamp | None], notify: Callable[[str], None]) -> None:
    """Whatever else lies in the path, the program's own output for one, moves into the new directory."""
    earlier = hidden_beside(path, "replaced")
    try:
        _require_free(path, replaceable)
        for file in (file for file in replaceable if (staging / file).exists() and (path / file).exists()):
            restrict_like(staging / file, path / file)
        if path.is_dir():
            path.rename(earlier)
        staging.rename(path)
    except OSError as error:
        if earlier.exists() and not os.path.lexists(path):
            earlier.rename(path)
        staging.rename(kept := visible_beside(path, "kept"))
        raise UsageError(f"{path} cannot be written: {error.strerror}. This run is kept, whole, in {kept}") from None
    if earlier.exists():
        delete_unchanged(earlier, replaceable)
        move_into(earlier, path)
    if earlier.exists():
        earlier.rename(aside := visible_beside(path / "earlier", "files"))
        notify(f"Some files in {path} could not keep their places in the new run. They are now in {aside}")


def _require_free(path: Path, replaceable: dict[Path, Stamp | None]) -> None:
    """Another command, or the recorded program, may have taken the path since it was checked."""
    if path.is_symlink():
        raise FileExistsError(errno.EEXIST, "a link was made there meanwhile")
    mark = Path(GROUP_NAME if is_group_directory(path) else MANIFEST_NAME)
    if (is_group_directory(path) or is_signed(path)) and stamp(path / mark) != replaceable.get(mark):
        raise FileExistsError(errno.EEXIST, "another run was stored there meanwhile")
