"""What to run, checked before anything starts."""

import os
import re
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hipstream_trace.analysis.model.units import NUMBER, parse_time, printable
from hipstream_trace.analysis.model.variables import GPU_SETTINGS
from hipstream_trace.analysis.results import Run
from hipstream_trace.errors import RunError, UsageError
from hipstream_trace.workloads import catalog
from hipstream_trace.workloads.backends import hardware
from hipstream_trace.workloads.parameters import configure, spell


@dataclass(frozen=True)
class Plan:
    backend: str
    workload: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    """All of the workload's parameters."""
    program: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    timeout: float | None = None
    repeats: int = 1
    untraced: bool = False
    quiet: bool = False
    """Keep the child's output off stdout."""
    unset: frozenset[str] = frozenset()
    """Variables that the child does not get."""

    @property
    def name(self) -> str:
        return self.workload or printable(Path(self.program[0]).name, 60)

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in (os.environ | self.variables).items() if name not in self.unset}

    def describe(self) -> Run:
        return Run(
            backend=self.backend,
            workload=self.workload,
            parameters=self.settings,
            command=[printable(word, 1000) for word in self.program],
            environment={name: printable(value) for name, value in self.environment().items() if name in GPU_SETTINGS},
        )

    def announcement(self, detail: str = "") -> str:
        how = {"sim": "in the simulation", "cuda": "under CUPTI", "hip": "under rocprofv3"}[self.backend]
        return f"Running {self.name}{detail} {how}"


def for_workload(name: str, backend: str, settings: dict[str, str], variables: dict[str, str]) -> Plan:
    workload, backend = catalog.find(name), hardware.choose(backend)
    parameters = configure(workload.parameters, settings)
    spelt = {name: spell(value) for name, value in asdict(parameters).items()}
    return Plan(backend, name, spelt, variables=workload.environment(parameters, backend) | variables)


def for_program(program: list[str], variables: dict[str, str]) -> Plan:
    if not program:
        raise UsageError("there is no program to record")
    if not shutil.which(program[0], path=variables.get("PATH")):
        hint = f" Did you mean ./{program[0]}?" if shutil.which(f"./{program[0]}") else ""
        raise RunError(f"the program '{program[0]}' was not found, or is not executable.{hint}")
    return Plan("hip", program=program, variables=variables)


def seconds(timeout: str | None) -> float | None:
    """A bare number is in seconds, as for timeout(1)."""
    if timeout is None:
        return None
    if not (ns := parse_time(f"{timeout}s" if re.fullmatch(NUMBER, timeout) else timeout)):
        raise UsageError("--timeout must be more than 0")
    return ns / 1e9
