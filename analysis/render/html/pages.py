"""The pages about one trace, a sweep and a history. Each is one file that works offline."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from hipstream_trace import __version__
from hipstream_trace.analysis.gates.history import like_the_latest
from hipstream_trace.analysis.gates.results import Sweep
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model import units
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.render import breakdown_text, history_text, sentences, sweep_text, tables
from hipstream_trace.analysis.render.html import breakdown_charts, charts, timelines
from hipstream_trace.analysis.render.html.wait_map import wait_map
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.results import Analysis, Device
from hipstream_trace.analysis.store.history import Entry

GPUS = 16
TABLE_ROWS = 200
EXPLAINED_OPERATIONS = 500_000
_NOTEBOOK_PIXELS, _PIXELS_PER_ROW = 340, 26


def report_page(report: Report, inputs: Sequence[str]) -> str:
    analysis, explanation = report.analysis, report.explanation
    findings = sentences.by_cause(explanation.findings) if explanation else []
    blamed = {(finding.process, finding.device) for finding, _ in findings}
    slowest = sentences.slowest_first(analysis)
    devices = sorted(slowest, key=lambda gpu: gpu is not slowest[0] and (gpu.process, gpu.device) not in blamed)[:GPUS]
    choices = {(gpu.process, gpu.device): choice(gpu, analysis) for gpu in devices}
    explained = {(gpu.process, gpu.device): gpu for gpu in explanation.devices} if explanation else {}
    drawn = [finding for finding, _ in findings if (finding.process, finding.device) in choices]
    origins = timelines.origins(report)
    bands = {finding.cause: band for finding in drawn if (band := timelines.band(finding, origins[finding.process]))}
    aligned = timelines.on_the_jobs_clock(report)
    is_job = len(devices) > 1 and all(gpu.process in aligned for gpu in devices)
    return render(
        "report.html",
        title=sentences.title(analysis),
        inputs=inputs,
        selection=analysis.selection,
        origin=sentences.origin(analysis.source),
        analysis=analysis,
        explanation=explanation,
        findings=[
            (finding, gpus, finding.cause in bands and choices[finding.process, finding.device])
            for finding, gpus in findings
        ],
        devices=list(zip(choices.values(), devices, map(explained.get, choices), strict=True)),
        choices=list(choices.values()),
        wait_map=wait_map(report, {process: name for (process, _), name in reversed(choices.items())}),
        is_job=is_job,
        roofline=breakdown_charts.roofline(report),
        launches=charts.launches([summary.total.samples for _, summary in report.summaries]),
        timelines=timelines.packed([[one] for one in timelines.draw(report, devices)], bands, is_job=is_job),
    )


def notebook_cell(report: Report, inputs: Sequence[str]) -> str:
    """The answers as plain HTML, which any viewer shows; and the slowest GPU's timeline in a frame of its own."""
    analysis, devices = report.analysis, sentences.slowest_first(report.analysis)[:1]
    about = {"title": sentences.title(analysis), "inputs": inputs, "selection": analysis.selection}
    frame, height = "", 0
    for drawn in timelines.draw(report, devices):
        frame = render(
            "timeline_frame.html",
            **about,
            choices=[choice(devices[0], analysis)],
            timelines=timelines.packed([[drawn]], {}),
        )
        height = _NOTEBOOK_PIXELS + _PIXELS_PER_ROW * (
            len(drawn.rows) + 3 * len(drawn.host.threads if drawn.host else ())
        )
    return render(
        "notebook.html",
        **about,
        analysis=analysis,
        explanation=report.explanation,
        gpus=devices,
        frame=frame,
        height=height,
    )


def sweep_page(sweep: Sweep, selection: Selection) -> str:
    return render(
        "sweep.html",
        title=f"Sweep of {sweep.subject}",
        inputs=[sweep.directory],
        selection=selection,
        origin=[sentences.SIMULATED] if sweep.simulated else [],
        sweep=sweep,
        figures=[charts.sweep(sweep, METRICS[name]) for name in ("wall_ns", *sweep_text.SHOWN[1:])],
    )


def history_page(entries: list[Entry], folder: str) -> str:
    runs = like_the_latest(entries)
    figures = {name: chart for name, metric in METRICS.items() if (chart := charts.history(runs, metric))}
    return render(
        "history.html",
        title=f"History of {units.printable(runs[-1].program or 'a program')}",
        inputs=[folder],
        selection=runs[-1].selection,
        origin=[sentences.SIMULATED] if runs[-1].origin else [],
        cautions=history_text.cautions(entries),
        listing=history_text.listing(entries),
        figures=[figures.pop(name) for name in history_text.HEADLINE if name in figures],
        others=list(figures.values()),
    )


def choice(gpu: Device, analysis: Analysis) -> str:
    """What the chooser and the address call a GPU."""
    alone = gpu.rank is not None and sum(other.rank == gpu.rank for other in analysis.devices) == 1
    return units.process_name(gpu.process, gpu.rank) if alone else sentences.gpu_name(gpu)


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"sentences": sentences, "tables": tables, "units": units, "metrics": METRICS}
    environment.globals |= {
        "charts": charts,
        "breakdown_text": breakdown_text,
        "sweep_text": sweep_text,
        "breakdown_charts": breakdown_charts,
    }
    environment.globals |= {"version": __version__, "rows": TABLE_ROWS, "timelines": None}
    return environment.get_template(template).render(**values)
