import pytest

import hipstream_trace
from hipstream_trace.analysis.store.migrations import FORMAT_VERSION
from tests.support.surface import surface
from tests.support.tools import FIXTURES, PROJECT


def test_nothing_that_was_released_has_gone(cli):
    released = set((PROJECT / "tests/released.txt").read_text().splitlines())
    assert sorted(released - surface(lambda *words: cli(*words).json)) == []


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_every_earlier_format_version_has_a_fixture_that_opens(version):
    stored, raw = (hipstream_trace.load(FIXTURES / f"run-v{version}" / part) for part in (".", "raw"))
    assert stored.metrics() == raw.metrics() and stored.metrics()["kernel_count"]
