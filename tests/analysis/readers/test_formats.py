import gzip
import json
import sqlite3
from contextlib import closing

import pytest

import hipstream_trace
from hipstream_trace.analysis.readers.parsing import json_stream
from tests.support import writers
from tests.support.scene import PIPELINE_METRICS, pipeline, serial
from tests.support.tools import subset

every_format = pytest.mark.parametrize("form", writers.FORMATS)


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


@every_format
def test_every_format_gives_the_same_tables_and_metrics(load, form):
    trace = load(scene := pipeline(), form)
    assert subset(trace.metrics(), PIPELINE_METRICS) == PIPELINE_METRICS
    assert trace.warnings == []
    rows = trace.kernels[["name", "start_ns", "end_ns", "stream", "device"]].to_numpy().tolist()
    assert rows == [[k.name, k.start, k.end, k.stream, k.device] for k in scene.kernels]
    assert trace.ranges["name"].tolist() == ["step", "tail"]


@every_format
def test_gzip_odd_paths_and_read_only_folders(tmp_path, form):
    folder = tmp_path / "mes données?x=1#2 %41"
    for file in files_of(writers.FORMATS[form](pipeline(), folder)):
        (folder / "packed").mkdir(exist_ok=True)
        (folder / "packed" / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    packed = (folder / "packed").rename(tmp_path / "packed")
    for place in (folder, packed):
        place.chmod(0o555)
        before = {file: file.read_bytes() for file in place.iterdir()}
        assert hipstream_trace.load(place).metrics()["copy_hidden_ns"] == 30_000
        assert {file: file.read_bytes() for file in place.iterdir()} == before
        place.chmod(0o755)


@every_format
def test_formats_are_told_by_content(save, form):
    path = save(pipeline(), form)
    for number, file in enumerate(files_of(path)):
        file.rename(file.with_name(f"renamed{number}"))
    assert hipstream_trace.load(file.parent).metrics()["copy_hidden_ns"] == 30_000


@pytest.mark.parametrize("form", ["json", "kineto"])
@pytest.mark.parametrize("block", [97, 512, 1500])
def test_json_reads_the_same_however_it_is_cut_in_blocks(save, monkeypatch, form, block):
    scene = pipeline()
    scene.kernels[0].name = scene.ranges[0].name = 'a},{"size": 1, "kernel_dispatch": [{"ph": "X"'
    path = save(scene, form)
    expected = hipstream_trace.load(path)
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    found = hipstream_trace.load(path)
    assert found.kernels.equals(expected.kernels) and found.calls.equals(expected.calls) and len(found.kernels) == 3


def test_a_merged_database_keeps_its_processes_apart(cli, tmp_path):
    file = writers.rocpd(pipeline(pid=1), tmp_path)
    writers.rocpd(serial(pid=2), tmp_path, "_b2", file)
    processes = cli("analyze", file, "--json").json["processes"]
    assert [(process["pid"], process["metrics"]["copy_overlap"]) for process in processes] == [(1, 0.5), (2, 0)]


def test_rocpd_convert_csv_is_split_by_guid(cli, tmp_path):
    (tmp_path / "out_kernel_trace.csv").write_text(
        "Guid,Kind,Agent_Id,Queue_Id,Stream_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
        "a,KERNEL_DISPATCH,Agent 2,1,1,k,1,5000,9000\nb,KERNEL_DISPATCH,Agent 2,1,1,k,1,6000,9000\n"
    )
    metrics = cli("analyze", tmp_path, "--json").json["metrics"]
    assert (metrics["busy_ns"], metrics["peak_kernels"]) == (7000, 1)


def test_a_job_with_pids_that_repeat_and_a_run_in_several_formats(cli, tmp_path):
    for write in (writers.csv, writers.rocpd, writers.rocprof_json):
        write(pipeline(host="a", rank=0), tmp_path / "job" / "a")
    writers.rocpd(serial(host="b", rank=1), tmp_path / "job" / "b")
    (tmp_path / "job" / "slurm.out").write_text("done\n")
    (tmp_path / "job" / "a" / "100_kernel_stats.csv").write_text('"Name","Calls","TotalDurationNs"\n"work",2,80\n')
    document = cli("analyze", "job", "--json").json
    assert [(process["process"], process["rank"]) for process in document["processes"]] == [("a:100", 0), ("b:100", 1)]
    assert document["source"]["format"] == "rocpd"
    assert subset(document["metrics"], ["kernel_count", "copy_overlap"]) == {"kernel_count": 5, "copy_overlap": 0.25}
    assert "Slowest: rank 1" in cli("analyze", "job").text
    assert cli("analyze", "job", "--process", "rank0", "--json").json["metrics"]["copy_overlap"] == 0.5


def database_with(table):
    def write(path):
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"CREATE TABLE {table} (id)")

    return write


@pytest.mark.parametrize(
    ("name", "content", "tool"),
    [
        ("results.db", database_with("KERN"), "rocprof v1"),
        ("report.ncu-rep", "binary", "Nsight Compute"),
        ("results.csv", "Index,KernelName,gpu-id,BeginNs,EndNs\n", "rocprof v1"),
        ("results.csv", "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n", "rocprof v2"),
        ("results.json", json.dumps({"traceEvents": [{"args": {"BeginNs": "1"}}]}), "rocprof v1"),
    ],
)
def test_other_tools_files_are_refused_by_name(cli, tmp_path, name, content, tool):
    content(tmp_path / name) if callable(content) else (tmp_path / name).write_text(content)
    done = cli("analyze", name)
    assert done.status == 2 and tool in done.err and "rocprofv3 --kernel-trace" in done.err


def test_an_old_pytorch_trace_beside_a_json_lines_file(tmp_path):
    kernel = {"ph": "X", "cat": "Kernel", "name": "k", "pid": 0, "tid": "stream 7", "ts": 5, "dur": 2}
    (tmp_path / "old.json").write_text(json.dumps({"traceEvents": [kernel]}))
    (tmp_path / "eval_results.json").write_text('{"loss": 1}\n{"loss": 2}\n')
    assert hipstream_trace.load(tmp_path).metrics()["busy_ns"] == 2000
