"""The metrics. They take tables and return values."""
