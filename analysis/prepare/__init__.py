"""From what a reader found to tables that can be analysed: cleaned, linked, and with their faults counted."""

import numpy as np

from hipstream_trace.analysis.model.collectives import is_comm_kernel
from hipstream_trace.analysis.model.columns import coded, groups, ints, matches, text
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, Recording, with_columns
from hipstream_trace.analysis.prepare.audit import audit
from hipstream_trace.analysis.prepare.clean import clean
from hipstream_trace.analysis.prepare.corrections import (
    forget_launches_before_tracing,
    separate_reused_streams,
    separate_threads_streams,
    turn_copies_round,
)
from hipstream_trace.analysis.prepare.link import link
from hipstream_trace.analysis.prepare.order import add_stream_order


def prepare(recording: Recording) -> Recording:
    clean(recording)
    link(recording)
    turn_copies_round(recording)
    separate_threads_streams(recording)
    separate_reused_streams(recording)
    add_stream_order(recording)
    forget_launches_before_tracing(recording)
    audit(recording)
    process, operations = recording.process, recording.operations
    process.operation_count = len(operations)
    process.communicates = bool(matches(operations["category"], "comm".__eq__).any())
    device = ints(operations["device"])
    process.devices = device[groups(device)[1]].tolist()
    if len(operations):
        process.first_ns = int(ints(operations["start_ns"])[0])
        process.last_ns = int(ints(operations["end_ns"]).max())
    return recording


def reassess(recording: Recording) -> None:
    """For a recording that an earlier release prepared, which knew fewer faults and communication kernels."""
    operations = recording.operations
    category = np.where(matches(operations["name"], is_comm_kernel), COMM, coded(operations["category"], CATEGORIES))
    recording.operations = with_columns(operations, category=text(category, CATEGORIES))
    recording.process.communicates = bool((category == COMM).any())
    turn_copies_round(recording)
    if separate_reused_streams(recording):
        for code in ("timestamp_skew", "stream_ids_missing"):
            recording.process.warnings.pop(code, None)
        add_stream_order(recording)
    forget_launches_before_tracing(recording)
    audit(recording)
