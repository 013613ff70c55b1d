"""Test fixtures in the layouts of rocmProfileData and of Nsight Systems' export."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing

SECRET = "hunter2-must-stay-out"
_KINDS = {"h2d": 1, "d2h": 2, "d2d": 3}
_WAYS = {"h2d": ("Host", "Device"), "d2h": ("Device", "Host"), "d2d": ("Device", "Device")}


def database(file, tables, suffix=""):
    """Each key is a table's name, and then its columns."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("PRAGMA page_size = 512")
        for layout, rows in tables.items():
            name, *columns = layout.split()
            connection.execute(f"CREATE TABLE {name}{suffix} ({', '.join(map(json.dumps, columns))})")
            connection.executemany(f"INSERT INTO {name}{suffix} VALUES ({', '.join('?' * len(columns))})", rows)
    return file


def _numbering():
    numbers = defaultdict(lambda: len(numbers) + 1)
    return numbers


def rpd(scene, folder, sdk=False):
    strings, unique = _numbering(), _numbering()
    handles = {call.correlation: call.arguments.get("stream", "") for call in scene.calls}

    def arguments(call):
        return unique[json.dumps(call.arguments)] if sdk else strings[""]

    def copy(c):
        kind = (
            "MEMORY_COPY_{}_TO_{}".format(*_WAYS[c.direction]).upper()
            if sdk
            else "Copy{}To{}".format(*_WAYS[c.direction])
        )
        return (*((0, 0) if sdk else (c.device, c.stream)), c.start, c.end, strings[""], strings[kind])

    work = [
        (k.device, k.queue if sdk else k.stream, k.start, k.end, strings[k.name], strings["KernelExecution"])
        for k in scene.kernels
    ]
    tables = {
        "rocpd_op id gpuId queueId start end description_id opType_id": [
            (number, *row) for number, row in enumerate(work + list(map(copy, scene.copies)))
        ],
        "rocpd_api_ops api_id op_id": [
            (r.correlation, number) for number, r in enumerate(scene.kernels + scene.copies)
        ],
        "rocpd_api id pid tid start end apiName_id args_id": [
            (c.correlation, scene.pid, c.thread, c.start, c.end, strings[c.name], arguments(c)) for c in scene.calls
        ]
        + [
            (
                r.correlation,
                scene.pid,
                r.thread,
                r.start,
                r.end,
                strings["UserMarker"],
                (unique if sdk else strings)[r.name],
            )
            for r in scene.ranges
        ],
        "rocpd_kernelapi api_ptr_id stream gridX gridY gridZ workgroupX workgroupY workgroupZ": [
            (k.correlation, handles.get(k.correlation), k.blocks * (k.threads if sdk else 1), 1, 1, k.threads, 1, 1)
            for k in scene.kernels
        ],
        "rocpd_copyapi api_ptr_id stream size width kind": [
            (
                c.correlation,
                handles.get(c.correlation),
                c.size % 2**32,
                "",
                2 if sdk else _KINDS[c.direction],
            )
            for c in scene.copies
        ],
        "rocpd_string id string": [(number, words) for words, number in strings.items()],
    }
    tables |= {"rocpd_ustring id string": [(number, words) for words, number in unique.items()]} if sdk else {}
    return database(folder / f"{scene.pid}.rpd", tables)


def nsight(scene, folder, more=None):
    strings, pid = _numbering(), 1 << 48 | scene.pid << 24
    on_gpu = "start end deviceId streamId correlationId globalPid"
    shape = "gridX gridY gridZ blockX blockY blockZ"

    def common(r):
        return r.start, r.end, r.device, r.stream, r.correlation, pid

    def told(word):
        calls = (call for call in scene.calls if word in call.name and "stream" in call.arguments)
        stream, event = (
            (lambda c: max(int(c.arguments["stream"], 16) - 0x5000, 0) // 16),
            (lambda c: int(c.arguments.get("event", "0xffffffff"), 16)),
        )
        return [(pid, c.correlation, stream(c), event(c)) for c in calls]

    tables = {
        f"CUPTI_ACTIVITY_KIND_KERNEL {on_gpu} demangledName {shape} staticSharedMemory": [
            (*common(k), strings[k.name], k.blocks, 1, 1, k.threads, 1, 1, k.lds) for k in scene.kernels
        ],
        f"CUPTI_ACTIVITY_KIND_MEMCPY {on_gpu} bytes copyKind srcKind dstKind srcDeviceId dstDeviceId": [
            (
                *common(c),
                c.size,
                {**_KINDS, "d2d": 8}[c.direction],
                *(1 + (side == "Device") for side in _WAYS[c.direction]),
                *((c.device, c.peer) if c.direction == "d2d" else (None, None)),
            )
            for c in scene.copies
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME start end globalTid correlationId nameId": [
            (c.start, c.end, pid | c.thread, c.correlation, strings[f"cuda{c.name.removeprefix('hip')}_v3020"])
            for c in scene.calls
        ],
        "CUPTI_ACTIVITY_KIND_CUDA_EVENT globalPid correlationId streamId eventId": told("EventRecord"),
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION globalPid correlationId streamId eventId": told("Wait")
        + told("Synchronize"),
        "NVTX_EVENTS start end eventType globalTid text textId": [
            (r.start, r.end, 59, pid | r.thread, *((r.name, None) if number % 2 else (None, strings[r.name])))
            for number, r in enumerate(scene.ranges)
        ],
        "TARGET_INFO_GPU id name smCount maxWarpsPerSm threadsPerWarp maxShmemPerSm": [
            (n, "Test GPU", 100, 64, 32, 65_536) for n in (2, 3)
        ],
        "TARGET_INFO_SYSTEM_ENV name value": [("DeviceEnvironment", f"API_TOKEN={SECRET}")],
        "StringIds id value": [(number, words) for words, number in strings.items()] + [(10**6, f"TOKEN={SECRET}")],
    }
    return database(
        folder / f"{scene.pid}.sqlite", {name: rows for name, rows in (tables | (more or {})).items() if rows}
    )
