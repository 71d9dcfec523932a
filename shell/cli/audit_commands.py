"""`ooo audit`."""

import re
import shlex
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ...kernel.errors import EXIT_NOT_PASSED, BadInput, Refused
from ...kernel.text import counted, listed, one_line
from ..output import json_option, print_json, print_json_list, print_note, print_result, table_line

if TYPE_CHECKING:
    from ...firewall.call import Caller
    from ...kernel.store import EventStore

SHOWN_BY_DEFAULT = 50
_HEADINGS = ("TIME (UTC)", "PLUGIN", "EVENT", "OUTCOME", "DETAIL")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_OUTCOMES = {
    "success": ("success",),
    "failed": ("failed",),
    "blocked": ("blocked", "trust_subject_changed"),
}

_machine_option = click.option(
    "--machine", metavar="NAME", help="The log of another machine of a shared store."
)


@click.group(invoke_without_command=True)
@click.option("--plugin", "name", metavar="NAME", help="Only this plugin or program.")
@click.option("--since", metavar="TIME", help="From this time on: 2h, 7d, 2026-03-01T09:00.")
@click.option("--until", metavar="TIME", help="Up to this time. Without a zone, a time is UTC.")
@click.option("--outcome", type=click.Choice(list(_OUTCOMES)), help="Only events that ended so.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Only the last N.  [default: {SHOWN_BY_DEFAULT}; with --json, all]",
)
@_machine_option
@json_option
def audit(
    name: str | None,
    since: str | None,
    until: str | None,
    outcome: str | None,
    limit: int | None,
    machine: str | None,
    as_json: bool,
) -> None:
    """Show every call, refusal, install and grant."""
    if click.get_current_context().invoked_subcommand:
        if machine:
            raise BadInput("--machine goes after the command: ooo audit verify --machine NAME")
        return
    from ..session import with_caller

    first = _parse_time(since, "--since") if since else ""
    last = _parse_time(until, "--until") if until else "~"
    wanted = _Filter(name, first, last, outcome)

    async def show(caller: "Caller") -> None:
        await _show(await _of_machine(caller.store, machine), wanted, limit, as_json)

    try:
        with_caller(show)
    except (KeyError, TypeError):
        raise Refused("The audit log is damaged.", "`ooo audit verify` says where.") from None


async def _of_machine(store: "EventStore", machine: str | None) -> "EventStore":
    """Each machine has a chain of its own, so that none waits for another."""
    if machine is None:
        return store
    if machine not in (known := await store.machines()):
        hint = f"It has {listed(map(one_line, known), 50)}." if known else "It is not shared."
        raise BadInput(f"The store has no machine `{one_line(machine, 80)}`.", hint)
    return store.seen_from(machine)


class _Filter(NamedTuple):
    name: str | None
    first: str
    last: str
    outcome: str | None

    def matches(self, event: Mapping[str, Any]) -> bool:
        return (
            self.name in (None, event["plugin"]["name"], event["command"]["namespace"])
            and self.first <= event["occurred_at"] <= self.last
            and (self.outcome is None or event["result"]["status"] in _OUTCOMES[self.outcome])
        )


async def _show(store: "EventStore", wanted: _Filter, limit: int | None, as_json: bool) -> None:
    """The log is read again for each step, so that none of it has to be kept."""
    from ...firewall.audit import read_events

    most = limit or (None if as_json else SHOWN_BY_DEFAULT)
    left_out = await _newest_left_out(store, wanted, most) if most else 0

    async def events() -> AsyncGenerator[Mapping[str, Any]]:
        count = 0
        async for _, event in read_events(store, after=left_out):
            if count != most and wanted.matches(event):
                count += 1
                yield event

    if as_json:
        await print_json_list(events())
    else:
        await _print_table(events)
    if left_out and not limit:
        print_note(f"These are the last {most}; --limit shows more.")


async def _newest_left_out(store: "EventStore", wanted: _Filter, most: int) -> int:
    """The number of the wanted event before the last `most`, or 0."""
    from ...firewall.audit import read_events

    count = 0
    async for sequence, event in read_events(store, newest_first=True):
        count += wanted.matches(event)
        if count > most:
            return sequence
    return 0


async def _print_table(events: Callable[[], AsyncIterable[Mapping[str, Any]]]) -> None:
    widths: list[int] = []
    async for event in events():
        cells = zip(widths or map(len, _HEADINGS), _row(event), strict=True)
        widths = [max(width, len(cell)) for width, cell in cells]
    if not widths:
        print_result("No events.")
        return
    print_result(table_line(_HEADINGS, widths))
    async for event in events():
        print_result(table_line(_row(event), widths))


@audit.command()
@click.option("--head", metavar="HASH", help="A head printed earlier, which must still be there.")
@_machine_option
@json_option
def verify(head: str | None, machine: str | None, as_json: bool) -> None:
    """Check that no event was edited or removed, and print the head hash.

    Keep the hash somewhere else: only --head can tell that the log was cut short or rewritten.
    """
    from ...firewall import audit as log
    from ..session import with_caller

    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        raise BadInput("--head takes the 64 hexadecimal digits that `ooo audit verify` printed.")

    async def check(caller: "Caller") -> log.Verification:
        return await log.verify((await _of_machine(caller.store, machine)).scan(log.STREAM), head)

    verification = with_caller(check)
    if as_json:
        print_json({"intact": verification.problem is None, **verification._asdict()})
    elif verification.problem:
        print_result(f"✗ The audit log is not intact. {verification.problem}")
    else:
        print_result(f"✓ The audit log is intact: {counted(verification.events, 'event')}.")
        print_result(f"Head: {verification.head}" if verification.head else "")
    if verification.problem:
        click.get_current_context().exit(EXIT_NOT_PASSED)


def _parse_time(text: str, flag: str) -> str:
    """In the form of `occurred_at`, which sorts as text."""
    try:
        if ago := re.fullmatch(r"(\d+) ?([smhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            whole_day = flag == "--until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text)
            moment = datetime.fromisoformat(f"{text}T23:59:59" if whole_day else text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        hint = "Write it like 30m, 2h, 7d, 2026-03-01 or 2026-03-01T09:00+01:00."
        raise BadInput(f"{flag}: `{one_line(text, 80)}` is not a time.", hint) from None
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def _row(event: Mapping[str, Any]) -> tuple[str, ...]:
    cells = (
        str(event["occurred_at"]).replace("T", " ").removesuffix("Z"),
        str(event["plugin"]["name"]),
        str(event["event_type"]).removeprefix("plugin."),
        str(event["result"]["status"]),
        one_line(_detail(event), 100),
    )
    return tuple(map(one_line, cells))


def _detail(event: Mapping[str, Any]) -> str:
    facts, command = event["provenance"], event["command"]
    if event["event_type"] == "plugin.invoked":
        line = shlex.join([command["name"], *command["argv"]])
        return line + (" (NO SANDBOX)" if facts.get("sandbox") == "off" else "")
    if event["event_type"] == "plugin.installed":
        return f"{event['plugin']['version']} from {facts['source']}"
    if "returncode" in facts:
        return f"exit {facts['returncode']} {facts.get('reason', '').replace('_', ' ')}"
    keys = ("scope", "granted", "revoked", "method", "subject", "hook_name")
    return event["result"].get("message") or " ".join(facts[key] for key in keys if key in facts)
