"""The inputs of one call of a PyTorch operator, and what the call needs."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

DATA_TYPES = {
    "double": ("f64", 8),
    "float": ("f32", 4),
    "c10::Half": ("f16", 2),
    "c10::BFloat16": ("bf16", 2),
    **{f"c10::Float8_{kind}": ("f8", 1) for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")},
    "c10::Float4_e2m1fn_x2": ("f4", 1),
    "c10::complex<float>": ("c64", 8),
    "c10::complex<double>": ("c128", 16),
    **dict.fromkeys(("long int", "long", "__int64", "long unsigned int"), ("i64", 8)),
    **dict.fromkeys(("int", "unsigned int"), ("i32", 4)),
    "short int": ("i16", 2),
    "signed char": ("i8", 1),
    "unsigned char": ("u8", 1),
    "bool": ("bool", 1),
}
"""By PyTorch's name, ours and the bytes of an element."""


class NoFormulaError(Exception):
    """The inputs are not what the formula expects, or do not tell enough."""


@dataclass(frozen=True)
class Tensor:
    dtype: str
    element_bytes: int
    dims: tuple[int, ...]
    strides: tuple[int, ...] = ()

    @property
    def elements(self) -> int:
        return prod(self.dims)

    @property
    def bytes(self) -> int:
        """An expanded dimension is stored once, and so are windows that overlap."""
        if len(self.strides) != len(self.dims) or not self.elements:
            return self.elements * self.element_bytes
        steps = list(zip(self.dims, self.strides, strict=True))
        reach = 1 + sum((size - 1) * abs(stride) for size, stride in steps)
        return min(prod(size for size, stride in steps if stride), reach) * self.element_bytes

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.dims))}]"


@dataclass(frozen=True)
class Inputs:
    tensors: dict[int, Tensor]
    """By place among the arguments."""
    values: list[str]
    """Each scalar argument as Python would write it. Profilers before PyTorch 2.1 give none."""

    def __getitem__(self, place: int) -> Tensor:
        if place not in self.tensors:
            raise NoFormulaError
        return self.tensors[place]

    def numbers(self, place: int) -> list[int]:
        """A scalar or a list, with 1 for True."""
        words = self.values[place] if place < len(self.values) else ""
        if not words:
            raise NoFormulaError
        return [int(word) for word in words.strip("[]").replace("True", "1").replace("False", "0").split(",") if word]

    def number(self, place: int, default: int | None = None) -> int:
        if default is not None and not any(self.values[place : place + 1]):
            return default
        return self.numbers(place)[0]

    def bytes(self, *places: int) -> int:
        """Of those tensors that were given, or of all."""
        return sum(tensor.bytes for place, tensor in self.tensors.items() if place in places or not places)


class Need(NamedTuple):
    """The least that any kernel must do for it. A multiplication and its addition are two operations."""

    flops: int
    bytes: int
    dtype: str
    detail: str = ""
    """What tells it from a call with the same tensors."""
