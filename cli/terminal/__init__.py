"""Reports for a terminal or a CI log."""
