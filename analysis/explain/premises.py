"""What a prediction takes for granted, in sentences."""

from hipstream_trace.analysis.explain import support
from hipstream_trace.analysis.explain.causes import removal_of
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.what_ifs import asked_in
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.model.units import duration


def premises(scenarios: Scenarios, changes: Changes) -> list[str]:
    graph, work, said = scenarios.graph, scenarios.graph.work, []
    for cause in filter(changes.removes, AVOIDABLE):
        nothing = f"The trace shows no {cause.label}, so removing it changes nothing."
        said.append(removal_of(cause).premise if scenarios.occurs(cause, changes) else nothing)
        said += removal_of(cause).more_premises(graph, changes)
    said += [words for what_if in asked_in(changes).values() for words in what_if.premises(graph, changes)]
    lasting = work.selected & (work.length > thresholds.SIGNIFICANT_COPY_NS)
    if all((work.engine[lasting] == way).any() for way in (H2D, D2H)) and not graph.context.duplex_seen:
        said.append(f"Copies take {thresholds.DUPLEX_SLOWDOWN:.0%} longer while others run the opposite way.")
    said += blind_spots(scenarios)
    if any(support.missing_records(scenarios.view).values()):
        said.append("The work of the calls without a GPU record takes no time.")
    return said


def blind_spots(scenarios: Scenarios) -> list[str]:
    """The time that no change touches, though a real fix might."""
    graph, said = scenarios.graph, []
    if graph.work.selected[graph.collectives.op].any():
        but = f", but for the waits for {scenarios.culprit.name}" if scenarios.culprit else ""
        said.append(f"Each rank is replayed alone, and waits for the other ranks as long as it did{but}.")
    unknown = max(int(scenarios.activity(device).by_part[Cause.UNKNOWN]) for device in scenarios.devices)
    if unknown > thresholds.SMALLEST_FINDING * scenarios.baseline_ns:
        said.append(f"The {duration(unknown)} of waits that the trace does not explain stay, except at the low end.")
    return said
