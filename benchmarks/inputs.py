"""Makes large inputs for speed.py by repeating public traces, each time later and with new ids."""

import argparse
import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tests.support import cluster


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def rocprof_json(source, target, times):
    document = json.loads(gzip.decompress(source.read_bytes()))
    arrays = document["rocprofiler-sdk-tool"][0]["buffer_records"]
    records, arrays["kernel_dispatch"] = arrays["kernel_dispatch"], ["HERE"]
    period = (
        max(record["end_timestamp"] for record in records)
        - min(record["start_timestamp"] for record in records)
        + 10**6
    )
    before, after = compact(document).split('"HERE"')
    with target.open("w") as file:
        for turn in range(times):
            file.write(("," if turn else before) + compact(records)[1:-1])
            for record in records:
                record["start_timestamp"] += period
                record["end_timestamp"] += period
                record["correlation_id"]["internal"] += len(records)
                record["dispatch_info"]["dispatch_id"] += len(records)
        file.write(after)


def rocpd(source, target, times):
    shutil.copyfile(source, target)
    with closing(sqlite3.connect(target)) as database, database:
        (suffix,) = database.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()
        (period,) = database.execute('SELECT max("end") - min(start) + 1000000 FROM rocpd_region').fetchone()
        (events,) = database.execute("SELECT max(id) FROM rocpd_event").fetchone()
        for table in (f"rocpd_{base}{suffix}" for base in ("event", "region", "kernel_dispatch", "memory_copy", "arg")):
            (rows,) = database.execute(f"SELECT max(id) FROM {table}").fetchone()
            steps = {"id": rows, "event_id": events, "stack_id": events, "start": period, "end": period}
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            for turn in range(1, times):
                columns = ", ".join(
                    f'"{name}" + {turn * steps[name]}' if name in steps else f'"{name}"' for name in names
                )
                database.execute(f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE id <= {rows}")


def csv(source, target, times):
    target.mkdir(exist_ok=True)
    tables = {file.name: pyarrow.csv.read_csv(file) for file in source.glob("*_trace.csv")}
    calls = next(table for name, table in tables.items() if "hip_api" in name)
    period = pc.max(calls["End_Timestamp"]).as_py() - pc.min(calls["Start_Timestamp"]).as_py() + 10**6
    steps = {"Start_Timestamp": period, "End_Timestamp": period, "Correlation_Id": len(calls) + 10}
    for name, table in tables.items():
        with pyarrow.csv.CSVWriter(target / name, table.schema) as writer:
            for turn in range(times):
                shifted = {item: pc.add(table[item], turn * step) for item, step in steps.items()}
                writer.write(
                    pa.table(
                        {
                            column_name: shifted.get(column_name, table[column_name])
                            for column_name in table.column_names
                        }
                    )
                )


def kineto(source, target, wanted):
    document = json.loads(gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes())
    events = [event for event in document["traceEvents"] if event["ph"] != "M"]
    period = (
        int(max(event["ts"] + event.get("dur", 0) for event in events) - min(event["ts"] for event in events)) + 1000
    )
    for turn in range(1, round(wanted / len(events))):
        for event in events:
            args = {
                key: value + turn * 10**6 if key in ("correlation", "External id") else value
                for key, value in event.get("args", {}).items()
            }
            flow = {"id": event["id"] + turn * 10**6} if "id" in event else {}
            document["traceEvents"].append(event | flow | {"ts": round(event["ts"] + turn * period, 3), "args": args})
    target.mkdir(exist_ok=True)
    (target / "rank0.json").write_text(json.dumps(document))


def many(target, count, *, nested=False):
    """Made up, not recorded: a differently named range for each kernel, and unless they nest a stream for each too."""
    target.mkdir(exist_ok=True)
    number = np.arange(1, count + 1)
    start = 10**12 + 10_000 * number

    def write(name, first, length, **columns):
        columns |= {"Start_Timestamp": first, "End_Timestamp": first + length}
        table = pa.table(
            {key: np.full(count, value) if np.isscalar(value) else value for key, value in columns.items()}
        )
        pyarrow.csv.write_csv(table, target / f"made_up_{name}_trace.csv")

    write(
        "kernel",
        start + 500,
        25_000,
        Agent_Id=1,
        Queue_Id=number % 4 + 1,
        Stream_Id=number % 4 + 1 if nested else number,
        Kernel_Name="k",
        Correlation_Id=number,
    )
    write(
        "hip_api",
        start + 100,
        300,
        Domain="HIP_RUNTIME_API",
        Function="hipLaunchKernel",
        Thread_Id=1,
        Correlation_Id=number,
    )
    length = 2 * (start[-1] - start) + 5_000 if nested else 5_000
    write(
        "marker_api", start, length, Domain="MARKER_CORE_API", Function=[f"step {item}" for item in number], Thread_Id=1
    )


def job(target, size):
    """From the tests' model: four steps of data-parallel training, in which rank 5 is late."""
    cluster.save(cluster.simulate(cluster.data_parallel, cluster.Fault(5, pause=3000), size=size), target)


def frames(source, target, wanted):
    """A real trace, in which each Python frame is repeated until there are that many."""
    document = json.loads(gzip.decompress(source.read_bytes()), parse_float=str)
    own = [event for event in document["traceEvents"] if event.get("cat") == "python_function"]
    # Every other copy is made the program's own code, since those are the frames that must be kept.
    mine = [event | {"name": f"mine/{event['name']}"} for event in own]
    document["traceEvents"] += (own + mine) * (wanted // len(own) // 2)
    target.write_text(re.sub(r'"(ts|dur)": "([\d.]+)"', r'"\1": \2', json.dumps(document)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the public traces that benchmarks/README.md lists")
    parser.add_argument("folder", type=Path, help="for about 3 GB of inputs")
    options = parser.parse_args()
    traces, folder = options.traces, options.folder
    folder.mkdir(parents=True, exist_ok=True)
    rocprof_json(next(traces.glob("json-mi350x-training/*.gz")), folder / "1m_results.json", 23)
    rocpd(next(traces.glob("wave2d-async/rocpd/*.db")), folder / "1m.db", 142)
    csv(traces / "wave2d-async/csv", folder / "csv-1m", 142)
    csv(traces / "wave2d-async/csv", folder / "csv-10m", 1411)
    kineto(next(traces.glob("kineto-mi300x-rccl/*.json")), folder / "kineto", 105_000)
    frames(traces / "kineto-mi300x-stacks/trace.json.gz", folder / "frames.json", 1_000_000)
    kineto(traces / "kineto-mi300x-stacks/trace.json.gz", folder / "kineto-1m", 1_000_000)
    kineto(traces / "kineto-vit-mi300x/trace.json.gz", folder / "shapes-1m", 1_000_000)
    for count in (1000, 10_000):
        many(folder / f"nested-{count}", count, nested=True)
    for size in (64, 1024):
        job(folder / f"job-{size}", size)
    many(folder / "many-10k", 10_000)
    many(folder / "many-100k", 100_000)


if __name__ == "__main__":
    main()
