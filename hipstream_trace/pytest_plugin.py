"""The `hipstream` fixture. It imports nothing of the product until a test uses it."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hipstream_trace.cli.fixture import Recorder

_RECORDER = pytest.StashKey["Recorder"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hipstream-trace")
    group.addoption(
        "--hipstream-backend", default="auto", choices=("auto", "hip", "cuda", "sim"), help="Where workloads run."
    )
    group.addoption(
        "--hipstream-runs", type=Path, metavar="DIR", help="Keep the runs here, not in pytest's temporary folder."
    )


@pytest.fixture
def hipstream(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> "Recorder":
    """`.run(WORKLOAD)` and `.record(COMMAND)` return the trace."""
    from hipstream_trace.cli.fixture import Recorder

    folder = request.config.getoption("hipstream_runs") or tmp_path_factory.mktemp("hipstream")
    recorder = Recorder(
        request.config.invocation_params.dir / folder, request.node.name, request.config.getoption("hipstream_backend")
    )
    request.node.stash[_RECORDER] = recorder
    return recorder


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, None]:
    yield
    if (recorder := item.stash.get(_RECORDER, None)) and recorder.directories:
        item.add_report_section(
            "call",
            "hipstream-trace",
            "\n".join(f"The run is kept in {directory}" for directory in recorder.directories),
        )
