"""What each call does, as far as its name tells. The graph and the findings ask for roles, never for names."""

from collections.abc import Callable
from enum import IntFlag, auto

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import Column, Mask, labels


class Role(IntFlag):
    SYNCHRONIZES = auto()
    SYNCHRONIZES_EVENT = auto()
    DRAINS_GPU = auto()
    POLLS = auto()
    COPIES = auto()
    IS_ASYNCHRONOUS = auto()
    ALLOCATES = auto()
    """Frees have this role too, as have other calls that can wait without saying so."""
    LAUNCHES_GRAPH = auto()
    RECORDS_EVENT = auto()
    WAITS_FOR_EVENT = auto()
    CREATES_STREAM = auto()
    TAKES_STREAM_FLAGS = auto()
    STARTS_UP = auto()
    LOADS_CODE = auto()
    PAUSES_TRACING = auto()
    RESUMES_TRACING = auto()
    ENQUEUES_FUNCTION = auto()


_WAITS = (api_names.SYNCHRONIZE, api_names.WAIT_FOR_SIGNAL, api_names.WAIT_FOR_RESULT)
_TESTS: dict[Role, Callable[[str], object]] = {
    Role.SYNCHRONIZES: lambda name: any(pattern.match(name) for pattern in _WAITS),
    Role.SYNCHRONIZES_EVENT: api_names.EVENT_SYNCHRONIZE.match,
    Role.DRAINS_GPU: api_names.WAITS_FOR_GPU.match,
    Role.POLLS: api_names.QUERY.match,
    Role.COPIES: api_names.COPY_CALL.match,
    Role.IS_ASYNCHRONOUS: api_names.ASYNCHRONOUS.match,
    Role.ALLOCATES: api_names.SYNCHRONIZES_IMPLICITLY.match,
    Role.LAUNCHES_GRAPH: api_names.GRAPH_LAUNCH.match,
    Role.RECORDS_EVENT: api_names.RECORD_EVENT.match,
    Role.WAITS_FOR_EVENT: api_names.WAIT_EVENT.match,
    Role.CREATES_STREAM: api_names.CREATE_STREAM.match,
    Role.TAKES_STREAM_FLAGS: api_names.TAKES_STREAM_FLAGS.search,
    Role.STARTS_UP: api_names.STARTS_UP.match,
    Role.LOADS_CODE: api_names.LOADS_CODE.search,
    Role.PAUSES_TRACING: api_names.PAUSE_TRACING.match,
    Role.RESUMES_TRACING: api_names.RESUME_TRACING.match,
    Role.ENQUEUES_FUNCTION: api_names.HOST_FUNCTION.match,
}
Roles = NDArray[np.uint32]


def role_of(name: str) -> Role:
    return Role(sum(role for role, applies in _TESTS.items() if applies(name)))


def roles_of(names: Column) -> Roles:
    codes, words = labels(names)
    return np.array([*map(role_of, words), 0], np.uint32)[codes]


def having(roles: Roles, wanted: Role) -> Mask:
    """Which calls have any of the wanted roles."""
    return np.asarray(roles & np.uint32(wanted) != 0)
