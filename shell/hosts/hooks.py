"""`ooo hook`: what Claude Code runs at a session's start, on a prompt and after an edit."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...kernel.home import Home
from ...kernel.text import one_line
from ..output import print_json, print_note

if TYPE_CHECKING:
    from ...kernel.tree.run import Run

RECENT_RUNS = 10


def _on_prompt(prompt: str, folder: Path) -> str:
    if not prompt.lstrip().lower().startswith(("ooo", "/ouroboros:")):
        return ""
    from ...kernel.redaction import Verbatim
    from ..router.library import all_skills
    from ..router.routing import InvalidSkill, Resolved, route

    outcome = route(prompt, all_skills(Home.locate(), folder), str(folder))
    if isinstance(outcome, InvalidSkill):
        return f"Tell the user: {outcome.reason}"
    if outcome.skill is None:
        return ""
    opening = f"This message is the Ouroboros command `{outcome.skill.folder}`."
    if isinstance(outcome, Resolved):
        arguments = {name: value for name, value in outcome.arguments.items() if value != ""}
        opening += f" Its tool is {outcome.tool}, with {json.dumps(arguments, ensure_ascii=False)}."
    # Not redacted: the host has the user's message anyway, and calls the tool with these values.
    return Verbatim(f"{opening}\n\n{outcome.skill.body}")


def _on_session_start(prompt: str, folder: Path) -> str:
    lines = [
        f"- {run.id} is {run.status}. Its goal: {json.dumps(one_line(run.seed.goal, 100))}"
        for run in _runs_in(folder, ("running", "paused"))
    ]
    closing = "Mention that to the user. `ooo status ID` shows one; `ooo run --resume ID` goes on."
    return (
        "\n".join(["Unfinished Ouroboros runs in this project:", *lines, closing]) if lines else ""
    )


def _on_edit(prompt: str, folder: Path) -> str:
    return "\n".join(
        f"Ouroboros is working on this project ({run.id}). Edits here may clash with its "
        "result, or stray from its Seed. `ooo drift` measures that."
        for run in _runs_in(folder, ("running",))[:1]
    )


def _runs_in(folder: Path, statuses: tuple[str, ...]) -> list["Run"]:
    from ...kernel.config import load_configuration

    home = Home.locate()
    settings = load_configuration(home).settings
    if not (settings.store or home.events.exists()):
        return []
    import asyncio

    from ...kernel.store import open_chosen_store
    from ...kernel.tree.report import observe_run
    from ...kernel.workspace.placements import own_run_ids

    async def recent() -> list["Run"]:
        async with open_chosen_store(home, settings.with_flags(store_patience=0)) as store:
            ids = (await own_run_ids(store))[:RECENT_RUNS]
            return [await observe_run(store, id) for id in ids]

    here = (run for run in asyncio.run(recent()) if folder.is_relative_to(run.project.folder))
    return [run for run in here if run.status in statuses]


_EVENTS: dict[str, tuple[str, Callable[[str, Path], str]]] = {
    "session-start": ("SessionStart", _on_session_start),
    "prompt": ("UserPromptSubmit", _on_prompt),
    "edit": ("PostToolUse", _on_edit),
}


@click.command(hidden=True)
@click.argument("event", type=click.Choice(list(_EVENTS)))
def hook(event: str) -> None:
    """Read a hook's JSON on standard input, and print what the agent should know."""
    name, handler = _EVENTS[event]
    try:
        given = json.load(sys.stdin.buffer)
        # An agent that we started inherits the user's hooks, but should follow only its brief.
        is_ours = os.environ.get("OUROBOROS_AGENT")
        folder = Path(given.get("cwd") or ".").resolve()
        context = "" if is_ours else handler(given.get("prompt", ""), folder)
    except Exception as error:
        # Exit 2 would make the host drop the user's prompt.
        print_note(f"ooo hook {event}: {one_line(str(error), 300)}")
        return
    if context:
        output = {"hookEventName": name, "additionalContext": context}
        print_json({"hookSpecificOutput": output})
