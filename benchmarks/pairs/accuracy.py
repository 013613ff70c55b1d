"""Predicts each pair's changed program from a recording of the other, and compares."""

import argparse
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import hipstream_trace
from benchmarks.common import print_table

PAIRS = tomllib.loads(Path(__file__).with_name("pairs.toml").read_text())["pairs"]
RECORDINGS = Path(__file__).parents[2] / "tests" / "fixtures" / "pairs"


@dataclass(frozen=True)
class Outcome:
    before: str
    options: str
    real_ns: int
    prediction: dict

    @property
    def error(self):
        return self.prediction["predicted_ns"] / self.real_ns - 1

    @property
    def held(self):
        return self.prediction["low_ns"] <= self.real_ns <= self.prediction["high_ns"]

    @property
    def width(self):
        return (self.prediction["high_ns"] - self.prediction["low_ns"]) / self.prediction["predicted_ns"]


def typical(folder, side):
    """The repeat with the median wall time."""
    files = [*folder.glob(f"{side}.json.gz"), *folder.glob(f"{side}/*.json.gz")]
    traces = sorted(map(hipstream_trace.load, files), key=lambda trace: trace.metrics()["wall_ns"])
    return traces[(len(traces) - 1) // 2]


def judge(folder, before, after, options):
    parser = argparse.ArgumentParser()
    for name in ("--without", "--speedup"):
        parser.add_argument(name, action="append", default=[])
    for name in ("--streams", "--queues"):
        parser.add_argument(name, type=int)
    parser.add_argument("--graph", action="store_true")
    prediction = typical(folder, before).predict(as_traced=True, **vars(parser.parse_args(shlex.split(options))))
    return Outcome(before, options, typical(folder, after).metrics()["wall_ns"], prediction)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=RECORDINGS)
    options = parser.parse_args()
    outcomes = [judge(options.folder, *pair) for pair in PAIRS]
    rows = []
    for outcome in outcomes:
        times = [outcome.prediction[f"{key}_ns"] for key in ("recorded", "predicted", "low", "high")]
        cells = [f"{ns / 1e6:.2f}" for ns in (*times, outcome.real_ns)]
        rows.append(
            (outcome.before, f"`{outcome.options}`", *cells, f"{outcome.error:+.1%}", "yes" if outcome.held else "no")
        )
    print_table(("Program", "Change", "Recorded ms", "Predicted", "Low", "High", "Real", "Error", "In range"), rows)
    errors = [abs(outcome.error) for outcome in outcomes]
    close, held = sum(error <= 0.05 for error in errors), sum(outcome.held for outcome in outcomes)
    print(f"\nOf {len(outcomes)} pairs: median error {median(errors):.1%}, {close} within 5%, {held} in range")
    print(f"Median width of the range: {median(outcome.width for outcome in outcomes):.1%}")


if __name__ == "__main__":
    main()
