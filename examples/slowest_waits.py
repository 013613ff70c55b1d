"""Which kernels spend the most time launched but not running? python examples/slowest_waits.py TRACE"""

import sys

import hipstream_trace

trace = hipstream_trace.load(sys.argv[1])
for warning in trace.warnings:
    print(warning["message"], file=sys.stderr)

kernels = trace.kernels.dropna(subset="call_start_ns")
# Subtract the integers first: a float cannot hold a timestamp.
times = kernels[["name", "stream"]].assign(
    waited_ms=(kernels["start_ns"] - kernels["call_start_ns"]) / 1e6,
    ran_ms=(kernels["end_ns"] - kernels["start_ns"]) / 1e6,
)
totals = times.groupby(["name", "stream"], observed=True, dropna=False).sum()
print(totals.nlargest(5, "waited_ms").round(1).to_string())
