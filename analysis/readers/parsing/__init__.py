"""Bytes to values, for any profiler: gzip, CSV, JSON and SQLite."""
