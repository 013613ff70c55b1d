import json

import pytest

import hipstream_trace
from hipstream_trace.analysis.readers.parsing import json_stream
from tests.support import fuzz, writers
from tests.support.scene import PIPELINE_METRICS, pipeline
from tests.support.tools import subset

in_blocks = pytest.mark.parametrize("block", [300, 1 << 22])


def edited(path, old, new):
    for file in path.iterdir() if path.is_dir() else [path]:
        file.write_bytes(file.read_bytes().replace(old, new))
    return path


@in_blocks
@pytest.mark.parametrize("form", writers.FORMATS)
def test_bad_bytes_in_a_name_cost_only_that_name(save, monkeypatch, form, block):
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    trace = hipstream_trace.load(edited(save(pipeline(), form), b"tail", b"t\xff\x01l"))
    assert subset(trace.metrics(), PIPELINE_METRICS) == PIPELINE_METRICS
    assert trace.ranges["name"][0] == "step" and trace.ranges["name"][1].startswith("t\ufffd")


@in_blocks
def test_bad_bytes_in_a_calls_arguments_cost_nothing(save, monkeypatch, block):
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    path = edited(save(pipeline(), "json"), b'"args": [{', b'"args": [{"name": "file", "value": "\xff"}, {')
    assert b"\xff" in path.read_bytes()
    assert subset(hipstream_trace.load(path).metrics(), PIPELINE_METRICS) == PIPELINE_METRICS


@in_blocks
@pytest.mark.parametrize(("form", "old"), [("kineto", b'"correlation"'), ("json", b'"thread_id"')])
def test_numbers_that_are_not_finite_in_fields_that_are_not_used(save, monkeypatch, form, old, block):
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    scene = pipeline()
    scene.kernels[0].name = "a: inf, b"
    trace = hipstream_trace.load(edited(save(scene, form), old, b'"a": inf, "b": [-inf, nan, NaN, -Infinity], ' + old))
    assert subset(trace.metrics(), PIPELINE_METRICS) == PIPELINE_METRICS and trace.kernels["name"][0] == "a: inf, b"


@in_blocks
@pytest.mark.parametrize("form", ["kineto", "json"])
def test_invalid_json_is_refused_with_its_position_and_its_text(cli, save, monkeypatch, form, block):
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    path = save(pipeline(), form)
    at = (content := path.read_bytes()).rindex(b"}")
    at = content.rindex(b'"name": "', 0, at) + 9 if form == "kineto" else content.rindex(b'"start_timestamp') + 1
    path.write_bytes(content[:at] + b'{"mode' + content[at:])
    done = cli("analyze", path)
    assert done.status == 2 and f"near byte {at + 2:,}" in done.text and '{"mode' in done.text
    assert ("with_stack=False" in done.text) == (form == "kineto")


@pytest.mark.parametrize("form", writers.FORMATS)
def test_a_space_around_a_kernels_name_does_not_change_its_class(load, form):
    scene = pipeline()
    scene.kernels[0].name, scene.kernels[1].name = " __amd_rocclr_fillBuffer ", " _Z17ncclDevKernel_Genv "
    assert load(scene, form).kernels["category"].tolist() == ["memset", "comm", "compute"]


@pytest.mark.parametrize("damaged", [b'1,1\n"KE"RNEL"', b',1,1"KERNEL_DISPATCH"'])
def test_two_damaged_rows_are_not_joined_into_one_long_name(cli, save, damaged):
    folder = edited(save(pipeline(), "csv"), b',1,1\n"KERNEL_DISPATCH","Agent 2",2', damaged + b',"Agent 2",2')
    assert "line 2 does not have" in cli("analyze", folder).err


def test_a_jax_profile_is_refused_by_name(cli, tmp_path):
    event = {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}}
    (tmp_path / "host.trace.json").write_text(json.dumps({"displayTimeUnit": "ns", "traceEvents": [event]}))
    (tmp_path / "host.xplane.pb").write_bytes(b"\n\x08")
    assert all("JAX" in cli("analyze", name).err for name in ("host.trace.json", "host.xplane.pb"))


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_seeded_mutations_of_each_parsers_input(tmp_path, target):
    outcomes = fuzz.run(target, fuzz.TARGETS[target].share // 2000, seed=0, folder=tmp_path)
    assert outcomes["read"] and outcomes["refused"]
