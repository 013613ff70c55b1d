"""The tables, and the words and arithmetic that every other layer shares."""
