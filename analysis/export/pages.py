"""The HTML pages. Each is one file, with the plotting library inside."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from hipstream_trace import __version__
from hipstream_trace.analysis import answers, listings, sweep, units
from hipstream_trace.analysis.assertions import comparison_text
from hipstream_trace.analysis.export import figures
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.report import Report
from hipstream_trace.analysis.sketch import Size
from hipstream_trace.analysis.summary import Document

# These bound the page's size, whatever the trace.
SKETCH = Size(rows=24, columns=1200, operations=30_000)
GPUS = 8
TABLE_ROWS = 200

EXPLAINED_OPERATIONS = 2_000_000


def report_page(report: Report) -> str:
    document, explanation = report.document, report.explanation
    findings = answers.by_cause(explanation["findings"]) if explanation else []
    blamed = {(each["process"], each["device"]) for each in findings}
    slowest = answers.slowest_first(document)
    devices = sorted(
        slowest, key=lambda each: each is not slowest[0] and (each["process"], each["device"]) not in blamed
    )[:GPUS]
    keys = [(each["process"], each["device"]) for each in devices]
    explained = {(each["process"], each["device"]): each for each in explanation["devices"]} if explanation else {}
    return _render(
        "report.html",
        title=f"{answers.title(document)} {answers.scope(document)}",
        simulated=document["source"]["simulated"],
        document=document,
        explanation=explanation,
        findings=[(each, figures.place(each, keys)) for each in findings],
        devices=list(zip(devices, map(explained.get, keys), strict=True)),
        data={
            "timelines": figures.timelines([report.sketches[SKETCH][key] for key in keys], SKETCH.operations),
            "figures": {"launches": figures.launches(report.launches), "workload": figures.workload(document)}
            | {f"copies-{index}": figures.copies(device) for index, device in enumerate(devices)}
            | {f"queues-{index}": figures.queues(device) for index, device in enumerate(devices)},
        },
    )


def comparison_page(document: Document) -> str:
    data = {"figures": {unit: figures.comparison(document, unit) for unit in ("ns", "ratio")}}
    return _render("compare.html", title="Comparison", simulated=document["simulated"], document=document, data=data)


def sweep_page(document: Document) -> str:
    data = {"figures": {name: figures.sweep(document, METRICS[name]) for name in sweep.SHOWN}}
    return _render(
        "sweep.html",
        title=f"Sweep of {document['subject']}",
        simulated=document["simulated"],
        document=document,
        data=data,
    )


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "answers": answers,
        "listings": listings,
        "units": units,
        "sweep": sweep,
        "metrics": METRICS,
    }
    environment.globals |= {"comparison": comparison_text, "version": __version__, "rows": TABLE_ROWS}
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    return environment.get_template(template).render(plotly=plotly, **values)
