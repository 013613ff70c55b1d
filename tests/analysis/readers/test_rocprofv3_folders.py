"""What rocprofv3 and its users leave beside a trace, and what newer releases record in it."""

import json
import shutil
from dataclasses import replace

import pytest

import hipstream_trace
from tests.support import writers
from tests.support.scene import Scene, handle, pipeline


def with_guid(scene, folder, guid):
    return writers.rocpd(
        scene, folder, more=lambda _: {"metadata tag value": [("schema_version", "3"), ("guid", guid)]}
    )


def counts(cli, trace):
    found = cli("analyze", trace, "--json").json
    return len(found["processes"]), found["metrics"]["kernel_count"], [warning["code"] for warning in found["warnings"]]


@pytest.mark.parametrize("copy", ["100_results (1).db", "run.rpdb/100_results.db"])
def test_a_copy_of_a_database_counts_once(cli, tmp_path, copy):
    file = with_guid(pipeline(), tmp_path / "run", "a")
    (file.parent / copy).parent.mkdir(exist_ok=True)
    shutil.copy(file, file.parent / copy)
    assert counts(cli, "run") == (1, 3, []) and "the same run as" in cli("analyze", "run").text


def test_other_guids_and_other_ranks_are_other_processes(cli, tmp_path):
    for name, guid, scene in (("a", "a", pipeline(rank=0)), ("b", "a", pipeline(rank=1)), ("c", "c", pipeline(rank=2))):
        with_guid(scene, tmp_path / "run" / name, guid)
    assert counts(cli, "run")[:2] == (3, 9)


def test_a_browsers_second_copy_of_a_file_without_a_guid_counts_once(cli, save):
    file = save(pipeline(), "json")
    shutil.copy(file, file.with_name("100_results (1).json"))
    assert counts(cli, file.parent) == (1, 3, [])


def test_a_conversion_that_leaves_records_out_is_still_the_same_process(cli, tmp_path):
    writers.rocpd(scene := pipeline(), tmp_path / "run")
    scene.copies = []
    writers.csv(scene, tmp_path / "run/converted")
    assert counts(cli, "run") == (1, 3, [])


def test_the_other_files_beside_a_trace_neither_stop_it_nor_leak(cli, tmp_path):
    folder = writers.csv(pipeline(), tmp_path / "run")
    config = {"rocprofiler-sdk-tool": [{"metadata": {"pid": 100, "environment": {"TOKEN": writers.SECRET}}}]}
    for name in ("100_config.json", "renamed.json"):
        (folder / name).write_text(json.dumps(config))
    times = "Correlation_Id,Start_Timestamp,End_Timestamp"
    (folder / "100_hip_graph_trace.csv").write_text(f"Kind,{times}\nHIP_GRAPH,900,5,6\n")
    (folder / "100_rocjpeg_api_trace.csv").write_text(f"Domain,Function,Process_Id,{times}\nROCJPEG_API,f,1,901,5,6\n")
    assert counts(cli, "run") == (1, 3, [])
    cli("ingest", "run", "-o", "stored")
    assert not any(writers.SECRET.encode() in file.read_bytes() for file in (tmp_path / "stored").rglob("*.*"))


def waiting_for_an_event():
    """Without arguments. The two event records that the GPU made come with it."""
    scene = Scene()
    scene.kernel(10, 500, 1, correlation=scene.call("hipLaunchKernel", 0, 1))
    scene.call("hipEventRecord", 2, 3), scene.call("hipStreamWaitEvent", 4, 5)
    scene.kernel(502, 1000, 2, correlation=scene.call("hipLaunchKernel", 6, 7))
    return scene, list(zip(scene.calls[1:3], (1, 2), strict=True))


def confidence(trace):
    return [(found["cause"], found["confidence"]) for found in hipstream_trace.load(trace).explain()]


def test_the_gpus_side_of_an_event_proves_the_wait(save, tmp_path):
    scene, events = waiting_for_an_event()
    assert confidence(save(scene)) == [("event_wait", "likely")]

    def more(timed):
        rows = [(*timed(call, "HIP_EVENT").values(), stream, 77) for call, stream in events]
        return {"hip_event pid tid start end event_id stream_id hip_event_handle": rows}

    folder, file = save(scene, "csv"), save(scene, "json")
    rows = "".join(f"{stream},77,{call.correlation},{call.start},{call.end}\n" for call, stream in events)
    (folder / "100_hip_event_trace.csv").write_text(
        f"Stream_Id,Event_Handle,Correlation_Id,Start_Timestamp,End_Timestamp\n{rows}"
    )
    document = json.loads(file.read_text())
    document["rocprofiler-sdk-tool"][0]["buffer_records"]["hip_event"] = [
        {"start_timestamp": call.start, "end_timestamp": call.end, "hip_event_handle": 77}
        | {"stream_id": {"handle": stream}, "correlation_id": {"internal": call.correlation}}
        for call, stream in events
    ]
    file.write_text(json.dumps(document))
    for trace in (writers.rocpd(scene, tmp_path / "newer", more=more), folder, file):
        assert confidence(trace) == [("event_wait", "proven")], trace


@pytest.mark.parametrize(("counted", "warnings"), [(2, []), (3, ["graph_nodes_missing"])])
def test_a_graph_launch_that_counts_its_kernels_shows_missing_ones(cli, tmp_path, counted, warnings):
    scene = Scene()
    launch = scene.call("hipGraphLaunch", 0, 5)
    scene.kernel(10, 20, correlation=launch), scene.kernel(20, 30, correlation=launch)

    def more(timed):
        row = (*timed(replace(scene.calls[0], arguments={}), "HIP_GRAPH").values(), counted)
        return {"graph_launch pid tid start end event_id kernel_dispatch_count": [row]}

    assert counts(cli, writers.rocpd(scene, tmp_path, more=more))[2] == warnings


def test_a_kernels_graph_and_node_are_kept(tmp_path):
    (tmp_path / "out_kernel_trace.csv").write_text(
        "Agent_Id,Kernel_Name,Graph_Exec_Id,Graph_Node_Id,Start_Timestamp,End_Timestamp\n1,a,0,0,5,6\n1,b,4,0,7,8\n"
    )
    kernels = hipstream_trace.load(tmp_path).kernels
    assert kernels[["graph", "graph_node"]].fillna(-1).to_numpy().tolist() == [[-1, -1], [4, 0]]


def test_a_threads_own_stream_takes_an_id_that_no_call_creates(save):
    scene = Scene()
    scene.kernel(5, 6, 1, correlation=scene.call("hipLaunchKernel", 0, 1, stream="0x2"))
    scene.call("hipStreamCreate", 2, 3), scene.call("hipStreamCreateWithFlags", 3, 4, flags="1")
    scene.kernel(10, 1000, 0, call=(6, 7), queue=5)
    scene.kernel(1002, 2000, 2, call=(8, 9))
    assert confidence(save(scene)) == [("null_stream", "proven")]


def test_in_spt_calls_each_thread_has_a_null_stream_of_its_own(load):
    scene = Scene()
    scene.kernel(5, 6, 1, correlation=scene.call("hipLaunchKernel", 0, 1, stream="0x2"))
    for thread in (7, 8):
        launch = scene.call("hipLaunchKernel_spt", thread, thread + 0.5, thread=thread, stream=handle(0))
        scene.kernel(10, 1000, 0, correlation=launch, queue=thread)
    trace = load(scene)
    first, second, third = trace.kernels["stream"].tolist()
    assert first == second == 1 < third and trace.metrics()["peak_streams"] == 2
