"""Why work did not overlap."""
