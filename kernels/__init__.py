"""Kernel sources. Each compiles, with no includes, under both hiprtc and NVRTC."""

from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Kernel:
    """A kernel in one of the .hip files, named by a C++ expression such as `cube<1000>`."""

    file: str
    expression: str

    def source(self) -> bytes:
        return files(__name__).joinpath(self.file).read_bytes()
