"""SQL over a trace's tables, with DuckDB."""
