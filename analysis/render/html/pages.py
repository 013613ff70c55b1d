"""The HTML pages. Each is one file, with the plotting library inside."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from hipstream_trace import __version__
from hipstream_trace.analysis.gates.results import Comparison, Sweep
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model import units
from hipstream_trace.analysis.render import comparison_text, sentences, sweep_text, tables
from hipstream_trace.analysis.render.html import figures
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.render.thumbnail import Size

# These bound the page's size, whatever the trace.
THUMBNAIL = Size(rows=24, columns=1200, operations=30_000)
GPUS = 8
TABLE_ROWS = 200

EXPLAINED_OPERATIONS = 500_000


def report_page(report: Report) -> str:
    analysis, explanation = report.analysis, report.explanation
    findings = sentences.by_cause(explanation.findings) if explanation else []
    blamed = {(finding.process, finding.device) for finding, _ in findings}
    slowest = sentences.slowest_first(analysis)
    devices = sorted(slowest, key=lambda gpu: gpu is not slowest[0] and (gpu.process, gpu.device) not in blamed)[:GPUS]
    keys = [(device.process, device.device) for device in devices]
    explained = {(device.process, device.device): device for device in explanation.devices} if explanation else {}
    return _render(
        "report.html",
        title=f"{sentences.title(analysis)} {sentences.scope(analysis.selection)}",
        origin=sentences.origin(analysis.source),
        analysis=analysis,
        explanation=explanation,
        findings=[(finding, gpus, figures.place(finding, keys)) for finding, gpus in findings],
        devices=list(zip(devices, map(explained.get, keys), strict=True)),
        data={
            "timelines": figures.timelines([report.thumbnails[THUMBNAIL][key] for key in keys], THUMBNAIL.operations),
            "figures": {"launches": figures.launches(report.launches), "workload": figures.workload(analysis.run)}
            | {f"copies-{index}": figures.copies(device) for index, device in enumerate(devices)}
            | {f"queues-{index}": figures.queues(device) for index, device in enumerate(devices)},
        },
    )


def comparison_page(comparison: Comparison) -> str:
    data = {"figures": {unit: figures.comparison(comparison, unit) for unit in ("ns", "ratio")}}
    origin = sentences.origin(*(side.source for side in (comparison.base, comparison.new) if side))
    return _render("compare.html", title="Comparison", origin=origin, comparison=comparison, data=data)


def sweep_page(sweep: Sweep) -> str:
    data = {"figures": {name: figures.sweep(sweep, METRICS[name]) for name in sweep_text.SHOWN}}
    origin = [sentences.SIMULATED] if sweep.simulated else []
    return _render("sweep.html", title=f"Sweep of {sweep.subject}", origin=origin, sweep=sweep, data=data)


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"sentences": sentences, "tables": tables, "units": units, "metrics": METRICS}
    environment.globals |= {"comparison_text": comparison_text, "sweep_text": sweep_text}
    environment.globals |= {"version": __version__, "rows": TABLE_ROWS}
    plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    return environment.get_template(template).render(plotly=plotly, **values)
