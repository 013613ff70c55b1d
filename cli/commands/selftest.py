"""The `selftest` command."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Exit, Option

from hipstream_trace.cli.options import Backend, BackendOption, ForceFile, Json
from hipstream_trace.errors import UsageError

_STATUS = {"held": 0, "failed": 1, "simulated": 3}


def selftest(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a bundle into this folder, or to this .zip.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="BUNDLE", help="Run nothing, and score this bundle again.")
    ] = None,
    backend: BackendOption = Backend.AUTO,
    force: ForceFile = False,
    json: Json = False,
) -> None:
    """Check the findings and predictions on this machine's GPU."""
    from hipstream_trace.analysis.store.output_files import Kind, OutputFile
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.selftest import bundle
    from hipstream_trace.cli.selftest.scoring import score
    from hipstream_trace.cli.selftest.trials import run_trials
    from hipstream_trace.cli.terminal.selftest import show
    from hipstream_trace.workloads.backends import hardware

    if output and source:
        raise UsageError("--from runs nothing, so there is no bundle for -o to write")
    if target := output and OutputFile(bundle.file_at(output), Kind.BUNDLE, force):
        target.require_free()
        target.path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        if source:
            session = bundle.unpack(bundle.file_at(source), folder)
        else:
            session = run_trials(hardware.choose(backend.value), folder, console.notice)
        result = score(session, folder)
        outputs.print_json(result) if json else show(result)
        if target:
            with target.writing() as staging:
                bundle.write(result, folder, staging)
            console.notice(f"Wrote {target.path}. Nothing was sent anywhere.")
    raise Exit(_STATUS[result.outcome])
