TESTS = """
def test_passes(hipstream):
    hipstream.run("overlap", streams=4).require("copy_overlap >= 50%", allow_simulated=True)

def test_recorded(hipstream):
    assert hipstream.record(["true"]).select(range="step").check("copy_overlap == 50%")

def test_fails(hipstream):
    hipstream.run("pitfalls", cause="host_sync").require("copy_overlap >= 50%", allow_simulated=True)

def test_cannot_tell(hipstream):
    assert hipstream.run("overlap").check("copy_overlap >= 50%")
"""


def test_the_fixture(pytester, rocprofv3):
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess("--hipstream-backend=sim", "--hipstream-runs=kept")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(
        [
            "E*FAIL  copy_overlap >= 50%: measured 0.0%",
            "E*Why: host_sync*",
            "E*The trace is kept in *test_fails-*",
            "E*CANNOT TELL*",
        ]
    )
    assert len(list(pytester.path.glob("kept/*/manifest.json"))) == 4
