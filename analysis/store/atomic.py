"""Outputs that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hipstream_trace.analysis.store.group import is_group_directory
from hipstream_trace.analysis.store.manifest import is_run_directory
from hipstream_trace.errors import UsageError


def _beside(path: Path, role: str) -> Path:
    # Hidden, so that a search for traces passes over what a killed process left.
    return path.with_name(f".{path.name[:100]}.{role}-{uuid.uuid4().hex[:8]}")


def protect(inputs: Iterable[Path], output: Path) -> None:
    for file in inputs:
        if file.resolve().is_relative_to(output.resolve()) or output.resolve().is_relative_to(file.resolve()):
            raise UsageError(f"writing {output} would harm the input {file}. Choose another name.")


def check_directory(path: Path, force: bool) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        if not (path.is_dir() and (is_run_directory(path) or is_group_directory(path))):
            raise UsageError(f"{path} exists and is not a run directory, so even --force leaves it. Choose another -o.")
        if not force:
            raise UsageError(f"{path} exists. Choose another -o, or replace it with --force.")
    if path.resolve() in (Path.cwd(), *Path.cwd().parents):
        raise UsageError(f"{path} holds the current folder, so it cannot be replaced. Choose another -o.")


@contextmanager
def new_directory(path: Path, force: bool) -> Iterator[Path]:
    """A hidden folder to fill, which then takes the path's place."""
    check_directory(path, force)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging, replaced = _beside(path, "partial"), _beside(path, "replaced")
    staging.mkdir()
    try:
        yield staging
        check_directory(path, force)
        if path.exists():
            path.rename(replaced)
        staging.rename(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(replaced, ignore_errors=True)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A hidden file to write, which then takes the path's place."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give a file's name.")
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which a rename would destroy
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = _beside(path, "partial")
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)
