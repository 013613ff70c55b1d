"""Kernel names that are short enough to read, and still tell the kernels apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from hipstream_trace.analysis.model.units import printable

_NOISE = re.compile(r"\(anonymous namespace\)::|<unnamed>::|(?<=[< ])\([\w :]+\)(?=[-\d])")
"""The last of these is a cast: Nsight spells 128 as (int)128."""
_NAMESPACE = re.compile(r"\b(?:\w+::)+")
_FUNCTOR = re.compile(r"\b\w*(?:[Ff]unctor|Func|Ops?\b|[Kk]ernel|_impl|Impl|launch_|op_)\w*")
_WRAPPERS = re.compile(r"gpu_\w*kernel\w*|(?:[AB]?Unary|Binary)Functor|ReduceOp|(?:direct_)?func_wrapper_t|\d+")
_ENTRY_POINT = re.compile(r"kentry|Kernel2?|device_kernel")
"""Composable Kernel and CUTLASS launch everything through these, and name the real kernel in an argument."""
_SHORT_ARGUMENTS = 16


def short_name(kernel: str, most: int = 48) -> str:
    """The name without its return type, namespaces and parameters. Of long template arguments only the functor stays,
    since that is all that tells one of a framework's generic kernels from another."""
    name = _NOISE.sub("", kernel)
    base, arguments = _demangled(name) if name.startswith("_Z") else _parts(name)
    if len(arguments) > _SHORT_ARGUMENTS:
        telling = re.findall(r"\w+", arguments) if _ENTRY_POINT.fullmatch(base) else _FUNCTOR.findall(arguments)
        arguments = next((word for word in telling if not _WRAPPERS.fullmatch(word)), "")
    if not arguments:
        return printable(base, most)
    return printable(f"{printable(base, max(most - len(arguments) - 2, most // 4))}<{arguments}>", most)


def short_names(kernels: Sequence[str], most: int = 48) -> list[str]:
    """For a list. Kernels that would read alike get the first word in which they differ."""
    alike: dict[str, list[str]] = defaultdict(list)
    for kernel in dict.fromkeys(kernels):
        alike[short_name(kernel, most)].append(kernel)
    names = {}
    for short, group in alike.items():
        for kernel, mark in zip(group, _marks(group), strict=True):
            names[kernel] = f"{short_name(kernel, most - len(mark) - 3)} [{mark}]" if group[1:] else short
    counts = Counter(names.values())  # cutting a name to make room for its mark can make two alike again
    names = {
        kernel: name + f" #{number}" * (counts[name] > 1) for number, (kernel, name) in enumerate(names.items(), 1)
    }
    return [names[kernel] for kernel in kernels]


def _parts(name: str) -> tuple[str, str]:
    """The function's own name and its template arguments. A name in words, such as a copy's, stays whole."""
    if re.match(r"Mem\w* |[^<(:]*$", name):
        return name.removeprefix("void "), ""
    depth, outside, arguments = 0, "", ""
    for piece in re.split(r"([<>(])", name):
        if piece == "(" and not depth:
            break
        depth += piece == "<"
        if depth:
            arguments += piece
        elif piece:
            outside, arguments = outside + piece, ""
        depth -= piece == ">" and depth > 0
    return re.split(r"::| ", outside.strip())[-1] or name, _NAMESPACE.sub("", arguments[1:-1])


def _marks(kernels: list[str]) -> list[str]:
    """A word that differs in all of them or, if there is none, their numbers."""
    words = [re.findall(r"[^\W_]+", kernel) for kernel in kernels]
    for column in zip(*words, strict=False):
        if len(set(marks := [printable(word, 14) for word in column])) == len(kernels):
            return marks
    return [f"#{number}" for number in range(1, len(kernels) + 1)]


def _demangled(symbol: str) -> tuple[str, str]:
    """The function's own name, and the names in its template arguments. The Itanium ABI spells each as its length and
    its letters, and the function's is the last before the first argument."""
    own: list[str] = []
    arguments: list[str] = []
    place, in_arguments = 2, False
    while found := re.compile(r"(L[a-z]\d+E|S\w?_)|(\d+)|.", re.DOTALL).match(symbol, place):
        place = found.end() + int((found[2] or "0")[:9])
        if found[2]:
            (arguments if in_arguments else own).append(symbol[found.end() : place])
        elif own and not in_arguments and found[0] != "I":
            break  # the parameters follow
        elif own:
            in_arguments = True
    return (own[-1], " ".join(arguments).ljust(_SHORT_ARGUMENTS + 1)) if own else (symbol, "")
