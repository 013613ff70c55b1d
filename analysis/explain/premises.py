"""What a prediction takes for granted, in sentences."""

from hipstream_trace.analysis.explain.causes import removal_of
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.what_ifs import asked_in
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.platforms import RUNTIMES
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.model.units import duration


def premises(scenarios: Scenarios, changes: Changes) -> list[str]:
    graph, said = scenarios.subjects[scenarios.longest].graph, []
    work = graph.work
    for cause in filter(changes.removes, AVOIDABLE):
        nothing = f"The trace shows no {cause.label}, so removing it changes nothing."
        said.append(removal_of(cause).premise if scenarios.occurs(cause, changes) else nothing)
        said += removal_of(cause).more_premises(graph, changes)
    said += [words for what_if in asked_in(changes).values() for words in what_if.premises(graph, changes)]
    lasting = work.selected & (work.length > thresholds.SIGNIFICANT_COPY_NS)
    if all((work.engine[lasting] == way).any() for way in (H2D, D2H)) and not graph.context.duplex_seen:
        said.append(f"Copies take {thresholds.DUPLEX_SLOWDOWN:.0%} longer while others run the opposite way.")
    return said + blind_spots(scenarios)


def blind_spots(scenarios: Scenarios) -> list[str]:
    """The time that no change touches, though a real fix might."""
    said, gpus = [], [gpu for gpu in scenarios.gpus if gpu.subject == scenarios.longest]
    process = scenarios.subjects[scenarios.longest].process
    if (doubt := RUNTIMES[process.runtime].doubt) and not process.simulated:
        said.append(doubt)
    if process.machine:
        said.append("The link, the queues, the copy engines and graph launches are as selftest measured on this GPU.")
    unknown = max(int(scenarios.activity(gpu).by_part[Cause.UNKNOWN]) for gpu in gpus)
    if unknown > thresholds.SMALLEST_FINDING * scenarios.baseline_ns:
        said.append(f"The {duration(unknown)} of waits that the trace does not explain stay, except at the low end.")
    return said + _of_the_job(scenarios)


def _of_the_job(scenarios: Scenarios) -> list[str]:
    crossings, said = scenarios.untraced.crossings, []
    graphs = [subject.graph for subject in scenarios.subjects]
    if any((graph.work.selected[graph.collectives.op] & ~graph.collectives.known).any() for graph in graphs):
        said.append(
            "Collectives without a match on another rank count wholly as transfer, though a part may be waiting."
        )
    if crossings.has_unread.any():
        said.append(
            "The ranks that were not read keep their recorded arrivals where others are seen to wait for them, and at "
            "the high end everywhere."
        )
    if not all(subject.is_changed for subject in scenarios.subjects):
        said.append("Only the selected process and its collectives change, and it still waits for the other ranks.")
    if any(waiting.on_host for waiting in scenarios.job.waiting.values()):
        said.append("The ranks meet in calls that were not traced, as under MPI. That is inferred from their timing.")
    if scenarios.tenancies:
        said.append("The processes that share a GPU go on sharing it.")
    if scenarios.replay_error_ns > thresholds.SMALLEST_FINDING * scenarios.baseline_ns:
        error = duration(scenarios.replay_error_ns)
        said.append(f"The ranks' clocks disagree, so that the unchanged job replays {error} off. The range has that.")
    return said
