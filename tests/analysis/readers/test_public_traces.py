"""Real traces from AMD GPUs, which other people recorded and which are not part of the project."""

import csv
import json

import pytest

import hipstream_trace
from tests.support.tools import subset


def test_every_expected_value(public_traces):
    entries = json.loads((public_traces / "expected.json").read_text())
    assert len(entries) >= 13
    for name, expected in entries.items():
        found = subset(hipstream_trace.load(public_traces / name).metrics(), expected)
        assert {
            key: round(value, 6) if isinstance(value, float) else value for key, value in found.items()
        } == expected, name


def test_three_containers_of_one_run_count_once(public_traces):
    assert hipstream_trace.load(public_traces / "wave2d-async").metrics()["kernel_count"] == 640


@pytest.mark.parametrize("name", ["csv-gfx1035-hsa", "csv-mi308x-conv1d"])
def test_pftrace_agrees_with_the_csv_of_its_run(public_traces, name):
    (timeline,), (table,) = ((public_traces / name).glob(pattern) for pattern in ("*.pftrace", "*kernel_trace.csv"))
    assert hipstream_trace.load(timeline).metrics() == hipstream_trace.load(table).metrics()


def test_kernel_times_equal_rocprofv3s_own_sums(public_traces):
    folder = public_traces / "csv-mi300x-compression"
    with (folder / "lz4_trace_kernel_stats.csv").open() as file:
        sums = {
            row["Name"]: int(row["TotalDurationNs"]) for row in csv.DictReader(file) if "copyBuffer" not in row["Name"]
        }
    kernels = hipstream_trace.load(folder).kernels
    assert (kernels["end_ns"] - kernels["start_ns"]).groupby(kernels["name"], observed=True).sum().to_dict() == sums


def test_every_header_generation_reads(public_traces):
    for file in (public_traces / "headers").rglob("*.csv"):
        trace = hipstream_trace.load(file)
        assert len(trace.kernels) + len(trace.copies) + len(trace.calls), file


def test_every_trace_is_the_same_once_stored(cli, public_traces):
    for folder in sorted(public_traces.iterdir()):
        if folder.is_dir():
            assert cli("ingest", folder, "-o", folder.name).status == 0
            stored, raw = (cli("analyze", path, "--json").json for path in (folder.name, folder))
            assert (stored["devices"], stored["categories"]) == (raw["devices"], raw["categories"])
            if stored["records"]["stored"] > 20_000:  # explaining those takes long
                continue
            report = cli("analyze", folder.name).out.partition("Next:")[0]
            assert max(map(len, report.splitlines())) <= 80, folder
