"""Where things are, and what to say when they are not."""

import os
import shutil
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
FIXTURES = PROJECT / "tests" / "fixtures"
COMMAND = [sys.executable, "-m", "hipstream_trace"]


def missing(reason):
    """CI installs every tool, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("HIPSTREAM_TEST_STRICT") else pytest.skip)(reason)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"{names[0]} is not on PATH")


def folder(variable, holding):
    if not os.environ.get(variable):
        missing(f"{variable} does not name a folder with {holding}")
    return Path(os.environ[variable]).resolve()


def rocm():
    root = Path(os.environ.get("HIPSTREAM_TEST_ROCM") or os.environ.get("ROCM_PATH") or "/opt/rocm").resolve()
    if not (root / "lib" / "libhiprtc.so").exists():
        missing("hiprtc is not installed: set HIPSTREAM_TEST_ROCM to ROCm, or to conda-forge's hip-runtime-amd")
    return root


def subset(found, expected):
    return {key: found[key] for key in expected}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
