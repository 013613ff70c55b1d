"""Gives the parsers a million mutated inputs: python -m benchmarks.fuzz [SEED]"""

import faulthandler
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import fuzz

if __name__ == "__main__":
    for name, target in fuzz.TARGETS.items():
        faulthandler.dump_traceback_later(1800, exit=True)  # a hang shows where it is
        with TemporaryDirectory() as folder:
            print(name, dict(fuzz.run(name, target.share, "".join(sys.argv[1:]), Path(folder))), flush=True)
