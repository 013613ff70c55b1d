"""Copies recordings into the fixtures, without what no command reads: python -m benchmarks.untraced.keep FILE..."""

import gzip
import json
import shutil
import sys
from pathlib import Path

from benchmarks.untraced.accuracy import RECORDINGS

_HEADER = ("schemaVersion", "deviceProperties", "record_shapes")
_ARGUMENTS = ("correlation", "device", "stream", "bytes", "grid", "block")

for file in map(Path, sys.argv[1:]):
    # Floats keep the three decimals, since Kineto's times are relative to a recent base.
    trace = json.loads(file.read_text())
    events = [
        event for event in trace["traceEvents"] if event["ph"] in "Xi" and event.get("cat") not in (None, "Trace")
    ]
    for event in events:
        event["args"] = {key: value for key, value in event.get("args", {}).items() if key in _ARGUMENTS}
    kept = {key: trace[key] for key in _HEADER if key in trace} | {"traceEvents": events}
    (folder := RECORDINGS / file.parent.name).mkdir(parents=True, exist_ok=True)
    (folder / f"{file.name}.gz").write_bytes(gzip.compress(json.dumps(kept, separators=(",", ":")).encode(), mtime=0))
    shutil.copy(file.with_name("untraced.json"), folder)
