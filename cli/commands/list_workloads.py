"""The `list` command."""

from hipstream_trace.cli.options import Json


def list_workloads(json: Json = False) -> None:
    """The workloads and their parameters."""
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.terminal import layout
    from hipstream_trace.cli.workload_list import describe_workloads

    found = describe_workloads()
    if json:
        outputs.print_json(found)
        return
    for workload in found.workloads:
        layout.heading(f"{workload.name}: {workload.summary}")
        layout.pairs([(f"  {option.name}={option.default}", option.help) for option in workload.parameters], style="")
    console.next_commands(["run", "overlap", "--set", "streams=4"])
