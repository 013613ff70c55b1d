"""The warnings: what each means for the numbers, its remedy, and the metrics that it undermines."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

RECORD_COMMAND = (
    "rocprofv3 --kernel-trace --memory-copy-trace --hip-runtime-trace --marker-trace "
    "--output-format rocpd -o '%hostname%_%pid%' -- PROGRAM (json for rocpd before ROCm 7)"
)

_ALL = ".*"
_COPIES = "copy_.*|h2d_.*|d2h_.*|overlap_efficiency|busy_.*|idle_ns|mean_streams"
_LAUNCHES = "launch_.*|ready_wait_.*"
_ALL_BUT_COPIES = "(?!copy_count|copy_ns|memset_count).*"
_TIMES = "(?!.*_count).*"
_LOOK = "Look at them in the timeline, and leave them out with --from and --to, or record again."
_AGAIN = "Record again, and let the program end normally."


@dataclass(frozen=True)
class Fault:
    code: str
    message: str
    remedy: str
    undermines: str = ""
    """A pattern for the metrics on which a check cannot tell."""
    excludes_records: bool = False
    harmless: bool = False
    shown: bool = True
    """False for a note that changes nothing for a reader. JSON lists it all the same."""
    misleads_neighbours: bool = False
    """The record's times are wrong, so it also spoils the figures of whatever runs beside it."""


_FAULTS = (
    Fault("incomplete_run", "The program failed or was stopped: the figures cover only a part of it.", _AGAIN, _ALL),
    Fault(
        "no_gpu_work",
        "There is no GPU work in the trace, or in the selection.",
        "Widen the selection, if there is one. Check that the program reached the GPU, and was traced there.",
        _ALL,
    ),
    Fault(
        "separate_runs",
        "The folder holds {n} separate runs, whose figures are added up as if they were the ranks of one job.",
        "Name one run, or check them all with --each.",
        _ALL,
    ),
    Fault(
        "repeated_process",
        "{n} trace(s) are of a process or rank that is here already, so the folder holds more than one run: {which}.",
        "Name the files of one run.",
        _ALL,
    ),
    Fault(
        "rank_missing",
        "The job has {n} more rank(s) than were read. Missing: rank {which}.",
        "Find their files, unless you traced a sample of the ranks on purpose.",
        _ALL,
    ),
    Fault(
        "unreadable_trace_file",
        "{n} file(s) or folder(s) are named like the traces beside them, and hold none: {which}.",
        "Move away those that are no part of the job. Copy the others again, or record again.",
        _ALL,
    ),
    Fault(
        "rank_without_work",
        "{n} rank(s) have no GPU work, so the totals say nothing about them: rank {which}.",
        "Check that they ran and were traced.",
        _ALL,
    ),
    Fault(
        "process_not_selected",
        "{n} process(es) have GPU work, but none in the chosen range or steps, so the totals say nothing about them.",
        "Mark the ranges on every rank, or choose a rank with --process.",
        _ALL,
    ),
    Fault(
        "process_without_steps",
        "{n} process(es) have GPU work but no steps, so the step times say nothing about them.",
        "Mark the steps on every rank, or choose a rank with --process.",
        "step_.*",
    ),
    Fault(
        "lone_rank",
        "Only rank {which} of a larger job is here, so these are that rank's figures.",
        "Find the other ranks' files, or choose this rank with --process.",
        _ALL,
    ),
    Fault(
        "collectives_unmatched",
        "{n} collective(s) could not be matched across the ranks, so the waits leave them out: {which}.",
        "Trace the same steps on every rank, and synchronize before tracing starts and stops.",
    ),
    Fault(
        "collectives_in_a_cycle",
        "As they were matched, the collectives wait for each other in a circle. So the ranks cannot be replayed "
        "together, and each keeps its recorded waits.",
        "Record with the PyTorch profiler and its CPU side, which names each collective's group.",
        "wall_ns",
    ),
    Fault(
        "collectives_matched_by_order",
        "{n} collective(s) do not name their group, so they were matched by their order on each rank.",
        "The PyTorch profiler records groups and sizes, if it traces the CPU too.",
        harmless=True,
    ),
    Fault(
        "kernels_look_like_comm",
        "{n} kind(s) of kernel count as compute, but take much time and are named like communication: {which}",
        "Give --comm to count them as communication.",
        harmless=True,
    ),
    Fault(
        "counter_collection",
        "Hardware counters were collected, which runs kernels one at a time: overlap and timing mean nothing.",
        "Record again without --pmc or a counter input file.",
        _TIMES,
    ),
    Fault(
        "mixed_processes",
        "One file holds several processes, whose GPU work cannot be told apart.",
        "Keep each process in files of its own, and do not join them.",
        _ALL,
    ),
    Fault(
        "truncated_row",
        "{n} CSV file(s) end in the middle of a row. That row is left out, and later ones may be lost.",
        "Copy the file again, or record again with free disk space.",
        _ALL,
        excludes_records=True,
    ),
    Fault(
        "records_lost",
        "The Perfetto trace overflowed its buffer or was cut short, so records are missing.",
        "Record with --output-format rocpd, or json before ROCm 7.",
        _ALL,
    ),
    Fault(
        "launch_without_record",
        "{n} launch call(s) have no GPU record: kernel counts, times and overlap leave that work out.",
        "Synchronize before tracing stops.",
        _ALL_BUT_COPIES,
    ),
    Fault(
        "copy_without_record",
        "{n} copy call(s) have no GPU record: copy time and overlap leave them out.",
        "Synchronize before tracing stops. Small copies that the CPU makes itself leave no record.",
        _COPIES,
    ),
    Fault(
        "copies_not_traced",
        "There are no copy records, and no calls to show that none were made: only copies that ran as kernels count.",
        "Record the copies and the runtime's calls too.",
        _COPIES,
    ),
    Fault(
        "calls_not_traced",
        "There are no runtime calls, so launch figures are unknown and waits cannot be traced to the host.",
        "Record the runtime's calls too.",
        _LAUNCHES,
    ),
    Fault(
        "operation_without_call",
        "{n} GPU operation(s) have no launching call. Launch figures leave them out, and those that were launched "
        "before tracing began are in no range.",
        "Synchronize before tracing starts, or select a later range.",
        _LAUNCHES,
    ),
    Fault(
        "start_before_call",
        "{n} GPU operation(s) start before their call does: the clocks disagree, and launch figures are too low.",
        "Check that the files come from one run. Otherwise update the profiler.",
        "launch_(?!call).*|ready_wait_.*",
    ),
    Fault(
        "stream_ids_missing",
        "{n} GPU operation(s) have no stream id: launch figures and the stream table go by hardware queue.",
        "Record with a newer profiler.",
    ),
    Fault(
        "stream_ids_all_zero",
        "Every stream id is 0, across several queues: launch figures and the stream table go by hardware queue.",
        "Record with a newer profiler.",
    ),
    Fault(
        "impossible_operation_time",
        "{n} GPU record(s) have a zero time or end before they start. They are left out.",
        "Record again; if it persists, update the profiler.",
        _ALL,
        excludes_records=True,
    ),
    Fault(
        "impossible_host_record_time",
        "{n} call(s) or range(s) have a zero time or end before they start. They are left out.",
        _AGAIN,
        _LAUNCHES,
        excludes_records=True,
    ),
    Fault(
        "operation_spans_others",
        "{n} GPU operation(s) outlast many later ones on their own stream. A wrong end time inflates overlap.",
        _LOOK,
        _TIMES,
        misleads_neighbours=True,
    ),
    Fault(
        "operation_outlasts_synchronize",
        "{n} GPU operation(s) end after a call that waited for them had returned, so their times are wrong.",
        _LOOK,
        _TIMES,
        misleads_neighbours=True,
    ),
    Fault(
        "operation_overruns_next",
        "{n} GPU operation(s) still run when the next one of their stream does. That overlap cannot be real.",
        _LOOK,
        _TIMES,
        misleads_neighbours=True,
    ),
    Fault(
        "operation_on_other_clock",
        "{n} GPU operation(s) lie far from their calls and from the other work, as if timed by another clock.",
        "Check that the files come from one run. Otherwise record again.",
        _TIMES,
        misleads_neighbours=True,
    ),
    Fault(
        "graph_nodes_missing",
        "{n} graph launch(es) lack records: they have fewer than the profiler counted, or fewer than other launches "
        "while a synchronize waits on a GPU that looks idle.",
        "Record again with a newer profiler, or fewer replays.",
        _ALL,
    ),
    Fault(
        "graphs_not_expanded",
        "{n} graph launch(es) were recorded as a whole. Each counts as one kernel, whatever it holds.",
        "Record each node of a graph.",
        "(?!span_ns|wall_ns|step_).*",
    ),
    Fault(
        "timestamps_rounded",
        "In {n} CSV file(s) the times end in zeros after 15 digits, as a spreadsheet saves them.",
        "Use the profiler's own files.",
        _TIMES,
    ),
    Fault(
        "stream_id_reused",
        "The profiler gave {n} stream(s) the id of another that was still in use. They have new ids here.",
        "None is needed: the calls tell the streams apart.",
        harmless=True,
    ),
    Fault(
        "duplicate_record",
        "{n} record(s) repeat another exactly. Each counts once.",
        "Check how the files were joined.",
        excludes_records=True,
    ),
    Fault(
        "timestamp_skew",
        "{n} operation(s) start up to 1 µs before their stream's last one ends. That does not count as overlap.",
        "None is needed: firmware reports such times.",
        harmless=True,
        shown=False,
    ),
)
FAULTS = {fault.code: fault for fault in _FAULTS}


def undermines(code: str, metric: str) -> bool:
    return re.fullmatch(FAULTS[code].undermines, metric) is not None


def excluded_records(counts: Mapping[str, int]) -> int:
    return sum(counts.get(fault.code, 0) for fault in _FAULTS if fault.excludes_records)
