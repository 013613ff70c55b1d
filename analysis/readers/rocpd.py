"""rocprofv3's SQLite database, of one process or merged."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Column,
    Ints,
    Table,
    ints,
    labels,
    lookup,
    matches,
    pick,
    relabelled,
    text,
    whole,
)
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.model.variables import RANK_AND_SIZE
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.counters import with_counters
from hipstream_trace.analysis.readers.parsing import sqlite_file
from hipstream_trace.analysis.readers.parsing.sqlite_file import quoted
from hipstream_trace.analysis.readers.reader import Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

SCHEMA_MAJOR = "3"
_SHAPES = [f"{what}_size_{axis}" for what in ("grid", "workgroup") for axis in "xyz"]
_TIMED = ["pid", "tid", "start", "end", "event_id"]
# Whole columns are fetched and joined in NumPy, which is several times faster than SQLite's joins.
_LARGE_TABLES = {
    "event": ["id", "category_id", "stack_id"],
    "region": [*_TIMED, "name_id"],
    "kernel_dispatch": [*_TIMED, "agent_id", "kernel_id", "queue_id", "stream_id", *_SHAPES],
    "memory_copy": [*_TIMED, "name_id", "src_agent_id", "dst_agent_id", "stream_id", "size"],
}


def read(file: Path) -> list[Recording]:
    with sqlite_file.opened(file) as content:
        tables = content.tables
        # `rocpd merge` keeps each input's tables under their own suffix, and their ids repeat.
        suffixes = {name.removeprefix("rocpd_string") for name in tables if name.startswith("rocpd_string")}
        if not suffixes:
            raise TraceError(
                "it has no rocpd_string table: it is damaged, or of a schema that this release does not know"
            )
        databases = [_Database(content, suffix) for suffix in sorted(suffixes)]
        return [recording for database in databases for recording in _recordings(database)]


class _Database:
    """The tables of one suffix."""

    def __init__(self, content: sqlite_file.Database, suffix: str) -> None:
        self._content, self._suffix = content, suffix

    def has(self, base: str, column: str = "") -> bool:
        table = f"rocpd_{base}{self._suffix}"
        return table in self._content.tables and (not column or column in self._content.column_names(table))

    def newer(self, base: str, names: str) -> dict[str, Ints]:
        """Columns that older schemas lack."""
        return self._content.numbers(f"rocpd_{base}{self._suffix}", "", names)

    def rows(self, columns: str, base: str, condition: str = "") -> list[Any]:
        """From a small table, which need not be there."""
        return self._content.rows(self._select(columns, base, condition)) if self.has(base) else []

    def columns(self, columns: str, base: str, condition: str = "") -> Table:
        return sqlite_file.query_columns(self._content.uri, self._select(columns, base, condition))

    def numbers(self, base: str, names: list[str]) -> dict[str, Ints]:
        rows = self.columns(", ".join(f"t.{quoted(name)}" for name in names), base, "ORDER BY rowid")
        for name, column in zip(names, rows.columns, strict=True):
            if not pa.types.is_integer(column.type):
                raise TraceError(f"rocpd_{base}.{name} holds something other than whole numbers")
        return {name: ints(column) for name, column in zip(names, rows.columns, strict=True)}

    def _select(self, columns: str, base: str, condition: str) -> str:
        return f"SELECT {columns} FROM {quoted(f'rocpd_{base}{self._suffix}')} t {condition}"


def _recordings(database: _Database) -> list[Recording]:
    for (version,) in database.rows("value", "metadata", "WHERE tag = 'schema_version'"):
        if str(version).partition(".")[0] != SCHEMA_MAJOR:
            raise TraceError(
                f"its rocpd schema is version {printable(str(version), 20)}, and this release reads {SCHEMA_MAJOR}.x. "
                "Upgrade hipstream-trace, or convert it with: rocpd convert -f csv"
            )
    with ThreadPoolExecutor(2) as threads:
        arguments = threads.submit(_arguments, database)
        tables = dict(
            zip(_LARGE_TABLES, threads.map(database.numbers, _LARGE_TABLES, _LARGE_TABLES.values()), strict=True)
        )
    events, strings = tables["event"], database.rows("id, string", "string")
    agents = database.rows("id, logical_index, type, name, product_name, extdata", "info_agent")
    agent_ids, agent_numbers = (_numbers([row[at] for row in agents]) for at in (0, 1))

    def common(rows: dict[str, Ints]) -> Part:
        # `correlation_id` is something else: the launching call is the `stack_id`.
        stack = pick(events["stack_id"], lookup(events["id"], rows["event_id"]))
        times = {"start_ns": rows["start"], "end_ns": rows["end"]}
        return {"pid": rows["pid"], "thread": rows["tid"], "correlation": stack} | times

    def device(ids: Ints) -> Ints:
        number = pick(agent_numbers, lookup(agent_ids, ids))
        return np.where(number == NONE, ids, number)

    def nodes(base: str) -> Part:
        if not database.has(base, "graph_exec_id"):
            return {}
        return rocprof.graph_nodes(*database.newer(base, "graph_exec_id graph_node_id").values())

    rows = tables["kernel_dispatch"]
    names = _named(rows["kernel_id"], database.rows("id, coalesce(display_name, kernel_name)", "info_kernel_symbol"))
    kernels = common(rows) | rocprof.shape([rows[axis] for axis in _SHAPES[:3]], [rows[axis] for axis in _SHAPES[3:]])
    kernels |= {"name": relabelled(names, api_names.without_descriptor_suffix), "device": device(rows["agent_id"])}
    kernels |= {"stream": rows["stream_id"], "queue": rows["queue_id"]} | nodes("kernel_dispatch")
    kernels |= _room(database, rows["kernel_id"]) | {"dispatch": rows["event_id"]}
    counters = _counters(database)
    counters["pid"] = pick(rows["pid"], lookup(rows["event_id"], counters["dispatch"]))

    rows = tables["memory_copy"]
    ends = device(rows["src_agent_id"]), device(rows["dst_agent_id"])
    copies = common(rows) | rocprof.copies(_named(rows["name_id"], strings), *ends)
    copies |= {"stream": rows["stream_id"], "bytes": rows["size"]} | nodes("memory_copy")

    rows = _with_instants(tables["region"], database)
    category = _named(pick(events["category_id"], lookup(events["id"], rows["event_id"])), strings)
    domain, names = relabelled(category, api_names.domain_of), _named(rows["name_id"], strings)
    if matches(domain, lambda name: name == "range").any():
        names = _with_messages(names, rows["event_id"], database)
    values = {
        column: pick(value, lookup(event, rows["event_id"])) for column, (event, value) in arguments.result().items()
    }
    host = common(rows) | {"name": names, "domain": domain}
    host |= rocprof.arguments(values, names)
    rows = database.newer("hip_event", " ".join([*_TIMED, "stream_id", "hip_event_handle"]))
    gpu_sides = [common(rows) | {"stream": rows["stream_id"], "event_handle": rows["hip_event_handle"]}]
    rows = database.newer("graph_launch", " ".join([*_TIMED, "kernel_dispatch_count"]))
    gpu_sides.append(common(rows) | {"graph_kernels": rows["kernel_dispatch_count"]})

    scratch = rocprof.scratch_allocations(_scratch(database))
    processes = _processes(database, agents, len(scratch["pid"]))
    pids = np.unique(np.concatenate([np.unique(part["pid"]) for part in (kernels, copies, host)])).tolist()
    recordings: list[Recording] = []
    for pid in pids or list(processes)[:1] or [NONE]:
        mine = [rocprof.rows_of(part, part["pid"] == pid) for part in (kernels, copies, host, scratch)]
        for part in gpu_sides:
            mine[2] = rocprof.with_gpu_side(mine[2], rocprof.rows_of(part, part["pid"] == pid))
        recording = rocprof.recording(processes.get(pid, Process(READER.name, rocprof.PROFILER)), mine[:2], mine[2:])
        own = rocprof.rows_of(counters, (counters["pid"] == pid) | ((counters["pid"] == NONE) & (not recordings)))
        recordings.append(with_counters(recording, mine[:1], own["dispatch"], own["name"], own["value"]))
    return recordings


def _counters(database: _Database) -> Part:
    """The driver's page faults and evictions are stored like counters."""
    names = database.rows("id, name", "info_pmc", "WHERE block IS NOT 'KFD'")
    if not names or not database.rows("1", "pmc_event", "LIMIT 1"):
        return {"dispatch": _numbers([]), "name": text(_numbers([]), []), "value": np.zeros(0)}
    rows = database.columns("coalesce(event_id, -1), pmc_id, CAST(value AS REAL)", "pmc_event")
    name = lookup(_numbers([key for key, _ in names]), ints(rows[1]))
    columns = {
        "dispatch": ints(rows[0]),
        "name": text(name, [str(word) for _, word in names]),
        "value": rows[2].to_numpy(),
    }
    return rocprof.rows_of(columns, name != NONE)


def _room(database: _Database, kernel: Ints) -> Part:
    symbols = database.newer("info_kernel_symbol", "id arch_vgpr_count accum_vgpr_count")
    registers = rocprof.registers(symbols["arch_vgpr_count"], symbols["accum_vgpr_count"])
    return {
        "lds_bytes": database.newer("kernel_dispatch", "group_segment_size")["group_segment_size"],
        "registers": pick(registers, lookup(symbols["id"], kernel)),
    }


def _scratch(database: _Database) -> Part:
    condition = "WHERE level = 'SCRATCH' AND type IN ('ALLOC', 'REALLOC')"
    has_levels = database.has("memory_allocate", "level")
    rows = database.rows("pid, tid, start, t.end", "memory_allocate", condition) if has_levels else []
    names = ("pid", "thread", "start_ns", "end_ns")
    return {name: _numbers([row[at] for row in rows]) for at, name in enumerate(names)}


def _numbers(values: list[Any]) -> Ints:
    return np.array([value if isinstance(value, int) else NONE for value in values], np.int64)


def _named(ids: Ints, names: list[tuple[Any, Any]]) -> Column:
    rows = lookup(_numbers([number for number, _ in names]), ids)
    if missing := int((rows == NONE).sum()):
        raise TraceError(f"the database is damaged: {missing:,} record(s) refer to a name that is not in it")
    return text(rows, [str(name) for _, name in names])


def _with_instants(regions: dict[str, Ints], database: _Database) -> dict[str, Ints]:
    """A record that starts when it ends, a ROCTx mark above all, is stored as a sample."""
    if not (database.has("sample") and database.has("track")):
        return regions
    samples = database.numbers("sample", ["track_id", "timestamp", "event_id"])
    tracks = database.numbers("track", ["id", "pid", "tid", "name_id"])
    track = lookup(tracks["id"], samples["track_id"])
    instants = {name: pick(tracks[name], track) for name in ("pid", "tid", "name_id")}
    instants |= {"start": samples["timestamp"], "end": samples["timestamp"], "event_id": samples["event_id"]}
    return {name: np.concatenate([regions[name], instants[name]]) for name in regions}


def _with_messages(names: Column, event: Ints, database: _Database) -> Column:
    """A range's text is in its event."""
    found = database.rows("id, extdata", "event", """WHERE extdata LIKE '%"message"%'""")
    if not found:
        return names
    codes, words = labels(names)
    row = lookup(_numbers([number for number, _ in found]), event)
    return text(np.where(row == NONE, codes, row + len(words)), words + [_message(str(data)) for _, data in found])


def _message(extdata: str) -> str:
    if isinstance(message := _json_object(extdata).get("message"), str):
        return message
    return re.sub(r'(?s)^.*?"message"\s*:\s*"|"\s*}\s*$', "", extdata)  # written without escaping


def _arguments(database: _Database) -> dict[str, tuple[Ints, Ints]]:
    """By column: the events that have that argument, and its values."""
    if not database.has("arg"):
        return {}
    wanted = ", ".join(f"'{name}'" for name in rocprof.ARGUMENTS)
    rows = database.columns("event_id, name, CAST(coalesce(value, '') AS BLOB)", "arg", f"WHERE name IN ({wanted})")
    event, (name, names), (value, values) = ints(rows[0]), labels(whole(rows[1])), sqlite_file.words_of(rows[2])
    result = {}
    for column in {rocprof.ARGUMENTS[argument] for argument in names}:
        mine = np.isin(name, [code for code, argument in enumerate(names) if rocprof.ARGUMENTS[argument] == column])
        result[column] = event[mine], _numbers([rocprof.argument_value(column, spelt) for spelt in values])[value[mine]]
    return result


def _processes(database: _Database, agents: list[Any], allocations_used: int) -> dict[int, Process]:
    gpus = [
        rocprof.gpu(number, _json_object(extdata) | {"name": name, "product_name": product})
        for _, number, kind, name, product, extdata in agents
        if kind == "GPU" and isinstance(number, int)
    ]
    hosts = dict(database.rows("id, hostname", "info_node"))
    driver_events = {key for (key,) in database.rows("id", "info_pmc", "WHERE block = 'KFD'")}
    counted = database.rows("DISTINCT pmc_id" if driver_events else "1", "pmc_event", f"LIMIT {len(driver_events) + 1}")
    has_counters = any(key not in driver_events for (key,) in counted)
    processes = {}
    for key, pid, node, environment in database.rows("id, pid, nid, environment", "info_process"):
        # The environment holds secrets. Nothing of it leaves this loop but the digits of a rank and a job size.
        variables = _json_object(environment)
        host = str(hosts[node]) if hosts.get(node) else None
        process = Process(
            READER.name, rocprof.PROFILER, pid=pid if isinstance(pid, int) else None, host=host, gpus=gpus
        )
        process.rank, process.world_size = _rank_and_size(variables)
        process.guid = next((str(guid) for (guid,) in database.rows("value", "metadata", "WHERE tag = 'guid'")), None)
        process.warn("counter_collection", has_counters)
        processes[key] = process
    for (count,) in database.rows("count(*)", "memory_allocate"):
        if count > allocations_used and processes:
            next(iter(processes.values())).records_not_used["memory_allocation"] = count - allocations_used
    return processes


def _json_object(data: object) -> dict[str, Any]:
    try:
        return msgspec.json.decode(str(data), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


READER = Reader(
    name="rocpd",
    label="rocprofv3 rocpd",
    sniff=lambda head: TraceFile() if any(name.startswith("rocpd_") for name in head.tables) else None,
    remedies=rocprof.REMEDIES,
    read=read,
    suffix=".db",
    file_name=r"(.*?)_?results\.db|(.*\.rocpd)",
)


def _rank_and_size(variables: dict[str, Any]) -> tuple[int | None, int | None]:
    """Both from one launcher: under torchrun, Slurm's count is of nodes."""

    def number(name: str) -> int | None:
        return int(digits) if re.fullmatch("[0-9]{1,9}", digits := str(variables.get(name))) else None

    pairs = ((number(rank), number(size)) for rank, size in RANK_AND_SIZE.items())
    return next((pair for pair in pairs if pair[0] is not None), (None, None))
