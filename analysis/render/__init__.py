"""Results as people read them: sentences, tables, pages and timelines."""
