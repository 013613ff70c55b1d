"""The `doctor` command."""

from hipstream_trace.cli.options import Json


def doctor(json: Json = False) -> None:
    """What is installed, and what is missing."""
    from hipstream_trace.cli import console, installation, outputs
    from hipstream_trace.cli.terminal import layout

    found = installation.survey()
    if json:
        outputs.print_json(found)
        return
    for purpose in dict.fromkeys(component.purpose for component in found.checks):
        layout.heading(purpose)
        rows = [
            (f"  {'ok     ' if component.ok else 'missing'} {component.name:<14}", component.detail)
            for component in found.checks
            if component.purpose == purpose
        ]
        layout.pairs(rows, style="")
    console.out.print()
    layout.paragraph(found.verdict, hanging=2)
