"""`ooo store`."""

from typing import TYPE_CHECKING

import click

from ...kernel.errors import EXIT_NOT_PASSED, BadInput
from ...kernel.home import Home
from ...kernel.text import counted, listed, one_line
from ..output import json_option, print_note, report

if TYPE_CHECKING:
    from ...kernel.store.postgres.copying import Copied


@click.group()
def store() -> None:
    """Move history to a store that machines share."""


@store.command()
@click.argument("url", required=False)
@json_option
def migrate(url: str | None, as_json: bool) -> None:
    """Copy this home's history to PostgreSQL, and verify the copy.

    The source is not changed. It can be repeated, and adds only what is missing. Without URL, the
    setting `store` is used. Other users can see a command's arguments, so give a password there
    or in PGPASSWORD.
    """
    import asyncio

    from ...kernel.config import guarded_store_url, load_configuration, shown_value
    from ...kernel.settings import SETTINGS
    from ...kernel.workspace.migrating import migrate_home

    home = Home.locate()
    settings = load_configuration(home).settings
    if not (target := guarded_store_url(url) if url and url.strip() else settings.store):
        raise BadInput("There is no store to copy to.", "Give its URL: postgresql://USER@HOST/DB")
    copied = asyncio.run(migrate_home(home, settings.with_flags(store=target), print_note))
    name = shown_value(SETTINGS["store"], target)
    problems = _problems(copied)
    lines = [
        f"{'✗' if problems else '✓'} {name} has {counted(copied.events, 'event')} of this home, "
        f"each read back and compared. {copied.added:,} were added now.",
        *problems,
        *_notes(copied),
        f"{home.events} is as it was.",
    ]
    if not settings.store or shown_value(SETTINGS["store"], settings.store) != name:
        lines.append("To use the copy from now on: ooo config set store URL")
    data = {
        "store": name,
        "events": copied.events,
        "added": copied.added,
        "set_aside": sorted(map("/".join, copied.set_aside)),
        "damaged": sorted(map("/".join, copied.damaged)),
    }
    report(data, "\n".join(lines), as_json)
    click.get_current_context().exit(EXIT_NOT_PASSED if problems else 0)


def _problems(copied: "Copied") -> list[str]:
    lines: list[str] = []
    if runs := sorted(one_line(id) for kind, id in copied.set_aside if kind == "run"):
        lines.append(
            f"The store has other events for {listed(runs)}, and commands show those. "
            "To see yours, leave `store` unset."
        )
    if damaged := sorted(one_line("/".join(stream)) for stream in copied.damaged):
        lines.append(f"Not copied, since events are missing from them: {listed(damaged)}.")
    return lines


def _notes(copied: "Copied") -> list[str]:
    names = sorted(one_line("/".join(stream)) for stream in copied.set_aside)
    lines = [f"These went on in both stores, and yours are kept apart: {listed(names)}."]
    if "plugin/audit" in names:
        lines.append(f"That audit log is shown by: ooo audit --machine {copied.aside}")
    return lines if names else []
