"""What the pytest plugin's `hipstream` fixture returns."""

import os
import re
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hipstream_trace.analysis.api import Trace, load
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.cli.console import notice
from hipstream_trace.cli.recording import recorder
from hipstream_trace.cli.recording.plan import Plan, for_program, for_workload, seconds
from hipstream_trace.errors import RunError, UsageError
from hipstream_trace.workloads.parameters import spell


class Recorder:
    def __init__(self, folder: Path, test: str, backend: str) -> None:
        self._folder, self._backend, self._name = folder, backend, re.sub(r"[^\w-]+", "_", test)[:50]
        self.directories: list[Path] = []

    def run(
        self,
        workload: str,
        *,
        backend: str | None = None,
        env: Mapping[str, object] | None = None,
        timeout: float | str | None = None,
        repeat: int = 1,
        **parameters: object,
    ) -> Trace:
        """Run a workload, with its parameters as keywords."""
        __tracebackhide__ = True
        settings = {name: spell(value) for name, value in parameters.items()}
        return self._trace(for_workload(workload, backend or self._backend, settings, _text(env)), timeout, repeat)

    def record(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, object] | None = None,
        timeout: float | str | None = None,
        repeat: int = 1,
    ) -> Trace:
        """Run a program under rocprofv3."""
        __tracebackhide__ = True
        words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        return self._trace(for_program(words, _text(env)), timeout, repeat)

    def _trace(self, plan: Plan, timeout: float | str | None, repeat: int) -> Trace:
        __tracebackhide__ = True
        if repeat < 1:
            raise UsageError("repeat must be at least 1")
        plan = replace(plan, timeout=seconds(None if timeout is None else str(timeout)), repeats=repeat)
        path = self._folder / f"{self._name}-{uuid.uuid4().hex[:6]}"
        with recorder.new_run_directory(path, False, notice) as directory:
            failure = recorder.record(plan, directory, Pool(), notice)
        self.directories += [path] if recorder.kept_name(path) else []
        if failure:
            kept = f". What was recorded is kept in {path}" if path.exists() else ""
            raise KeyboardInterrupt if failure.interrupted else RunError(failure.message + kept)
        return load(path)


def _text(variables: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (variables or {}).items()}
