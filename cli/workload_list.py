"""What `list` finds. The fields are the JSON keys."""

from dataclasses import fields

from msgspec import Struct

from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.workloads.catalog import WORKLOADS
from hipstream_trace.workloads.parameters import Description, describe


class ListedWorkload(Struct, frozen=True):
    name: str
    summary: str
    parameters: list[Description]


class WorkloadList(Struct, frozen=True):
    schema_version: int
    workloads: list[ListedWorkload]


def describe_workloads() -> WorkloadList:
    workloads = [
        ListedWorkload(workload.name, workload.summary, list(map(describe, fields(workload.parameters))))
        for workload in WORKLOADS.values()
    ]
    return WorkloadList(SCHEMA_VERSION, workloads)
