"""XLA's own threads make the copies that another thread waits for. A replay must move them with that thread."""

from bisect import bisect_right

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.readers.xplane.records import Row, number


def with_reads_on_their_threads(calls: list[Row], work: list[Row]) -> list[Row]:
    """Each read becomes a wait, the download's call and another wait."""
    downloads = {row["correlation"] for row in work if row.get("direction") == "d2h"} - {None}
    reads = sorted((row for row in calls if api_names.WAIT_FOR_RESULT.match(str(row["name"]))), key=_start)
    starts, parts = list(map(_start, reads)), []
    for call in sorted((row for row in calls if row["correlation"] in downloads), key=_start):
        read = reads[place - 1] if (place := bisect_right(starts, _start(call))) else None
        if read and _start(read) <= _start(call) and number(call["end_ns"]) <= number(read["end_ns"]):
            parts.append(read | {"end_ns": call["start_ns"]})
            call["thread"], read["start_ns"] = read["thread"], call["end_ns"]
    return calls + parts


def with_uploads_on_their_threads(calls: list[Row], work: list[Row]) -> list[Row]:
    """An upload goes to the thread that launches next, which cannot launch until the upload is issued."""
    uploads = {row["correlation"] for row in work if row.get("direction") == "h2d"} - {None}
    kernels = {row["correlation"] for row in work if "category" not in row} - {None}
    launches = sorted((row for row in calls if row["correlation"] in kernels), key=_start)
    starts = list(map(_start, launches))
    places = ((row, bisect_right(starts, number(row["end_ns"]))) for row in calls)
    return [
        row | {"thread": launches[place]["thread"]} if row["correlation"] in uploads and place < len(starts) else row
        for row, place in places
    ]


def _start(row: Row) -> int:
    return number(row["start_ns"])
