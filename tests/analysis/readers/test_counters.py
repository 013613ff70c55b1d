"""Each format has the counter WAVES in two instances for the first kernel, and in one for the second."""

import json

import pytest

import hipstream_trace
from tests.support import writers
from tests.support.scene import GPU, Scene

VALUES = [(0, 1.5), (0, 2.0), (1, 40.0)]


def scene():
    (made := Scene()).kernel(10, 20, name="first")
    made.kernel(30, 50, name="second")
    return made


def as_csv(folder, alone):
    writers.csv(made := scene(), folder)
    lines = [
        "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp"
    ]
    for number, value in VALUES:
        k = made.kernels[number]
        lines.append(f"{k.correlation},{number + 7},Agent {GPU},1,{k.name},WAVES,{value:e},{k.start},{k.end}")
    (folder / "100_counter_collection.csv").write_text("\n".join(lines) + "\n")
    if alone:
        (folder / "100_kernel_trace.csv").unlink()


def as_json(folder, alone):
    document = json.loads((file := writers.rocprof_json(scene(), folder)).read_text())
    [process] = document["rocprofiler-sdk-tool"]
    kernels = process["buffer_records"]["kernel_dispatch"]
    process["counters"], process["callback_records"] = (
        [{"id": {"handle": 9}, "name": "WAVES"}],
        {"counter_collection": []},
    )
    for number, kernel in enumerate(kernels):
        kernel["dispatch_info"]["dispatch_id"] = number + 7
        records = [{"counter_id": {"handle": 9}, "value": value} for own, value in VALUES if own == number]
        process["callback_records"]["counter_collection"].append({"dispatch_data": kernel, "records": records})
    process["buffer_records"]["kernel_dispatch"] = [] if alone else kernels
    file.write_text(json.dumps(document))


def as_rocpd(folder, _):
    tables = {
        "info_pmc id name block": [(9, "WAVES", "SQ"), (10, "page fault", "KFD")],
        "pmc_event event_id pmc_id value": [(number + 1, 9, value) for number, value in VALUES] + [(1, 10, 5.0)],
    }
    writers.rocpd(scene(), folder, more=lambda _: tables)


@pytest.mark.parametrize(
    ("write", "alone"), [(as_csv, False), (as_csv, True), (as_json, False), (as_json, True), (as_rocpd, False)]
)
def test_counters_show_by_kernel_and_support_nothing_else(cli, tmp_path, write, alone):
    write(tmp_path / "raw", alone)
    assert cli("ingest", "raw", "-o", "run").status == 0
    rows = cli("breakdown", "run", "--by", "kernel", "--json").json["rows"]
    assert [(row["name"], row["count"], row["counters"]) for row in rows] == [
        ("second", 1, {"WAVES": 40}),
        ("first", 1, {"WAVES": 3.5}),
    ]
    assert list(hipstream_trace.load("run").select(start="15us").counters.kernel_id) == [1]
    assert (cli("check", "run", "peak_kernels >= 1").status, cli("predict", "run").status) == (3, 3)


def test_a_value_that_is_no_number_makes_its_sum_unknown(cli, tmp_path):
    as_csv(tmp_path / "raw", alone=True)
    (file := tmp_path / "raw/100_counter_collection.csv").write_text(file.read_text().replace("1.500000e+00", "nan"))
    rows = cli("breakdown", "raw", "--by", "kernel", "--json").json["rows"]
    assert [row["counters"]["WAVES"] for row in rows] == [40, None]


def test_a_real_run_of_counters_alone(cli, public_traces):
    rows = cli("breakdown", public_traces.parent / "unread/csv-counters", "--json").json["rows"]
    assert [sum(row[key] for row in rows) for key in ("count", "time_ns")] == [71, 172_202]
    assert sum(row["counters"]["SQ_INSTS_LDS"] for row in rows) == 1
