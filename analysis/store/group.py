"""runs.json: a folder of runs, as `run all`, `--repeat` and `sweep` make it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from hipstream_trace.errors import TraceError

GROUP_NAME = "runs.json"
SWEEP_TABLE = "sweep.parquet"


@dataclass(frozen=True)
class Group:
    hipstream_runs: Literal["repeats", "all", "sweep"]
    runs: list[str]
    complete: bool = True

    def write(self, directory: Path) -> None:
        (directory / GROUP_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def is_group_directory(folder: Path) -> bool:
    return (folder / GROUP_NAME).is_file() and b'"hipstream_runs"' in (folder / GROUP_NAME).read_bytes()


def read_group(folder: Path) -> Group:
    try:
        return msgspec.json.decode((folder / GROUP_NAME).read_bytes(), type=Group)
    except (msgspec.DecodeError, RecursionError) as error:
        raise TraceError(f"{folder / GROUP_NAME}: the list of runs is damaged ({error})") from None
