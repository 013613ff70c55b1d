"""The selftest's tables."""

from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.render.tables import Listing
from hipstream_trace.cli.selftest.results import Selftest, Session
from hipstream_trace.cli.terminal import layout
from hipstream_trace.workloads.probe import NODES

_VERDICTS = {
    "held": "All held.",
    "failed": "Not all held. Please attach the bundle that -o writes to an issue.",
    "simulated": "This is simulated, and proves nothing. Run it on a machine with a GPU.",
}
_ANSWERS = {True: "yes", False: "no", None: "-"}


def show(result: Selftest) -> None:
    session = result.session
    layout.paragraph(f"Selftest on {(session.machine and session.machine.gpu) or 'an unknown GPU'}", "bold")
    layout.paragraph(", ".join(f"{name} {version}" for name, version in session.versions.items()), "dim")
    workloads = [
        (one.name, one.validation or "-", _count(one.kernels), _count(one.copies), _ANSWERS[one.held])
        for one in result.workloads
    ]
    layout.table(Listing(("Workload", "Validation", "Kernels", "Copies", "Held"), workloads))
    fixes = [
        (one.name, _ANSWERS[one.named], _time(one.predicted_gain_ns), _time(one.real_gain_ns), _ANSWERS[one.held])
        for one in result.fixes
    ]
    layout.table(Listing(("Fix", "Cause named", "Predicted gain", "Real gain", "Held"), fixes))
    if measured := _measured(session):
        layout.heading("Measured")
        layout.pairs(measured, style="")
    problems = [(one.name, one.problem) for one in result.workloads if one.problem]
    problems += [(one.name, one.problem) for one in result.fixes if one.problem]
    said = {problem for _, problem in problems}
    problems += [(name, failure) for name, failure in session.failures.items() if failure not in said]
    layout.heading(_VERDICTS[result.outcome])
    for name, problem in dict.fromkeys(problems):
        layout.paragraph(f"{name}: {problem}", hanging=2)


def _measured(session: Session) -> list[tuple[str, str]]:
    rows = []
    if costs := session.tracer_costs:
        each = f"{duration(costs.call_ns + costs.launch_ns)} a launch, {duration(costs.graph_node_ns)} a graph's node"
        rows.append(("The tracer's cost", each))
    if machine := session.machine:
        graph = f"the first of {NODES} nodes starts after {duration(machine.graph_first_node_ns)} when traced"
        rows += [
            ("Launch latency", duration(machine.launch_latency_ns)),
            ("Graphs", graph),
            ("Pinned copies", f"{machine.link_bytes_per_second / 1e9:.3g} GB/s, {machine.copy_engines} at a time"),
            ("Hardware queues", _count(machine.queues)),
        ]
    return rows


def _count(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def _time(ns: int | None) -> str:
    return "-" if ns is None else "-" * (ns < 0) + duration(abs(ns))
