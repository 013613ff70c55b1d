"""Scores `predict` and `explain` against the programs' untraced times, which are the medians of all their runs."""

import argparse
import json
import tomllib
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path
from statistics import median, median_low

import hipstream_trace
from benchmarks.common import print_table

LISTED = tomllib.loads(Path(__file__).with_name("programs.toml").read_text())
RECORDINGS = Path(__file__).parents[2] / "tests" / "fixtures" / "untraced"
GPU_BOUND, REAL_GAIN = 0.75, 0.03


@dataclass(frozen=True)
class Fix:
    fault: str
    real_ns: int
    real_gain_ns: int
    prediction: dict

    @property
    def gain_error(self):
        return self.prediction["gain_ns"] / self.real_gain_ns - 1

    @property
    def held(self):
        return self.prediction["low_ns"] <= self.real_ns <= self.prediction["high_ns"]


@dataclass(frozen=True)
class Outcome:
    """What one trace gave, alone or with the untraced step."""

    program: str
    mode: str
    real_ns: int
    is_gpu_bound: bool
    baseline: dict
    fixes: list[Fix]
    avoidable: list[str]

    @property
    def error(self):
        return self.baseline["baseline_ns"] / self.real_ns - 1

    @property
    def gaining(self):
        return [fix for fix in self.fixes if fix.real_gain_ns > REAL_GAIN * self.real_ns]

    @property
    def names_the_best(self):
        best = max(self.gaining, key=lambda fix: fix.real_gain_ns)
        return self.avoidable[:1] == [LISTED["faults"][best.fault]["cause"]]


def judge(file, faults):
    """Gives the outcome from the trace alone, and that with the untraced step."""
    runs = json.loads(file.with_name("untraced.json").read_text())

    def real(side, key="wall_ns"):
        return int(median(run[key] for run in runs if run["side"] == side))

    def outcome(**known):
        fixes = [
            Fix(
                fault,
                real(fault),
                real("before") - real(fault),
                trace.predict(**known, **LISTED["faults"][fault]["fix"]),
            )
            for fault in faults
        ]
        baseline = fixes[0].prediction if fixes else trace.predict(graph=True, **known)
        avoidable = [finding["cause"] for finding in trace.explain(**known) if finding["avoidable"]]
        is_gpu_bound = trace.metrics()["busy_ns"] > GPU_BOUND * real("before")
        return Outcome(
            file.parent.name, file.name.split("-")[1], real("before"), is_gpu_bound, baseline, fixes, avoidable
        )

    trace = hipstream_trace.load(file)
    return outcome(), outcome(untraced_step=real("before", "step_ns"))


def cases(folder, which):
    return [
        (file, faults)
        for name, faults in LISTED[which].items()
        for file in sorted(folder.glob(f"{name}/before-*.json*"))
    ]


def scores(outcomes):
    """Each measure's median error or share, and how many it is of."""
    fixes = [fix for outcome in outcomes for fix in outcome.gaining]
    errors = {
        "baseline, host-bound": [one.error for one in outcomes if not one.is_gpu_bound],
        "baseline, GPU-bound": [one.error for one in outcomes if one.is_gpu_bound],
        "gain": [fix.gain_error for fix in fixes],
    }
    hits = {
        "in range": [fix.held for outcome in outcomes for fix in outcome.fixes],
        "first finding": [outcome.names_the_best for outcome in outcomes if outcome.gaining],
    }
    medians = {name: (median(map(abs, found)), len(found)) for name, found in errors.items() if found}
    return medians | {name: (sum(found) / len(found), len(found)) for name, found in hits.items() if found}


def _program_row(alone, given):
    def middle(values):
        return f"{median(values):+.1%}" if values else ""

    cells = [alone[0].program, f"{alone[0].real_ns / 1e6:.1f}", middle([one.error for one in alone])]
    for outcomes in (alone, given):
        cells.append(middle([fix.gain_error for one in outcomes for fix in one.gaining[:1]]))
        cells += [f"{scores(outcomes).get(name, (0,))[0]:.0%}" for name in ("in range", "first finding")]
    by_mode = [
        median_low(one.baseline["baseline_ns"] for one in alone if one.mode == mode)
        for mode in {one.mode for one in alone}
    ]
    return [*cells, f"{max(by_mode) / min(by_mode) - 1:.0%}", len({tuple(one.avoidable) for one in alone})]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=("tuning", "held_out"))
    parser.add_argument("folder", type=Path, nargs="?", default=RECORDINGS)
    options = parser.parse_args()
    with Pool() as pool:
        alone, given = zip(*pool.starmap(judge, cases(options.folder, options.set)), strict=True)

    def of(outcomes, **wanted):
        return [one for one in outcomes if wanted.items() <= vars(one).items()]

    measures = ("gain", "in range", "first")
    heads = (
        "Program",
        "Untraced ms",
        "Baseline",
        *measures,
        *(f"{name}, given" for name in measures),
        "Modes apart",
        "Lists",
    )
    programs = dict.fromkeys(one.program for one in alone)
    print_table(heads, (_program_row(of(alone, program=name), of(given, program=name)) for name in programs))
    print()
    groups = {"alone": alone, "given": given}
    groups |= {
        f"{mode}, {name}": of(groups[name], mode=mode)
        for name in groups
        for mode in sorted({one.mode for one in alone})
    }
    rows = (
        [name, *(f"{value:.1%} of {count}" for value, count in scores(some).values())] for name, some in groups.items()
    )
    print_table(("Traces", *scores(alone)), rows)
    for mode in sorted({one.mode for one in alone}):
        errors = [one.error for one in of(alone, mode=mode, is_gpu_bound=False)]
        print(f"{mode}: the median host-bound baseline is {median(errors):+.1%} off")


if __name__ == "__main__":
    main()
