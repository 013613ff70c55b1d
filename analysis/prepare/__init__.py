"""From what a reader found to tables that can be analysed: cleaned, linked, and with their faults counted."""

from hipstream_trace.analysis.model.columns import groups, ints
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.prepare.audit import audit
from hipstream_trace.analysis.prepare.clean import clean
from hipstream_trace.analysis.prepare.link import link
from hipstream_trace.analysis.prepare.order import add_stream_order


def prepare(recording: Recording) -> Recording:
    clean(recording)
    link(recording)
    add_stream_order(recording)
    audit(recording)
    process, operations = recording.process, recording.operations
    process.operation_count = len(operations)
    device = ints(operations["device"])
    process.devices = device[groups(device)[1]].tolist()
    if len(operations):
        process.first_ns = int(ints(operations["start_ns"])[0])
        process.last_ns = int(ints(operations["end_ns"]).max())
    return recording
