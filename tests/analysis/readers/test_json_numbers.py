import json
import random

import pytest

import hipstream_trace
from hipstream_trace.analysis.readers.parsing import json_stream
from hipstream_trace.analysis.readers.parsing.json_numbers import number_table
from tests.support.scene import Scene

RECORDS = [
    {
        "first": 2**62 + number,
        "size": 9 + number % 2,
        "id": {"a": number, "b": 2**53 + number},
        "last": {"c": number % 3},
    }
    for number in range(8, 14)
]


@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 2}])
def test_records_of_numbers_are_a_table(layout):
    _, column = number_table(json.dumps(RECORDS, **layout)[1:-1].strip().encode())
    assert column("id.b").tolist() == [record["id"]["b"] for record in RECORDS]
    assert column("first").tolist() == [record["first"] for record in RECORDS]
    assert column("size").tolist() == [9, 10] * 3
    assert column("absent").tolist() == [-1] * 6


def test_it_makes_no_difference_where_a_block_ends():
    content = json.dumps(RECORDS)[1:-1].encode()
    for at in range(0, len(content), 7):
        _, column = number_table(content[:at], memoryview(content)[at:])
        assert column("id.b").tolist() == [record["id"]["b"] for record in RECORDS]


def test_a_damaged_table_is_refused_or_read_as_json_reads_it():
    chance, original, refused = random.Random(1), json.dumps(RECORDS)[1:-1], 0
    for _ in range(1500):
        at = chance.randrange(len(original))
        changed = (
            original[:at]
            + chance.choice(["", "5", "-", ".", ",", '"', "}", " ", "e"])
            + original[at + chance.randrange(2) :]
        )
        if found := number_table(changed.encode()):
            expected = [[one["first"], one["id"]["a"], one["last"]["c"]] for one in json.loads(f"[{changed}]")]
            assert [*map(list, zip(*map(found[1], ("first", "id.a", "last.c")), strict=True))] == expected, changed
        refused += not found
    assert 1000 < refused < 1500


@pytest.mark.parametrize("value", [2**63, 10**19, 10**30])
@pytest.mark.parametrize("key", ["first", "size"])
def test_a_number_beyond_64_bits_is_no_table(key, value):
    assert number_table(json.dumps([*RECORDS, RECORDS[0] | {"first": 1, key: value}])[1:-1].encode()) is None


def test_a_long_array_is_taken_out_as_it_passes(save, monkeypatch):
    scene, kept = Scene(), []
    for start in range(500):
        scene.kernel(start, start + 1, stream=start % 7)
    path = save(scene, "json")
    # As in rocprofv3's own files, an object inside each record opens like the record.
    path.write_text(path.read_text().replace('{"agent_id"', '{"size": 72, "agent_id"'))
    skeleton = json_stream._skeleton
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(json_stream, "_skeleton", lambda *a: kept.append(skeleton(*a)) or kept[0])
    assert hipstream_trace.load(path).kernels["end_ns"].tolist() == [kernel.end for kernel in scene.kernels]
    assert len(kept[0][0]) < path.stat().st_size / 10
