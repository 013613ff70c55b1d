"""Markdown in which a trace's text stays text."""

import re
from collections.abc import Iterable

from hipstream_trace.analysis.render.tables import Listing


def summary(title: str, shown: list[str], *folded: list[str]) -> str:
    """Each list is a block of lines. The first line is what marks the file as this tool's."""
    rest = [line for block in folded if block for line in (*block, "")]
    rest = ["", "<details><summary>Everything else</summary>", "", *rest, "</details>"] if rest else []
    return "\n".join([f"### hipstream-trace {title}", "", *shown, *rest]) + "\n"


def joined(*blocks: list[str]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def bullets(sentences: Iterable[str]) -> list[str]:
    return [f"- {escaped(words)}" for words in sentences]


def table(listing: Listing) -> list[str]:
    if not listing.rows:
        return []
    lines = (listing.heads, ["---"] * len(listing.heads), *(map(escaped, row) for row in listing.rows))
    return [f"| {' | '.join(cells)} |" for cells in lines]


def escaped(words: str) -> str:
    words = words.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@&#8203;")  # no tags, and no mentions
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)
