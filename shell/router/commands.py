"""`ooo dispatch`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...kernel.errors import EXIT_BAD_INPUT, EXIT_OK, BadInput
from ...kernel.home import Home
from ...kernel.text import did_you_mean
from ..output import json_option, print_json, print_result

if TYPE_CHECKING:
    from ...firewall.call import Caller
    from ...kernel.context import Result
    from .routing import Resolved, Routing


@click.command()
@click.argument("line")
@click.option("-n", "--dry-run", is_flag=True, help="Show the tool and its arguments; run nothing.")
@json_option
def dispatch(line: str, dry_run: bool, as_json: bool) -> None:
    """Run a line from a chat, such as "ooo run seed.yaml".

    LINE: the whole line as one argument, or - to read it from standard input.
    """
    from .library import all_skills
    from .routing import NotHandled, Resolved, by_identifier, route

    prompt = sys.stdin.buffer.read().decode(errors="replace") if line == "-" else line
    skills = all_skills(Home.locate(), Path())
    outcome = route(prompt, skills, str(Path.cwd()))
    data, exit_code = _report(outcome), EXIT_OK
    if isinstance(outcome, Resolved):
        text = f"{outcome.tool} {json.dumps(outcome.arguments, indent=2, ensure_ascii=False)}"
        if not dry_run:
            from ..session import with_caller

            result = with_caller(lambda caller: _run(outcome, caller, as_json))
            data, text, exit_code = result.data, result.text, result.exit_code
    elif isinstance(outcome, NotHandled):
        text = outcome.skill.body if outcome.skill else outcome.reason
        if not (dry_run or outcome.skill):
            nearest = did_you_mean((outcome.command or "")[:80], by_identifier(skills))
            raise BadInput(text, f'{nearest} `ooo dispatch "ooo help"` lists the skills.'.strip())
    elif dry_run:
        text, exit_code = outcome.reason, EXIT_BAD_INPUT
    else:
        raise BadInput(outcome.reason)
    if as_json:
        print_json(data)
    else:
        print_result(text)
    click.get_current_context().exit(exit_code)


def _report(outcome: "Routing") -> dict[str, Any]:
    from .routing import NotHandled, Resolved

    skill = outcome.skill
    report = {
        "outcome": "not_handled" if isinstance(outcome, NotHandled) else "invalid_skill",
        "skill": skill and skill.folder,
        "mcp_tool": None,
        "mcp_args": None,
        "instructions": skill.body if skill and not skill.problem else None,
    }
    if isinstance(outcome, Resolved):
        return report | {
            "outcome": "resolved",
            "mcp_tool": outcome.tool,
            "mcp_args": outcome.arguments,
        }
    return report | {"reason": outcome.reason}


async def _run(resolved: "Resolved", caller: "Caller", captured: bool) -> "Result":
    """A terminal does not time out, so only a tool that always starts a job gets one here."""
    from dataclasses import replace

    from ...firewall.invoke import invoke
    from ..mcp.calls import prepare
    from ..mcp.catalog import first_party_tools, offered_tools
    from ..mcp.execution import execute

    tool = (first_party_tools() | offered_tools(caller.home, caller.cwd))[resolved.tool]
    prepared = prepare(tool, resolved.arguments, caller)
    if tool.starts_job:
        return await execute(tool, prepared)
    streams = None if captured else caller.streams
    return await invoke(prepared.call, replace(prepared.caller, streams=streams))
