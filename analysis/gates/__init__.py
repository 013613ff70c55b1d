"""Judging runs: assertions on one, the comparison of two, and a sweep over many."""
