"""On whichever GPU is present, with its real tracer: pytest -m gpu"""

import pytest

from hipstream_trace.workloads.backends import hardware
from hipstream_trace.workloads.catalog import CLASSICS
from hipstream_trace.workloads.pitfalls import LESSONS

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(hardware.choose("auto") == "sim", reason="there is no GPU")]
KERNELS = {"overlap": 8, "cu-mask": 5, "launch": 110 * 14, "graph": 50_000, "transpose": 2}
# The default masks are reported to hang some AMD GPUs.
SETTINGS = {"cu-mask": ["--set", "layout=contiguous"], "launch": ["--set", "streams=2,4,8"]}


@pytest.mark.parametrize("name", [classic.name for classic in CLASSICS])
def test_a_workload_validates_and_is_traced_whole(cli, name):
    done = cli("run", name, "--json", "--timeout", "300", *SETTINGS.get(name, ()))
    assert done.status == 0, done.err
    document = done.json
    assert document["run"]["validation"] != "not run" and document["metrics"]["kernel_count"] == KERNELS[name]
    assert {timing["range"] for timing in document["run"]["timings"]} <= {
        marked["name"] for marked in document["ranges"]
    }
    assert "launch_without_record" not in [warning["code"] for warning in document["warnings"]]


@pytest.mark.parametrize("cause", LESSONS)
def test_a_planted_cause_comes_first_and_its_fix_removes_it(hipstream, cause):
    broken, fixed = (
        hipstream.run("pitfalls", cause=cause, fixed=mended, kernel_us=5000, timeout=300).explain()
        for mended in (False, True)
    )
    assert broken[0]["cause"] == cause and cause not in [finding["cause"] for finding in fixed]
