"""Test fixtures in the layout of each profiler's files. Each takes a scene and a folder, and gives the path."""

import json

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from tests.support.other_writers import SECRET, database, nsight, rpd
from tests.support.scene import GPU, handle

DIRECTIONS = {"h2d": "HOST_TO_DEVICE", "d2h": "DEVICE_TO_HOST", "d2d": "DEVICE_TO_DEVICE"}
AGENT = {"name": "gfx942", "product_name": "Test GPU", "cu_count": 100, "max_waves_per_cu": 32, "wave_front_size": 64}
AGENT["lds_size_in_kb"] = 64
AGENTS = (GPU, GPU + 1)


def _ends(copy):
    return {"h2d": (0, copy.device), "d2h": (copy.device, 0), "d2d": (copy.device, copy.peer)}[copy.direction]


def _shape(kernel, spell):
    sizes = {"workgroup": (kernel.threads, 1, 1), "grid": (kernel.blocks * kernel.threads, 1, 1)}
    return {spell(what, axis): size for what, values in sizes.items() for axis, size in zip("xyz", values, strict=True)}


def _registers(scene, name):
    return next((k.registers for k in scene.kernels if k.name == name), 0)


def csv(scene, folder, rocm=7):
    def agent(number):
        return f"Agent {number}" if rocm >= 7 else number

    def common(record):
        stream = {"Stream_Id": record.stream} if rocm >= 7 and record.stream is not None else {}
        return stream | {
            "Correlation_Id": record.correlation,
            "Start_Timestamp": record.start,
            "End_Timestamp": record.end,
        }

    def host(records):
        return [
            {"Domain": r.domain, "Function": r.name, "Process_Id": scene.pid, "Thread_Id": r.thread} | common(r)
            for r in records
        ]

    tables = {
        "kernel_trace": [
            {"Kind": "KERNEL_DISPATCH", "Agent_Id": agent(k.device), "Queue_Id": k.queue, "Kernel_Name": k.name}
            | common(k)
            | {"LDS_Block_Size": k.lds, "VGPR_Count": k.registers - 4, "Accum_VGPR_Count": 4}
            | _shape(k, lambda what, axis: f"{what}_size_{axis}".title())
            for k in scene.kernels
        ],
        "memory_copy_trace": [
            {"Kind": "MEMORY_COPY", "Direction": "MEMORY_COPY_" * (rocm >= 7) + DIRECTIONS[c.direction]}
            | dict(zip(("Source_Agent_Id", "Destination_Agent_Id"), map(agent, _ends(c)), strict=True))
            | common(c)
            for c in scene.copies
        ],
        "scratch_memory_trace": [{"Operation": r.name, "Alloc_Flags": 1} | common(r) for r in scene.scratch],
        "hip_api_trace": host(scene.calls),
        "marker_api_trace": host(scene.ranges),
        "agent_info": [
            {"Logical_Node_Id": n, "Agent_Type": "GPU"} | {k.title(): v for k, v in AGENT.items()} for n in AGENTS
        ],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        if rows:
            lines = (
                ",".join(f'"{v}"' if isinstance(v, str) else str(v) for v in row)
                for row in (rows[0], *map(dict.values, rows))
            )
            (folder / f"{scene.pid}_{name}.csv").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return folder


def rocprof_json(scene, folder):
    names = list(dict.fromkeys(k.name for k in scene.kernels))
    kinds = {
        "MEMORY_COPY": [f"MEMORY_COPY_{way}" for way in DIRECTIONS.values()],
        "MARKER_CORE_RANGE_API": ["roctxThreadRangeA"],
        "SCRATCH_MEMORY": ["SCRATCH_MEMORY_ALLOC"],
    }
    for call in scene.calls:
        kinds.setdefault(call.domain, []).append(call.name)

    def record(r, kind=None, operation=None):
        what = {"kind": list(kinds).index(kind), "operation": kinds[kind].index(operation)} if kind else {}
        ids = {
            "thread_id": r.thread,
            "correlation_id": {"internal": r.correlation, "external": 0},
            "stream_id": {"handle": r.stream or 0},
        }
        return {"size": 96} | what | ids | {"start_timestamp": r.start, "end_timestamp": r.end}

    def dispatch(k):
        sizes = {
            "workgroup_size": {"x": k.threads, "y": 1, "z": 1},
            "grid_size": {"x": k.blocks * k.threads, "y": 1, "z": 1},
        }
        return {
            "agent_id": {"handle": 900 + k.device},
            "queue_id": {"handle": k.queue},
            "kernel_id": names.index(k.name) + 1,
            "group_segment_size": k.lds,
        } | sizes

    records = {
        "kernel_dispatch": [record(k) | {"dispatch_info": dispatch(k)} for k in scene.kernels],
        "memory_copy": [
            record(c, "MEMORY_COPY", f"MEMORY_COPY_{DIRECTIONS[c.direction]}")
            | {f"{side}_agent_id": {"handle": 900 + n} for side, n in zip(("src", "dst"), _ends(c), strict=True)}
            | {"bytes": c.size}
            for c in scene.copies
        ],
        "hip_api": [
            record(c, c.domain, c.name)
            | {"args": [{"type": "t", "name": n, "value": v} for n, v in c.arguments.items()]}
            for c in scene.calls
        ],
        "scratch_memory": [record(r, "SCRATCH_MEMORY", r.name) for r in scene.scratch],
        "marker_api": [record(r, r.domain, "roctxThreadRangeA") for r in scene.ranges],
    }
    process = {
        "metadata": {"pid": scene.pid, "node": {"hostname": scene.host}},
        "agents": [
            {"id": {"handle": 900 + n}, "type": 2 if n else 1, "logical_node_id": n} | AGENT for n in (0, *AGENTS)
        ],
        "kernel_symbols": [
            {"kernel_id": n, "formatted_kernel_name": name, "arch_vgpr_count": _registers(scene, name)}
            for n, name in enumerate(["0", *names])
        ],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": operations} for kind, operations in kinds.items()],
            "marker_api": [{"key": r.correlation, "value": r.name} for r in scene.ranges],
        },
        "buffer_records": records,
    }
    return _write(folder / f"{scene.pid}_results.json", json.dumps({"rocprofiler-sdk-tool": [process]}).encode())


def rocpd(scene, folder, suffix="_a1", file=None, more=None):
    """With the file of another scene and a new suffix, it is a merged database. `more` gives further tables."""
    strings, events, arguments = {}, [], []

    def string(words):
        return strings.setdefault(words, len(strings) + 1)

    def timed(r, category, extdata="{}"):
        # The external correlation id is a decoy: the link is the stack id.
        events.append(
            {
                "id": len(events) + 1,
                "category_id": string(category),
                "stack_id": r.correlation,
                "correlation_id": 1,
                "extdata": extdata,
            }
        )
        arguments.extend({"event_id": len(events), "name": name, "value": value} for name, value in r.arguments.items())
        return {"pid": scene.pid, "tid": r.thread, "start": r.start, "end": r.end, "event_id": len(events)}

    names = list(dict.fromkeys(k.name for k in scene.kernels))
    environment = {"API_TOKEN": SECRET} | (
        {} if scene.rank is None else {"RANK": str(scene.rank), "WORLD_SIZE": str(scene.world_size)}
    )
    times = "pid tid start end event_id"
    shape = " ".join(f"{what}_size_{axis}" for what in ("workgroup", "grid") for axis in "xyz")
    tables = {
        "metadata tag value": [("schema_version", "3")],
        "info_node id hostname": [(1, scene.host)],
        "info_process id pid nid environment": [(scene.pid, scene.pid, 1, json.dumps(environment))],
        "info_agent id logical_index type name product_name extdata": [
            (50 + n, n, "GPU" if n else "CPU", AGENT["name"], AGENT["product_name"], json.dumps(AGENT))
            for n in (0, *AGENTS)
        ],
        "memory_allocate pid tid type level start end": [
            (scene.pid, r.thread, "ALLOC", "SCRATCH", r.start, r.end) for r in scene.scratch
        ],
        "info_kernel_symbol id kernel_name display_name arch_vgpr_count": [
            (n, "_Z.kd", name, _registers(scene, name)) for n, name in enumerate(names)
        ],
        f"kernel_dispatch {times} agent_id kernel_id queue_id stream_id {shape} group_segment_size": [
            (
                *timed(k, "KERNEL_DISPATCH").values(),
                50 + k.device,
                names.index(k.name),
                k.queue,
                k.stream,
                *_shape(k, lambda *key: key).values(),
                k.lds,
            )
            for k in scene.kernels
        ],
        f"memory_copy {times} name_id src_agent_id dst_agent_id stream_id size": [
            (
                *timed(c, "MEMORY_COPY").values(),
                string(f"MEMORY_COPY_{DIRECTIONS[c.direction]}"),
                *(50 + n for n in _ends(c)),
                c.stream,
                c.size,
            )
            for c in scene.copies
        ],
        f"region {times} name_id": [(*timed(c, c.domain).values(), string(c.name)) for c in scene.calls]
        + [
            (*timed(r, r.domain, json.dumps({"message": r.name})).values(), string("roctxThreadRangeA"))
            for r in scene.ranges
        ],
        "arg event_id name value": [tuple(argument.values()) for argument in arguments],
    }
    tables |= more(timed) if more else {}
    tables["event id category_id stack_id correlation_id extdata"] = [tuple(event.values()) for event in events]
    tables["string id string"] = [(number, words) for words, number in strings.items()]
    tables = {f"rocpd_{layout}": rows for layout, rows in tables.items()}
    return database(file or folder / f"{scene.pid}_results.db", tables, suffix)


def kineto(scene, folder, **header):
    def event(r, category, name, pid, thread, **args):
        ts, dur = (f"<{ns // 1000}.{ns % 1000:03}>" for ns in (r.start, r.end - r.start))
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": pid,
            "tid": thread,
            "ts": ts,
            "dur": dur,
            "args": {"correlation": r.correlation} | args,
        }

    def on_gpu(r, category, name, **args):
        return event(r, category, name, r.device, r.stream, device=r.device, stream=r.stream, **args, **r.arguments)

    ways = {"h2d": "HtoD (Pinned -> Device)", "d2h": "DtoH (Device -> Pinned)", "d2d": "DtoD (Device -> Device)"}
    events = [
        on_gpu(k, "kernel", k.name, grid=[k.blocks, 1, 1], block=[k.threads, 1, 1], **{"shared memory": k.lds})
        for k in scene.kernels
    ]
    for c in scene.copies:
        ends = {"fromDevice": c.device, "toDevice": c.peer} if c.direction == "d2d" and c.peer != c.device else {}
        way = "PtoP (Device -> Device)" if ends else ways[c.direction]
        events.append(on_gpu(c, "gpu_memcpy", f"Memcpy {way}", bytes=c.size, **ends))
    for c in scene.calls:
        stall = c.domain == "overhead"
        events.append(
            event(
                c,
                "overhead" if stall else "cuda_runtime",
                c.name,
                -1 if stall else scene.pid,
                c.thread,
                **c.arguments.get("kineto", {}),
            )
        )
    events += [event(r, "user_annotation", r.name, scene.pid, r.thread) for r in scene.ranges]
    for r in scene.python:
        link = {"ph": r.name, "id": r.arguments["id"]} if r.domain == "fwdbwd" else {}
        instant = {"ph": "i"} if r.domain == "cpu_instant_event" else {}
        events.append(event(r, r.domain, r.name, scene.pid, r.thread, **r.arguments) | link | instant)
    devices = [
        {
            "id": n,
            "name": "Test GPU",
            "numSms": 100,
            "maxThreadsPerMultiprocessor": 2048,
            "maxSharedMemoryPerMultiProcessor": 65_536,
        }
        for n in AGENTS
    ]
    document = {
        "schemaVersion": 1,
        "deviceProperties": devices,
        "distributedInfo": {"rank": scene.rank, "world_size": scene.world_size},
        **header,
        "traceEvents": events,
    }
    content = (
        json.dumps(document)
        .replace('"ts": "<', '"ts": ')
        .replace('>", "dur": "<', ', "dur": ')
        .replace('>", "args"', ', "args"')
    )
    return _write(folder / f"{scene.pid}.pt.trace.json", content.encode())


def pftrace(scene, folder):
    trace = Trace()
    trace.packet.add().track_descriptor.process.pid = scene.pid

    def add(r, category, name, **values):
        event = trace.packet.add(timestamp=r.start, trusted_packet_sequence_id=1).track_event
        event.type, event.name = TrackEvent.TYPE_SLICE_BEGIN, name
        event.categories.append(category)
        for key, value in (
            {"begin_ns": r.start, "end_ns": r.end, "tid": r.thread, "corr_id": r.correlation} | values
        ).items():
            event.debug_annotations.add(name=key, uint_value=value)
        trace.packet.add(timestamp=r.end, trusted_packet_sequence_id=1).track_event.type = TrackEvent.TYPE_SLICE_END

    for k in scene.kernels:
        add(k, "kernel_dispatch", k.name, agent=k.device, queue=k.queue - 1, stream_ID=k.stream)
    for c in scene.copies:
        source, target = _ends(c)
        add(
            c,
            "memory_copy",
            DIRECTIONS[c.direction],
            src_agent=source,
            dst_agent=target,
            copy_bytes=c.size,
            stream_ID=c.stream,
        )
    for record in (*scene.calls, *scene.ranges):
        add(record, "marker_api" if record.domain.startswith("MARKER") else "hip_api", record.name)
    return _write(folder / f"{scene.pid}_results.pftrace", trace.SerializeToString())


def cupti(scene, folder):
    """What the `cuda` back end writes."""

    def columns(records, **more):
        fields = {"name": "name", "start_ns": "start", "end_ns": "end", "correlation": "correlation"} | more
        return {column: [getattr(record, field) for record in records] for column, field in fields.items()}

    operations = columns(scene.kernels + scene.copies, stream="stream", queue="queue", direction="direction")
    operations |= columns(scene.kernels + scene.copies, workgroups="blocks", workgroup_size="threads", bytes="size")
    operations["category"] = [None] * len(scene.kernels) + ["copy"] * len(scene.copies)
    streams = {handle(stream): stream for stream in operations["stream"]}
    calls = columns(scene.calls, thread="thread") | {"domain": ["runtime"] * len(scene.calls)}
    calls["stream"] = [streams.get(call.arguments.get("stream")) for call in scene.calls]
    gpu = {"name": "NVIDIA H100", "arch": "sm_90", "cu_count": 132, "threads_per_cu": 2048}
    document = {"hipstream_events": 1, "tracer": "cupti", "pid": scene.pid, "host": scene.host, "gpu": gpu}
    document |= {"operations": operations, "calls": calls, "ranges": columns(scene.ranges)}
    return _write(folder / "events.json", json.dumps(document).encode())


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


FORMATS = {"csv": csv, "json": rocprof_json, "rocpd": rocpd, "kineto": kineto, "pftrace": pftrace}
FORMATS |= {"rpd": rpd, "nsight": nsight}
