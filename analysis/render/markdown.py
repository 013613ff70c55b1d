"""Markdown in which a trace's text stays text."""

import re

from hipstream_trace.analysis.render.tables import Listing


def table(listing: Listing) -> list[str]:
    lines = (listing.heads, ["---"] * len(listing.heads), *(map(escaped, row) for row in listing.rows))
    return [f"| {' | '.join(cells)} |" for cells in lines]


def escaped(words: str) -> str:
    words = words.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@&#8203;")  # no tags, and no mentions
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)
