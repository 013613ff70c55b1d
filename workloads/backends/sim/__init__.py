"""A GPU that is only a model: it computes times, never results."""
