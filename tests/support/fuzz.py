"""Mutations of our own files, for the parsers that we wrote. Each either refuses one, or agrees with another parser."""

import csv
import io
import json
import random
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

import msgspec
import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from hipstream_trace.analysis.gates.syntax import parse
from hipstream_trace.analysis.readers import pftrace, rocprof_csv
from hipstream_trace.analysis.readers.parsing import csv_table, json_stream
from hipstream_trace.analysis.readers.parsing.files import blaming
from hipstream_trace.analysis.readers.parsing.json_numbers import number_table
from hipstream_trace.errors import HipstreamError
from tests.support import writers
from tests.support.scene import pipeline

_PIECES = [
    b"",
    b"\0",
    b"\xff",
    b"9" * 25,
    b"null",
    b"inf",
    b"1e9",
    b"},{",
    *(bytes([byte]) for byte in b'"\\,:[]{}\n -.07;%'),
]
_RECORDS = [{"size": 96, "id": {"handle": 10 * number}, "start": 2**53 + number} for number in range(6)]


def mutated(content, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, length = chance.randrange(len(content) or 1), chance.choice([0, 1, 1, 3, 40])
        elsewhere = content[(start := chance.randrange(len(content) or 1)) : start + length]
        content = content[:at] + chance.choice([*_PIECES, chance.randbytes(length), elsewhere]) + content[at + length :]
    return content


class _Record(msgspec.Struct):
    start: int = -1


class _Document(msgspec.Struct):
    records: msgspec.Raw


def splitter(content, chance, folder):
    (folder / "file").write_bytes(content)
    array = json_stream.RecordArray(_Record, lambda records: {"start": json_stream.column(records, "start")})
    with blaming(folder), patch.object(json_stream, "BLOCK_BYTES", chance.choice([40, 97, 300])):
        found = array.joined(json_stream.decode(folder / "file", {"records": array}, _Document).records)["start"]
    text = re.sub(
        r'("(?:[^"\\]|\\.)*")|\binf\b',
        lambda match: match[1] or "Infinity",
        content.decode(errors="replace"),
        flags=re.DOTALL,
    )
    assert found.tolist() == [record.get("start", -1) for record in json.loads(text, strict=False)["records"]]


def numbers(content, chance, folder):
    if not (found := number_table(content)):
        raise HipstreamError
    # It is lenient about zeros before a number, which change no value.
    records = json.loads(b"[%b]" % re.sub(rb"(?<![\w\"])0+(?=\d)", b"", content).decode("latin-1").encode())
    assert np.array_equal(found[1]("start"), [record.get("start", -1) for record in records])


def header(content, chance, folder):
    if not (found := csv_table.find_header(content, {"start_timestamp"})):
        raise HipstreamError
    line = content.splitlines()[found.line - 1]
    assert len(found.columns) == line.count(found.delimiter.encode()) + 1 and content[: found.end].rstrip(
        b"\r\n"
    ).endswith(line)


def table(content, chance, folder):
    (file := folder / "1_kernel_trace.csv").write_bytes(content)
    with blaming(file):
        if getattr(rocprof_csv.sniff(rocprof_csv.FileHead(file, content)), "role", "") != "main":
            raise HipstreamError
        recordings = rocprof_csv.read(file)
    count, warned = sum(len(found.operations) for found in recordings), recordings[0].process.warnings
    rows = [row for row in csv.reader(io.StringIO(content.decode(errors="replace"), newline="")) if any(row)][1:]
    assert warned or count in (len(pipeline().kernels), len(rows))


def timeline(content, chance, folder):
    (folder / "file").write_bytes(content)
    (found,) = pftrace.read(folder / "file")
    kept = len(found.operations) + len(found.calls) + len(found.ranges) + sum(found.process.records_not_used.values())
    assert kept == sum(packet.track_event.type in (1, 3) for packet in Trace.FromString(content).packet)


def assertion(content, chance, folder):
    found = parse(content.decode(errors="replace"))
    assert found.metric.name.removesuffix("_ns") in content.decode(errors="replace").lower() and np.isfinite(
        float(found.limit)
    )


class Target(NamedTuple):
    check: Callable
    sample: Callable
    share: int
    """Of a million inputs."""


def _kernel_csv(folder):
    return (writers.csv(pipeline(), folder / "sample") / "100_kernel_trace.csv").read_bytes()


TARGETS = {
    "splitter": Target(splitter, lambda _: json.dumps({"a": "b", "records": _RECORDS, "z": [1]}).encode(), 200_000),
    "numbers": Target(numbers, lambda _: json.dumps(_RECORDS)[1:-1].encode(), 250_000),
    "header": Target(header, lambda folder: _kernel_csv(folder)[:300], 200_000),
    "table": Target(table, _kernel_csv, 50_000),
    "timeline": Target(timeline, lambda folder: writers.pftrace(pipeline(), folder / "sample").read_bytes(), 50_000),
    "assertion": Target(assertion, lambda _: b"launch_latency_p50 <= 1.5e3us", 250_000),
}


def run(target, count, seed, folder):
    check, sample, _ = TARGETS[target]
    chance, original, outcomes = random.Random(f"{target} {seed}"), sample(folder), Counter()
    for _ in range(count):
        content = mutated(original, chance)
        try:
            check(content, chance, folder)
            outcomes["read"] += 1
        except HipstreamError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"{target} was given {content!r}")
            raise
    return outcomes
