"""Every tuned value of the graph, the findings and the straggler. docs/model.md lists them from the docstrings.

A comment says where each comes from. It names a recording in tests/fixtures or a public trace whose findings change
without the value, which was estimated from such recordings unless it says "measured". "Scenes" means that only made-up
traces in the tests need it, and "policy" that it is a choice of what to report.
"""

# Timing

HANDOVER_NS = 20_000  # every recording
"""Released work starts, and a waiting call returns, within this time. A longer delay has another cause."""
CLOCK_TOLERANCE_NS = 20_000  # scenes
"""Work may seem to end this long after the call that waited for it, because host and GPU have different clocks."""
SLOW_CALL_NS = 80_000  # pairs/products-small-1-stream, ranks-amd-ddp
"""A call that takes longer did more than hand work to the GPU, so it may have waited."""
KERNEL_GAP_NS = 1_000  # pairs/stencil
"""Queued kernels follow each other after this time, if no kernel of the trace was ever queued."""
GRAPH_GAP_NS = 500  # measured on an H100; pairs/solver
"""The kernels of a graph follow each other after this time."""
GRAPH_FIRST_NODE_NS = 10_000  # rpd-graphs, csv-gfx1151-graph
"""Where a graph's nodes start during its launch, the first starts this long after the call begins."""
BLOCKED_NODE_NS = 8000  # scenes; traced launches take up to 2 µs
"""A launch that takes longer than this for each of its operations was not just handing them over."""
NEARLY_ALL = 0.9  # scenes
"""A graph's launch blocks if the GPU works for this share of it. All launches do if this share outlast their work."""
SCALAR_BYTES = 16  # policy
"""A copy of at most this size moves a single value, which no other stream would hide."""
PAGEABLE_SLOWDOWN = 1.5  # scenes
"""A large blocking copy is taken to be pageable if it takes this many times as long as a pinned one would."""
GRAPH_NODE_NS = 800  # the pairs whose names end in -graph
"""A traced graph launch takes the host this long for each node."""
START_UP_NS = 1_000_000  # kineto-a100-start-up
"""A call that takes longer before a kernel's first launch, or a first copy, is warming up."""

# The host's pauses

LONGEST_USUAL_GAP_NS = 40_000  # scenes
"""No shorter time between two calls is a pause, and no longer one counts as usual."""
PAUSE_IN_USUAL_GAPS = 10  # pairs/recurrent-long-item
"""A time between two calls begins to count as a pause at this many usual ones, and counts wholly at twice as many."""
SLOW_GAPS = 0.9  # the tuning set of benchmarks/untraced
"""In a framework, the usual time is one that this share of the short gaps stay within, except before an upload."""
LONGEST_SLOW_GAP_NS = 150_000  # pairs/decode-item-pauses
"""That usual time is at most this."""
STEADY_PAUSE_NS = 120_000  # scenes
"""Without a framework, a usual time between calls counts gradually as a pause, and wholly from this length on."""

# The tracer's cost

LEAST_OWN_CALL = 0.4  # scenes
"""A launch, and a kernel, keep at least this share of their usual time without the tracer."""
LEAST_OWN_GAP = 0.15  # the tuning set of benchmarks/untraced
"""The time between two calls keeps at least this share without the tracer."""
SLOWEST_PACE = 2  # the tuning set of benchmarks/untraced, which reaches half of it
"""The time between calls can show the host to be at most this many times slower than its launches do."""
SLOWEST_GRAPH_PACE = 4  # scenes; the slowest in benchmarks/untraced is 1.6
"""A graph launch costs the tracer at most this many times as much for each node as was measured."""
MOST_TRACER_SHARE = 0.67  # the most in the tuning set of benchmarks/untraced; kineto-vit-h100
"""An estimate gives the PyTorch profiler at most this share of all the time between calls."""
MOST_KERNEL_STRETCH_NS = 400  # measured for CUPTI on an H200
"""A tracer adds at most this to a kernel's own time. Any more that it costs the GPU lies between the kernels."""
MOST_OMITTED_CALLS = 100  # kineto-a100-start-up
"""A jump in the correlation ids stands for at most this many calls that the tracer left out."""
CHEAPEST_CALLS = 0.1  # scenes
"""An unmeasured tracer is taken to cost, for every call, the time within which this share of the calls return."""
UNTRACED_TOLERANCE = 0.03  # the tuning set of benchmarks/untraced
"""An untraced time that the user gives may lie this share beyond what any cost of the tracer explains."""
ONE_OFF_STEP = 1.5  # the tuning set of benchmarks/untraced
"""A step that takes this many times as long as any other is left out when an untraced step is fitted."""
MOST_UNSURE = 0.1  # policy
"""A finding is not proven if the estimate of the tracer's cost could change it by more than this share."""

# Room on the GPU and on its link

FULL_LOAD = 0.9  # pairs/products-3-streams
"""No more work gets onto a GPU whose kernels ask for this share of it."""
ALONE_BELOW = 1.1  # pairs/chunks-null
"""A kernel ran alone if on average fewer kernels ran, itself included."""
IN_COMPANY_ABOVE = 1.5  # pairs/vision
"""A kernel ran beside others if on average more kernels ran, itself included."""
LEAST_SLOWDOWN = 1.1  # pairs/branches-1-queue
"""A kernel that takes longer by this factor beside others competes with them."""
DUPLEX_SLOWDOWN = 0.33  # the pairs with link-full in their names
"""Copies take this share longer while others run the opposite way, unless the trace shows another share."""
LARGE_COPY_BYTES = 1 << 20  # pairs/features-pieces
"""A copy of this size shows the link's bandwidth, since its fixed cost hardly counts."""
TINY_TRANSFER_BYTES = 1 << 16  # scenes
"""A transfer of up to this size is all fixed cost."""
TRANSFER_COST_NS = 8_000  # csv-mi300x-compression
"""A transfer's fixed cost is at most this, unless the transfer is tiny."""
WORTH_BATCHING_NS = 400_000  # jobs/interleaved-healthy
"""A transfer counts as small up to this length."""
LONG_SERIES = 8  # jobs/interleaved-healthy
"""Tiny collectives count as small at any length if this many are launched in a row."""

# What the work needs

KERNELS_PER_COPY_STREAM = 0.1  # scenes
"""A copy stream's kernels number at most this share of both its own copies and the GPU's kernels."""
CONVERSION_NS = 20_000  # scenes
"""A kernel this short, straight after an upload, converts the data and is a part of the upload."""
SIGNIFICANT_COPY_NS = 20_000  # pairs/encoder-item-loader
"""A shorter copy does not show that a chunk goes up to the GPU and comes down again."""

# Findings

SMALLEST_FINDING = 0.02  # policy
"""A cause or a fix is reported if it is worth more than this share of the span."""
INDEPENDENT_CAUSES = 0.005  # policy, which saves a replay for each cause
"""Causes do not hide each other if their gains add up to their joint gain, within this share of the span."""
SIGNIFICANT_WAIT_NS = 20_000  # policy
"""A finding counts a wait that is longer than this, or than a tenth of its longest one."""
MOST_UNEXPLAINED = 0.1  # policy
"""The verdict is "cannot tell" if more of the span is unknown, or spent waiting for no one straggler."""
MOST_MISSING = 0.01  # ranks-amd-ddp
"""Nothing is predicted if the calls without a GPU record exceed this share of the operations."""

# Jobs

LEAST_STRAGGLER_COST = 0.02  # policy
"""A straggler's own lateness, and the mean wait for it, both exceed this share of the wall time."""
STRAGGLER_SPREADS = 3  # scenes
"""A straggler's lateness exceeds the others' spread, and the root sum of squares of their waits, by this factor."""
EARLY_END = 0.1  # jobs/interleaved-healthy
"""A member of a collective may seem to end by this share of its time before the last one arrives."""
MOST_MISMATCHED = 0.1  # scenes
"""Collectives are not matched by order if more of their time goes to those whose ends lie far apart."""
SLICED_NOISE = 0.7  # the tuning set of benchmarks/jobs
"""Ranks that take turns on a GPU can differ by this share in their time there, though their work is the same."""
CLEAR_PAUSE = 0.05  # the tuning set of benchmarks/jobs
"""A rank is late in one step if its host pauses longer than a peer's, by this share of a mean step."""
CLEAR_WORK = 0.25  # the tuning set of benchmarks/jobs
"""So it is if its work takes that much longer. Where all peers differ by chance, it must be up to this share."""
FEWEST_MEETINGS = 3  # scenes
"""Ranks without GPU collectives are taken to meet only at a place that they pass this often."""
MEETING_SPREAD = 0.25  # scenes
"""There, the spread of their next launches is at most this share of the spread of the times at which they ran dry."""
HEAVY_KERNEL = 0.05  # policy
"""A kernel with this share of a GPU's time is looked at for whether it behaves like a collective."""
WAITING_KERNEL = 3  # scenes
"""On a lone rank, it does if its mean time is this many times that of its quickest tenth."""
SHORTEST_TURN_NS = 200_000  # the tuning set of benchmarks/jobs
"""A process that shares a GPU makes the others wait for at least this long."""
LONGEST_TURN_NS = 2_100_000  # measured on an H200
"""It keeps the GPU for this long if others wait, so a shorter kernel was not interrupted."""
MOST_TOGETHER = 0.02  # the tuning set of benchmarks/jobs
"""Such kernels of different processes seem to run together for at most this share of their time."""
MOST_OF_THE_WAITING = 0.67  # policy
"""A rank that causes this share of all the waiting need not stand clear of the noise, if the waits are long."""
LONG_WAITS = 0.15  # policy
"""They are long from this share of the wall time on. So are pauses that a backlog hides."""
EMPTY_KERNEL_NS = 5000  # policy
"""A roofline adds the time of the GPU's shortest kernels to each kernel, but at most this."""
SELFTEST_ERROR = 0.25  # policy
"""In `selftest`, a predicted gain holds if it is within this share of the real one."""
