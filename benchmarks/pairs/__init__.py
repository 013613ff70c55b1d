"""Programs before and after one change, and their recorder: the evidence for `predict`."""
