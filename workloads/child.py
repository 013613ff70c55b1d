"""The traced process: runs one workload, and leaves its outcome or its error in a file.

python -m hipstream_trace.workloads.child REQUEST_AS_JSON
"""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hipstream_trace.errors import HipstreamError, UsageError
from hipstream_trace.workloads import catalog, parameters
from hipstream_trace.workloads.device import Device


@dataclass(frozen=True)
class Request:
    workload: str
    settings: dict[str, str]
    backend: str
    result_file: str
    events_file: str | None
    """Where a back end that traces itself writes; None runs it untraced."""

    def command(self) -> list[str]:
        # -P: a folder named like one of our imports in the user's directory must not shadow it.
        return [sys.executable, "-P", "-m", "hipstream_trace.workloads.child", json.dumps(asdict(self))]


@contextmanager
def open_device(backend: str, events_file: Path | None) -> Iterator[Device]:
    if backend == "hip":
        from hipstream_trace.workloads.backends.hip import HipDevice

        yield HipDevice()
    elif backend == "cuda":
        from hipstream_trace.workloads.backends.cuda import CudaDevice
        from hipstream_trace.workloads.backends.cupti import traced_device

        if events_file:
            with traced_device(events_file) as device:
                yield device
        else:
            yield CudaDevice()
    else:
        from hipstream_trace.workloads.backends.sim.device import SimDevice

        simulation = SimDevice()
        yield simulation
        if events_file:
            simulation.finish().write(events_file)


def main(request: Request) -> int:
    result: dict[str, Any] = {"cautions": []}

    def caution(message: Warning | str, *_: object, **__: object) -> None:
        result["cautions"].append(str(message))
        sys.stderr.write(f"warning: {message}\n")  # at once: the run may be about to hang

    warnings.showwarning = caution
    try:
        workload = (catalog.UNLISTED | catalog.WORKLOADS)[request.workload]
        with open_device(request.backend, Path(request.events_file) if request.events_file else None) as device:
            result |= asdict(workload.run(device, parameters.configure(workload.parameters, request.settings)))
    except (HipstreamError, MemoryError) as error:
        result |= {"error": str(error) or "the host is out of memory", "usage": isinstance(error, UsageError)}
    Path(request.result_file).write_text(json.dumps(result), encoding="utf-8")
    return int("error" in result)


if __name__ == "__main__":
    # Never os._exit: rocprofv3 writes its files only on a normal exit.
    sys.exit(main(Request(**json.loads(sys.argv[1]))))
