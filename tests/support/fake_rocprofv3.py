"""A test double with rocprofv3's command line. It traces nothing: it runs the program, and copies in a given file."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
for flag in (
    "--kernel-trace",
    "--memory-copy-trace",
    "--hip-runtime-trace",
    "--marker-trace",
    "--scratch-memory-trace",
):
    parser.add_argument(flag, action="store_true", required=True)
parser.add_argument("--output-format", choices=os.environ["FAKE_FORMATS"].split(), required=True)
parser.add_argument("-d", type=Path, required=True)
parser.add_argument("-o", required=True)
parser.add_argument("program", nargs="+")
options = parser.parse_args()
Path(os.environ["FAKE_LOG"]).write_text(json.dumps(sys.argv[1:]))

signal.signal(signal.SIGTERM, lambda *_: None)  # like the real one, it still writes when it is stopped
status = subprocess.call(options.program, env=os.environ | {"STAND_IN_TRACER_US": os.environ.get("FAKE_COST_US", "0")})
if status != -signal.SIGKILL and (trace := os.environ.get("FAKE_TRACE")):
    shutil.copy(trace, options.d)
if status < 0:
    if status != -signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
sys.exit(status)
