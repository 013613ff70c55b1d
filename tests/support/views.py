from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.traces.search import open_trace_set


def views(path):
    recordings = (recording for source in open_trace_set([path]).sources for recording in source.read())
    return [View(recording, Selection()) for recording in recordings if len(recording.operations)]
