import gzip
import sqlite3
from contextlib import closing

import pytest

import hipstream_trace
from tests.support import other_writers, writers
from tests.support.scene import PIPELINE_METRICS, Scene, handle, pipeline, serial
from tests.support.tools import subset

both = pytest.mark.parametrize("form", ["rpd", "nsight"])


@both
def test_explain_predict_and_compare_agree_with_rocpd(cli, save, form):
    theirs, ours = save(serial(), form), save(serial())
    assert cli("explain", theirs, "--json").json["findings"][0]["cause"] == "host_sync"
    predicted = [
        cli("predict", trace, "--without", "host_sync", "--as-traced", "--json").json["predicted_ns"]
        for trace in (theirs, ours)
    ]
    assert predicted[0] == predicted[1] < 150_000
    assert cli("compare", ours, theirs).status == 0


def test_the_environment_stays_out_of_every_output(cli, save, tmp_path):
    cli("ingest", trace := save(pipeline(), "nsight"), "-o", "run")
    cli("report", "run", "-o", "run/report.html"), cli("export", trace, "-o", "run/timeline.pftrace")
    written = [file for file in (tmp_path / "run").rglob("*.*") if "raw" not in file.parts]
    assert len(written) > 6 and not any(writers.SECRET.encode() in file.read_bytes() for file in written)
    assert writers.SECRET not in "".join(hipstream_trace.load("run").kernels["name"].cat.categories)


def test_the_sdk_back_end_of_rpd(tmp_path):
    scene = pipeline()
    scene.kernels[0].blocks = 7
    scene.calls[0].arguments["sizeBytes"] = str(scene.copies[0].size + 2**32)
    trace = hipstream_trace.load(other_writers.rpd(scene, tmp_path, sdk=True))
    assert subset(trace.metrics(), PIPELINE_METRICS) == PIPELINE_METRICS and trace.metrics()["queue_count"] == 2
    assert trace.kernels["workgroups"][0] == 7 and trace.ranges["name"].tolist() == ["step", "tail"]
    assert trace.copies[["device", "bytes", "direction"]].iloc[0].tolist() == [2, 1_000_000 + 2**32, "h2d"]


def test_a_size_that_the_sdk_back_end_may_have_cut_is_unknown(tmp_path):
    scene = Scene()
    scene.copy("h2d", 10, 100, correlation=scene.call("hipMemcpyAsync", 0, 1))
    scene.copy("h2d", 100, 90_000, correlation=scene.call("hipMemcpyAsync", 2, 3), size=2**32 + 5)
    sizes = hipstream_trace.load(other_writers.rpd(scene, tmp_path, sdk=True)).copies["bytes"]
    assert sizes.fillna(-1).tolist() == [1_000_000, -1]


def test_rpd_takes_an_ext_launchs_grid_in_work_items_and_its_own_work_for_a_stall(load):
    scene = Scene()
    scene.kernel(10, 20, correlation=scene.call("hipExtModuleLaunchKernel", 0, 1), blocks=640)
    scene.call("OpTable::writeRows", 30, 900), scene.call("hcc_activity_callback", 30, 900, thread=9)
    scene.kernel(910, 920, call=(901, 902), blocks=640)
    trace = load(scene, "rpd")
    assert trace.kernels["workgroups"].tolist() == [10, 640] and trace.kernels["stream"].tolist() == [1, 1]
    assert trace.calls["domain"].tolist() == ["runtime", "profiler", "other", "runtime"]


def test_nsight_names_the_streams_of_events(load):
    scene = Scene()
    scene.kernel(10, 500, 1, call=(0, 1))
    scene.call("hipEventRecord", 2, 3, event="0xa", stream=handle(1))
    scene.call("hipStreamWaitEvent", 4, 5, event="0xa", stream=handle(2))
    scene.kernel(502, 1000, 2, call=(6, 7))
    assert load(scene, "nsight").explain()[0]["confidence"] == "proven"
    del scene.calls[1].arguments["stream"]
    assert subset(load(scene, "nsight").explain()[0], {"cause": 0, "confidence": 0}) == {
        "cause": "event_wait",
        "confidence": "likely",
    }


@pytest.mark.parametrize(("flag", "cause"), [(1, "null_stream"), (2, "unknown")])
def test_nsight_lists_its_streams(tmp_path, flag, cause):
    scene = Scene()
    scene.kernel(10, 500, 7, call=(0, 1)), scene.kernel(502, 1000, 9, call=(6, 7))
    more = {"TARGET_INFO_CUDA_STREAM processId streamId flag": [(100, 7, 3), (100, 9, flag)]}
    assert hipstream_trace.load(other_writers.nsight(scene, tmp_path, more)).explain()[0]["cause"] == cause


def test_a_graph_that_nsight_recorded_whole_is_said_to_be(cli, tmp_path):
    (scene := Scene()).call("hipGraphLaunch", 0, 1)
    row = (scene.origin + 5000, scene.origin + 9000, 2, 7, 1, 100 << 24)
    more = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE start end deviceId streamId correlationId globalPid": [row]}
    done = cli("check", other_writers.nsight(scene, tmp_path, more), "kernel_count < 5")
    assert done.status == 3 and "--cuda-graph-trace=node" in done.text


def test_an_nsys_rep_is_refused_with_the_export_command(cli, tmp_path):
    (tmp_path / "run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report")
    done = cli("analyze", "run.nsys-rep")
    assert done.status == 2 and "nsys export --type sqlite run.nsys-rep" in done.err


def summed(file, tmp_path, *queries):
    content = file.read_bytes()
    (tmp_path / "plain").write_bytes(gzip.decompress(content) if file.suffix == ".gz" else content)
    with closing(sqlite3.connect(tmp_path / "plain")) as database:
        return [database.execute(f"SELECT count(*), sum(end - start) FROM {query}").fetchone() for query in queries]


def of_tables(*tables):
    return [(len(rows), (rows["end_ns"] - rows["start_ns"]).sum()) for rows in tables]


@pytest.mark.parametrize("name", ["rpd-graphs/trace.rpd.gz", "other-tools/matmul_result.rpd"])
def test_real_rpd_files_against_plain_sql(public_traces, tmp_path, name):
    trace, of_type = (
        hipstream_trace.load(public_traces / name),
        "rocpd_op JOIN rocpd_string s ON s.id = opType_id WHERE string",
    )
    wanted = summed(
        public_traces / name,
        tmp_path,
        f"{of_type} NOT LIKE 'Copy%'",
        f"{of_type} LIKE 'Copy%'",
        f"{of_type} = 'CopyHostToDevice'",
    )
    assert of_tables(trace.kernels, trace.copies, trace.copies[trace.copies["direction"] == "h2d"]) == wanted
    assert trace.kernels["call_id"].notna().all()


def test_a_real_nsight_export_against_plain_sql(public_traces, tmp_path):
    trace = hipstream_trace.load(file := public_traces / "nsys-2gpu/report.sqlite.gz")
    tables = [f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMSET", "MEMCPY", "RUNTIME")]
    is_memset, calls = trace.kernels["category"] == "memset", trace.calls[trace.calls["domain"] == "runtime"]
    found = of_tables(trace.kernels[~is_memset], trace.kernels[is_memset], trace.copies, calls, trace.ranges)
    assert found == summed(file, tmp_path, *tables, "NVTX_EVENTS") and trace.kernels["process"].nunique() == 2
