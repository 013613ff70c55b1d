"""Whole-process wall time and peak memory on the inputs of inputs.py, as ratios within this one run."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

# Nothing heavy is imported here: a child's peak memory starts from its parent's.
COMMAND = [sys.executable, "-m", "hipstream_trace"]
READ_CSV = "import sys, pathlib, pyarrow.csv; [pyarrow.csv.read_csv(f) for f in pathlib.Path(sys.argv[1]).iterdir()]"
PLAIN_BUILDER = """
import sys
from perfetto.trace_builder.proto_builder import TraceProtoBuilder
builder = TraceProtoBuilder()
for number in range(int(sys.argv[1])):
    begin, end = builder.add_packet(), builder.add_packet()
    for packet, kind in ((begin, 1), (end, 2)):
        packet.timestamp, packet.trusted_packet_sequence_id = 10 * number + kind, 1
        packet.track_event.type, packet.track_event.track_uuid = kind, 1
    begin.track_event.name = "kernel"
    begin.track_event.flow_ids.append(number)
    begin.track_event.debug_annotations.add(name="correlation", int_value=number)
open(sys.argv[2], "wb").write(builder.serialize())
"""
RATIOS = [
    ("json", "TraceLens"),
    ("rocpd", "json"),
    ("csv 10 M", "read_csv 10 M"),
    ("csv 10 M", "csv 1 M"),
    ("json", "json, earlier"),
    ("kineto 1 M", "HTA"),
    ("breakdown 1 M", "TraceLens, PyTorch"),
    ("shapes 1 M", "shapes 1 M, earlier"),
    *((f"{work} 10 M", "csv 10 M") for work in ("explain", "predict", "options")),
    *((f"{work} 10,000 nested", f"{work} 1,000 nested") for work in ("analyze", "report", "compare")),
    ("1,024 ranks", "64 ranks"),
    ("100,000 streams and ranges", "10,000 streams and ranges"),
    ("export 1 M", "plain builder 1 M"),
]


def measure(command):
    """Seconds and MiB."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for path in (word for word in command if isinstance(word, Path)):
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file():  # into the page cache, so that no case pays for the disk
                subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True)
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def cases(folder, scratch, options):
    inputs = {
        "json": "1m_results.json",
        "rocpd": "1m.db",
        "csv 1 M": "csv-1m",
        "csv 10 M": "csv-10m",
        "kineto 1 M": "kineto-1m",
        "64 ranks": "job-64",
        "1,024 ranks": "job-1024",
        "1 M frames": "frames.json",
        "shapes 1 M": "shapes-1m/rank0.json",
    }
    inputs |= {"10,000 streams and ranges": "many-10k", "100,000 streams and ranges": "many-100k"}
    found = {name: [*COMMAND, "analyze", folder / path, "--json"] for name, path in inputs.items()}
    for count in (1000, 10_000):
        path = folder / f"nested-{count}"
        for work, *more in (("analyze", "--json"), ("report", "-o", scratch / "page"), ("compare", path)):
            found[f"{work} {count:,} nested"] = [*COMMAND, work, path, *more]
    peers = {
        "TraceLens": (options.tracelens, inputs["json"]),
        "json, earlier": (options.earlier, inputs["json"]),
        "HTA": (options.hta, inputs["kineto 1 M"]),
        "TraceLens, PyTorch": (options.tracelens_pytorch, inputs["shapes 1 M"]),
        "shapes 1 M, earlier": (options.earlier, inputs["shapes 1 M"]),
    }
    for name, (peer, path) in peers.items():
        if peer:
            found[name] = [folder / path if word == "{}" else word for word in shlex.split(peer)]
    return found | {
        "breakdown 1 M": [*COMMAND, "breakdown", folder / inputs["shapes 1 M"], "--by", "shape", "--json"],
        "read_csv 10 M": [sys.executable, "-c", READ_CSV, folder / "csv-10m"],
        "ingest 10 M": [*COMMAND, "ingest", folder / "csv-10m", "-o", scratch / "run", "--force"],
        "stored 10 M": [*COMMAND, "analyze", scratch / "run", "--json"],
        "explain 10 M": [*COMMAND, "explain", folder / "csv-10m", "--json"],
        "predict 10 M": [*COMMAND, "predict", folder / "csv-10m", "--without", "host_sync", "--json"],
        "options 10 M": [*COMMAND, "predict", folder / "csv-10m", "--json"],
        "query 10 M": [*COMMAND, "query", scratch / "run", "SELECT name, count(*) FROM calls GROUP BY name"],
        "explain json": [*COMMAND, "explain", folder / "1m_results.json", "--json"],
        "export 1 M": [*COMMAND, "export", folder / "csv-1m", "-o", scratch / "timeline"],
        "plain builder 1 M": [sys.executable, "-c", PLAIN_BUILDER, "1006638", scratch / "plain"],
        "run overlap, simulated": [*COMMAND, "run", "overlap", "--backend", "sim", "-o", scratch / "sim", "--force"],
        "--help": [*COMMAND, "--help"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tracelens", metavar="COMMAND", help="with {} for the JSON file")
    parser.add_argument("--tracelens-pytorch", metavar="COMMAND", help="with {} for the PyTorch trace with shapes")
    parser.add_argument("--earlier", metavar="COMMAND", help="another installation's analyze, with {} likewise")
    parser.add_argument("--hta", metavar="COMMAND", help="with {} for the folder of the PyTorch trace")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        commands = {
            name: command
            for name, command in cases(options.folder, Path(scratch), options).items()
            if not options.only or name in options.only
        }
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(options.rounds)]
        stored = sum(file.stat().st_size for file in Path(scratch).rglob("*.parquet"))
    results = {name: [median(measured[name][at] for measured in rounds) for at in (0, 1)] for name in commands}
    for name, (seconds, memory) in results.items():
        print(f"{name:<28}{seconds:7.2f} s{memory:8,.0f} MiB")
    for a, b in RATIOS:
        if a in results and b in results:
            print(f"{a} / {b}: time {results[a][0] / results[b][0]:.3f}, memory {results[a][1] / results[b][1]:.3f}")
    if "ingest 10 M" in results:
        raw = sum(file.stat().st_size for file in (options.folder / "csv-10m").iterdir())
        print(f"Parquet / CSV: size {stored / raw:.3f}")


if __name__ == "__main__":
    main()
