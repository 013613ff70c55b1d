"""list and doctor."""

from hipstream_trace.cli.options import Json


def list_workloads(json: Json = False) -> None:
    """The workloads and their parameters."""
    from dataclasses import fields

    from hipstream_trace.cli import console
    from hipstream_trace.cli.terminal import layout
    from hipstream_trace.workloads.catalog import WORKLOADS
    from hipstream_trace.workloads.parameters import describe

    described = {workload: [describe(each) for each in fields(workload.parameters)] for workload in WORKLOADS.values()}
    if json:
        rows = [{"name": each.name, "summary": each.summary, "parameters": found} for each, found in described.items()]
        console.print_json({"schema_version": 1, "workloads": rows})
        return
    for workload, found in described.items():
        layout.heading(f"{workload.name}: {workload.summary}")
        layout.pairs([(f"  {each['name']}={each['default']}", each["help"]) for each in found], style="")
    console.next_commands(["run", "overlap", "--set", "streams=4"])


def doctor(json: Json = False) -> None:
    """What is installed, and what is missing."""
    from hipstream_trace.cli import console, installation
    from hipstream_trace.cli.terminal import layout

    document = installation.survey()
    if json:
        console.print_json(document)
        return
    for group in dict.fromkeys(each["for"] for each in document["checks"]):
        layout.heading(group)
        checks = [each for each in document["checks"] if each["for"] == group]
        layout.pairs(
            [(f"  {'ok     ' if each['ok'] else 'missing'} {each['name']:<14}", each["detail"]) for each in checks],
            style="",
        )
    layout.remarks([document["verdict"]], spaced=True)
