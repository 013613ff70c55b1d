"""The ranges that vLLM and SGLang put around their iterations."""

import re
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, Mask, Table, matches, take_ints
from hipstream_trace.analysis.model.intervals import Intervals

STEP_KINDS = ("prefill", "decode", "mixed")
_COUNT = r"(\d{1,12})"
# From vLLM's gpu_worker.py and SGLang's model_runner.py. The forms with `sq` are those of AMD's patches to both.
_VLLM = re.compile(rf"execute_(?:\d+_)?context_\d+\((?:sq)?{_COUNT}\w*\)_generation_\d+\((?:sq)?{_COUNT}\w*\)")
_OLDER_VLLM = re.compile(rf"execute_new_{_COUNT}_cached_{_COUNT}")
_SGLANG = re.compile(r"step\[([A-Z_0-9]+) (bs=\d+[^\]]*)\]")
_SGLANG_KINDS = {"EXTEND": "prefill", "SPLIT_PREFILL": "prefill", "MIXED": "mixed"}
_SGLANG_KINDS |= {"DECODE": "decode", "TARGET_VERIFY": "decode"}


class Iteration(NamedTuple):
    kind: str | None
    tokens: int | None
    """How many the model was run on."""


def iteration(name: str) -> Iteration | None:
    """None for a range that is no engine's iteration."""
    if found := _VLLM.fullmatch(name):
        prompt, generated = int(found[1]), int(found[2])
        kind = "mixed" if prompt and generated else "prefill" if prompt else "decode"
        return Iteration(kind, prompt + generated) if prompt or generated else None
    if _OLDER_VLLM.fullmatch(name):  # a cached request may be amid its prompt
        return Iteration(None, None)
    if not (found := _SGLANG.fullmatch(name)) or found[1] not in _SGLANG_KINDS:
        return None
    counts = {key: int(count) for key, count in re.findall(rf"(\w+)={_COUNT}\b", found[2])}
    tokens = counts.get("c_sq", 0) + counts.get("g_sq", 0) or counts.get("toks")
    return Iteration(_SGLANG_KINDS[found[1]], tokens or (counts.get("bs") if found[1] == "DECODE" else None))


def of_engine(ranges: Table) -> Mask:
    """A patched SGLang has ranges like vLLM's around its own. Those also hold its wait for the step before."""
    own = matches(ranges["name"], lambda name: name.startswith("step[") and iteration(name))
    return own if own.any() else matches(ranges["name"], iteration)


def outermost(ranges: Table, chosen: Mask) -> tuple[Intervals, Ints]:
    """In time order, with their rows. A chosen range inside another is a part of that one."""
    rows = np.flatnonzero(chosen)
    found = Intervals.ungrouped(take_ints(ranges["start_ns"], rows), take_ints(ranges["end_ns"], rows))
    order = np.lexsort((-found.end, found.start))
    found = found[order]
    kept = found.end > found.reach_of_earlier()
    return found[kept], rows[order][kept]


def runs_of_kind(ranges: Table, kind: str) -> Intervals:
    """Steps of that kind that follow each other make one run, so that the gaps between them count."""
    steps, rows = outermost(ranges, of_engine(ranges))
    wanted = matches(ranges["name"], lambda name: (found := iteration(name)) and found.kind == kind)[rows]
    return steps[wanted].hulls(np.cumsum(~wanted, dtype=np.int64)[wanted]).merged(join_touching=False)
