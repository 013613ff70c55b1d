"""A comparison as tables and sentences."""

from hipstream_trace.analysis.assertions.render import LABELS, escaped, markdown_table
from hipstream_trace.analysis.listings import Listing
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import duration, printable, short_name, shown


def listings(document: Document, *, every_metric: bool = False) -> list[Listing]:
    rows = [
        (
            *(row["name"].removesuffix("_ns"), _value(row, "base"), _value(row, "new")),
            *(_change(row), LABELS.get(row["outcome"], "")),
        )
        for row in document["metrics"]
        if (row["base"] or row["new"] or row["outcome"]) and (every_metric or not _is_detail(row["name"]))
    ]
    movers = [
        Listing(
            (f"{title} that moved most", "BASE", "NEW", "change"),
            [
                (name(each["name"]), duration(each["base_ns"]), duration(each["new_ns"]), _signed(each["change_ns"]))
                for each in document[title.lower()]
            ],
        )
        for title, name in (("Kernels", short_name), ("Ranges", printable))
    ]
    return [Listing(("Metric", "BASE", "NEW", "change", ""), rows), *movers]


def remarks(document: Document) -> list[str]:
    lines = [f"warning: the runs may not be comparable. {difference}." for difference in document["differences"]]
    for side in ("base", "new"):
        warnings = document[side]["warnings"] if document[side] else []
        lines += [
            f"warning {each['code']}, in {side.upper()}: {each['message']}"
            for each in warnings
            if each["severity"] != "note"
        ]
    return lines + [
        f"{row['name'].removesuffix('_ns')}: {row['reason']}" for row in document["metrics"] if row["reason"]
    ]


def verdict(document: Document) -> str:
    words = {"pass": "NEW is no worse than BASE, within the limits.", "fail": "NEW is worse than BASE."}
    reason = document["reason"] or words.get(document["outcome"], "A figure that is judged is in doubt.")
    return f"{LABELS[document['outcome']]}  {printable(reason, 1000)}{' (simulated)' if document['simulated'] else ''}"


def as_markdown(document: Document) -> str:
    lines = ["### hipstream-trace compare", "", escaped(verdict(document)), ""]
    for listing in listings(document):
        lines += [*markdown_table(listing.heads, listing.rows), ""] if listing.rows else []
    return "\n".join(lines + [f"- {escaped(remark)}" for remark in remarks(document)]).rstrip() + "\n"


def _is_detail(name: str) -> bool:
    return name.startswith(("launch", "ready")) and not name.endswith(("p50_ns", "call_p99_ns"))


def _value(row: Document, side: str) -> str:
    unit, spread = METRICS[row["name"]].unit, row[f"{side}_spread"]
    noise = spread and spread["high"] - spread["low"]
    return shown(row[side], unit) + (f" ±{shown(noise / 2, unit)}" if noise else "")


def _change(row: Document) -> str:
    if row["base"] is None or row["new"] is None or row["base"] == row["new"]:
        return ""
    if METRICS[row["name"]].unit == "ratio":
        return f"{100 * (row['new'] - row['base']):+.1f} pt"
    return f"{row['new'] / row['base'] - 1:+,.1%}" if row["base"] else "from 0"


def _signed(ns: int) -> str:
    return ("+" if ns > 0 else "") + duration(ns)
