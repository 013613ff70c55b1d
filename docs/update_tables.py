"""Rewrites the docs' tables that come from the code."""

import re
from pathlib import Path

from hipstream_trace.analysis.metrics.catalog import LAUNCH_FAMILIES, LAUNCH_METRICS, METRICS
from hipstream_trace.analysis.model.warnings import FAULTS, undermines
from hipstream_trace.workloads.pitfalls import LESSONS


def undermined(code):
    count = sum(undermines(code, name) for name in METRICS)
    return "never" if not count else "always" if count == len(METRICS) else "on the metrics it touches"


TABLES = {
    "metrics": [
        ("Metric", "Meaning"),
        *((f"`{metric.name}`", metric.meaning) for metric in METRICS.values() if metric not in LAUNCH_METRICS),
        *((f"`{family}_*`", meaning) for family, meaning in LAUNCH_FAMILIES.items()),
    ],
    "warnings": [
        ("Code", "Meaning", "`check` cannot tell"),
        *((f"`{code}`", fault.message.format(n="N", which="…"), undermined(code)) for code, fault in FAULTS.items()),
    ],
    "pitfalls": [("Cause", "Broken", "Fixed"), *((f"`{cause}`", *versions) for cause, versions in LESSONS.items())],
}


def updated(page):
    def table(marker):
        heads, *rows = TABLES[marker[1]]
        lines = (f"| {' | '.join(cells)} |\n" for cells in (heads, ["---"] * len(heads), *rows))
        return f"<!-- {marker[1]} -->\n\n{''.join(lines)}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for file in Path(__file__).parent.glob("*.md"):
        file.write_text(updated(file.read_text("utf-8")), "utf-8")
