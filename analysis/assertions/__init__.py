"""Gates for CI: assertions on one trace, and the comparison of two."""
