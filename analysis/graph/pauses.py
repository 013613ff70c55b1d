"""Which of the host's time between its calls is a pause, and not the usual work before a launch."""

import numpy as np

from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.model.platforms import Framework


def find_pauses(free_ns: Ints, framework: Framework) -> Ints:
    """The part of each time between calls that is a pause. Each rule sets in gradually, so that none is a cliff."""
    middle, longest_usual = typical(free_ns, 0), thresholds.LONGEST_USUAL_GAP_NS
    usual, long = min(middle, longest_usual), np.flatnonzero(free_ns > longest_usual)
    threshold, pause_ns = max(thresholds.PAUSE_IN_USUAL_GAPS * usual, longest_usual), np.zeros(len(free_ns), np.int64)
    pause = (free_ns[long] - usual) * (free_ns[long] / threshold - 1).clip(0, 1)
    if not framework.has_dispatch_cost:  # then a long time before every launch is the program's own work
        steady = np.clip((middle - longest_usual) / (thresholds.STEADY_PAUSE_NS - longest_usual), 0, 1)
        pause += steady * (free_ns[long] * (free_ns[long] / longest_usual - 1).clip(0, 1) - pause)
    pause_ns[long] = pause
    return pause_ns
