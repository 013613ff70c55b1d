"""Which of the host's time between its calls is a pause, and not the usual work before a launch."""

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.model.platforms import Framework
from hipstream_trace.analysis.model.schema import H2D


def find_pauses(free_ns: Ints, calls: Calls, framework: Framework) -> Ints:
    """The part of the time before each call that is a pause. Each rule sets in gradually, so that none is a cliff."""
    middle, longest_usual = typical(free_ns, 0), thresholds.LONGEST_USUAL_GAP_NS
    usual, long = min(middle, longest_usual), np.flatnonzero(free_ns > longest_usual)
    threshold = np.full(len(long), max(thresholds.PAUSE_IN_USUAL_GAPS * usual, longest_usual))
    if framework.has_dispatch_cost and len(long):
        # Its own code, as in an optimizer, takes a millisecond here and there. A loader comes before an upload.
        short = np.append(free_ns[free_ns <= thresholds.PAUSE_IN_USUAL_GAPS * longest_usual], 0)
        slow = min(np.quantile(short, thresholds.SLOW_GAPS, method="lower"), thresholds.LONGEST_SLOW_GAP_NS)
        uploads = calls.of_next_op(np.append(calls.work.direction == H2D, False))[long]
        threshold[~uploads] = threshold[~uploads].clip(thresholds.PAUSE_IN_USUAL_GAPS * slow)
    pause, pause_ns = (free_ns[long] - usual) * (free_ns[long] / threshold - 1).clip(0, 1), np.zeros_like(free_ns)
    if not framework.has_dispatch_cost:  # then a long time before every launch is the program's own work
        steady = np.clip((middle - longest_usual) / (thresholds.STEADY_PAUSE_NS - longest_usual), 0, 1)
        pause += steady * (free_ns[long] * (free_ns[long] / longest_usual - 1).clip(0, 1) - pause)
    pause_ns[long] = pause
    return pause_ns
