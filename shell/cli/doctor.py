"""`ooo doctor`."""

import click

from ...kernel.home import Home
from ..output import json_option, report

_MARKS = {"ok": "✓", "absent": "·", "warning": "?", "problem": "✗"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check agents, git, sandbox, store and hosts. It spends nothing."""
    import asyncio
    from dataclasses import asdict

    from .diagnosis import examine

    findings = asyncio.run(examine(Home.locate()))
    lines: list[str] = []
    for each in findings:
        name = each.name if each.area == each.name else f"{each.area} {each.name}"
        lines.append(f"{_MARKS[each.status]} {name}: {each.detail}")
        lines += [f"  {line}" for line in each.fix.splitlines() if each.status != "absent"]
    is_well = all(each.status != "problem" for each in findings)
    report({"ok": is_well, "checks": list(map(asdict, findings))}, "\n".join(lines), as_json)
    click.get_current_context().exit(0 if is_well else 1)
