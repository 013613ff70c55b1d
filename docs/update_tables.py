"""Rewrites the docs' tables that come from the code."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.warnings import FAULTS, undermines
from hipstream_trace.workloads.pitfalls import LESSONS


def metric_rows():
    """A distribution's five metrics share one row."""
    families = [name.removesuffix("p50_ns") for name in METRICS if name.endswith("_p50_ns")]
    rows = {}
    for name, metric in METRICS.items():
        shown = next((f"{family}*" for family in families if name.startswith(family)), name)
        rows[f"`{shown}`"] = metric.meaning
    return rows.items()


def shortened(names):
    """With `copy_*` for the metrics that start so, if all of them are among the names."""

    def pattern(name):
        for prefix in (name[: underscore.end()] for underscore in re.finditer("_", name)):
            alike = {other for other in METRICS if other.startswith(prefix)}
            if len(alike) > 1 and alike <= set(names):
                return f"{prefix}*"
        return name

    return ", ".join(f"`{shown}`" for shown in dict.fromkeys(map(pattern, names)))


def in_doubt(code):
    doubted = [name for name in METRICS if undermines(code, name)]
    spared = [name for name in METRICS if name not in doubted]
    if not doubted or not spared:
        return "all" if doubted else "none"
    if spared == [name for name in METRICS if name.endswith("_count")]:
        return "all but the counts"
    return f"all but {shortened(spared)}" if len(spared) < len(doubted) else shortened(doubted)


def warning_rows():
    codes = defaultdict(list)
    for code in FAULTS:
        codes[in_doubt(code)].append(f"`{code}`")
    return [(doubted, ", ".join(alike)) for doubted, alike in codes.items()]


def threshold_rows():
    """Each value is followed by its docstring."""
    statements = ast.parse(Path(thresholds.__file__).read_text("utf-8")).body[1:]
    for assignment, meaning in zip(statements[::2], statements[1::2], strict=True):
        value = getattr(thresholds, name := assignment.targets[0].id)
        unit = {"NS": f"{value / 1000:,g} µs", "BYTES": f"{value / 1024:,g} KiB"}
        yield unit.get(name.rpartition("_")[2], f"{value:g}"), " ".join(meaning.value.value.split())


TABLES = {
    "thresholds": [("Value", "Meaning"), *threshold_rows()],
    "metrics": [("Metric", "Meaning"), *metric_rows()],
    "warnings": [("Metrics in doubt", "Codes"), *warning_rows()],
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
