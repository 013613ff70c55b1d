"""Every tuned value of the graph, the findings and the straggler. docs/model.md lists them from the docstrings.

A value that names no source is an estimate, which was set on NVIDIA recordings and not measured by itself.
"""

# Timing

HANDOVER_NS = 20_000
"""Released work starts, and a waiting call returns, within this time. A longer delay has another cause."""
CLOCK_TOLERANCE_NS = 20_000
"""Work may seem to end this long after the call that waited for it, because host and GPU have different clocks."""
SLOW_CALL_NS = 80_000
"""A call that takes longer did more than hand work to the GPU, so it may have waited."""
KERNEL_GAP_NS = 1_000
"""Queued kernels follow each other after this time, if no kernel of the trace was ever queued."""
GRAPH_GAP_NS = 500
"""The kernels of a graph follow each other after this time, as measured on an H100."""
GRAPH_NODE_NS = 800
"""A traced graph launch takes the host this long for each node."""
START_UP_NS = 1_000_000
"""A call that takes longer before a kernel's first launch, or a first copy, is warming up."""

# The host's pauses

LONGEST_USUAL_GAP_NS = 40_000
"""No shorter time between two calls is a pause, and no longer one counts as usual."""
PAUSE_IN_USUAL_GAPS = 10
"""A time between two calls begins to count as a pause at this many usual ones, and counts wholly at twice as many."""
STEADY_PAUSE_NS = 120_000
"""Without a framework, a usual time between calls counts gradually as a pause, and wholly from this length on."""

# Room on the GPU and on its link

FULL_LOAD = 0.9
"""No more work gets onto a GPU whose kernels ask for this share of it."""
ALONE_BELOW = 1.1
"""A kernel ran alone if on average fewer kernels ran, itself included."""
IN_COMPANY_ABOVE = 1.5
"""A kernel ran beside others if on average more kernels ran, itself included."""
LEAST_SLOWDOWN = 1.1
"""A kernel that takes longer by this factor beside others competes with them."""
DUPLEX_SLOWDOWN = 0.33
"""Copies take this share longer while others run the opposite way, unless the trace shows another share."""
LARGE_COPY_BYTES = 1 << 20
"""A copy of this size shows the link's bandwidth, since its fixed cost hardly counts."""
TINY_TRANSFER_BYTES = 1 << 16
"""A transfer of up to this size is all fixed cost."""
TRANSFER_COST_NS = 8_000
"""A transfer's fixed cost is at most this, unless the transfer is tiny."""
PINNED_COPY_COST_NS = 2_000
"""A copy from pinned memory takes this long beside the time of its bytes."""
WORTH_BATCHING_NS = 400_000
"""A transfer counts as small up to this length."""

# What the work needs

KERNELS_PER_COPY_STREAM = 0.1
"""A stream is there to copy if it has at most this share of the GPU's kernels, and this many for each copy."""
CONVERSION_NS = 20_000
"""A kernel this short, straight after an upload, converts the data and is a part of the upload."""
SIGNIFICANT_COPY_NS = 20_000
"""A shorter copy does not show that a chunk goes up to the GPU and comes down again."""

# Findings

SMALLEST_FINDING = 0.02
"""A cause or a fix is reported if it is worth more than this share of the span."""
INDEPENDENT_CAUSES = 0.005
"""Causes do not hide each other if their gains add up to their joint gain, within this share of the span."""
SIGNIFICANT_WAIT_NS = 20_000
"""A finding counts a wait that is longer than this, or than a tenth of its longest one."""
MOST_UNEXPLAINED = 0.1
"""The verdict is "cannot tell" if more of the span is unknown, or spent waiting for no one straggler."""
MOST_MISSING = 0.01
"""Nothing is predicted if the calls without a GPU record exceed this share of the operations."""
HOST_BOUND = 0.25
"""A prediction warns of the tracer's cost if the host has more than this share of the critical path."""

# Jobs

LEAST_STRAGGLER_COST = 0.02
"""A straggler's own lateness, and the mean wait for it, both exceed this share of the wall time."""
STRAGGLER_SPREADS = 3
"""A straggler's lateness exceeds the others' spread, and the root sum of squares of their waits, by this factor."""
EARLY_END = 0.1
"""A member of a collective may seem to end by this share of its time before the last one arrives."""
MOST_MISMATCHED = 0.1
"""Collectives are not matched by order if more of their time goes to those whose ends lie far apart."""
