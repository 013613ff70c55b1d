"""The usual value among like things."""

import numpy as np

from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask


def typical(samples: Ints, otherwise: int) -> int:
    return int(np.quantile(samples, 0.5, method="lower")) if len(samples) else otherwise


def typical_by(kind: Ints, values: Ints, chosen: Mask) -> Ints:
    """The median of the chosen values of each kind, or NONE for a kind that has none."""
    samples, kinds = Samples.of(kind[chosen], values[chosen]), int(kind.max()) + 1
    return np.where(samples.counts(kinds) > 0, samples.percentile(50, kinds), NONE)
