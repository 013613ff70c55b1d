"""How right `breakdown` is: python -m benchmarks.breakdown.accuracy names|flops|gains TRACE...

`names` compares the category that a kernel's name gives with that of its operator. `flops` needs the .flops.json that
`record` writes, and `gains` the slow side of each pair.
"""

import json
import sys
from pathlib import Path

import hipstream_trace
from benchmarks.common import print_table
from hipstream_trace.analysis.model.categories import MATRIX_CATEGORIES, of_kernel


def by_name_alone(trace):
    """The share of the time of the kernels with an operator, and the largest miss."""
    kernels = trace.kernels.query("category == 'compute' and operator.notna()")
    time = (kernels.end_ns - kernels.start_ns).astype("int64")
    missed = kernels.name.astype(str).map(of_kernel) != kernels.kernel_category.astype(str)
    unknown = missed | (kernels.kernel_category == "other")
    largest = time[unknown].groupby([kernels.name.astype(str), kernels.operator.astype(str)]).sum().nlargest(1)
    return 1 - time[unknown].sum() / time.sum(), " in ".join(name[:70] for key in largest.index for name in key)


def names(path):
    share, miss = by_name_alone(hipstream_trace.load(path))
    return f"{share:.1%}", miss


def flops(path):
    counted = json.loads(path.with_suffix(".flops.json").read_text())
    trace, rows = hipstream_trace.load(path), hipstream_trace.load(path).breakdown()
    ours = rows.flops[rows.name.isin(MATRIX_CATEGORIES)].sum() / trace.metrics()["step_count"]
    theirs = sum(count for name, count in counted.items() if name.startswith("aten."))
    left_out = rows.attrs["without_formula_ns"] / rows.attrs["time_ns"]
    return f"{ours / theirs:.4f}" if theirs else "no count", f"{left_out:.1%}"


def gain_and_truth(path):
    """For each step: the largest gain that a row promises, and what the fixed program gained without the tracer."""
    slow, fixed = (Path(str(path).replace("-slow.json", f"-{side}.flops.json")) for side in ("slow", "fixed"))
    slow_ns, fixed_ns = (json.loads(file.read_text())["untraced_step_ns"] for file in (slow, fixed))
    trace = hipstream_trace.load(path)
    rows = trace.breakdown().set_index("name")
    return (
        rows.gain_ns["gemm" if "awkward" in path.name else "elementwise"] / trace.metrics()["step_count"],
        slow_ns - fixed_ns,
        slow_ns,
    )


def gains(path):
    return [f"{ns / 1e6:.2f}" for ns in gain_and_truth(path)]


HEADS = {
    names: ("Right by name", "Largest miss"),
    flops: ("Ours over PyTorch's", "Without a formula"),
    gains: ("Gain, ms", "Real gain", "Step"),
}

if __name__ == "__main__":
    measure = {one.__name__: one for one in HEADS}[sys.argv[1]]
    print_table(("Trace", *HEADS[measure]), [[path.name[:40], *measure(path)] for path in map(Path, sys.argv[2:])])
