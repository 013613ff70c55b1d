"""Does check pass healthy runs, and fail broken ones? Needs a GPU."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import COMMAND, print_table

ASSERTION = "copy_overlap >= 50%"


def counts(commands, figure):
    statuses, figures = Counter(), []
    for command in commands:
        done = subprocess.run([*COMMAND, *command, "--json"], capture_output=True, check=False)
        statuses[done.returncode] += 1
        figures.append(figure(json.loads(done.stdout)))
    return statuses[0], statuses[1], statuses[3], f"{min(figures):.1%} to {max(figures):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--elements", default="20000000")
    options = parser.parse_args()
    run = ["run", "overlap", "--set", f"elements={options.elements}", "--require", ASSERTION]

    def overlap(document):
        return document["metrics"]["copy_overlap"]

    with TemporaryDirectory() as folder:
        healthy = [str(Path(folder, f"healthy-{number}")) for number in range(options.runs)]
        broken = [[*run, "--set", "streams=1", "-o", f"{path}-broken"] for path in healthy]
        rows = [
            ("healthy", *counts([[*run, "-o", path] for path in healthy], overlap)),
            ("broken", *counts(broken, overlap)),
        ]
    print_table(("Runs", "pass", "fail", "cannot tell", "copy_overlap"), rows)


if __name__ == "__main__":
    main()
