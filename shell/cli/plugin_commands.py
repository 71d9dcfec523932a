"""`ooo plugin`. What changes anything is imported late, to keep `--help` and `list` quick."""

from pathlib import Path

import click

from ...firewall.first_party import first_party_program
from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...kernel.text import listed, one_line
from ...plugins.installed import Plugin, entries_at, load_plugin, require_entry
from ...plugins.lock import lock_path
from ...plugins.manage.publishers import read_publishers
from ...plugins.manifest import Manifest, Reach
from ...plugins.notices import expiry_notices, pin_notices
from ...plugins.pins import read_synced
from ...plugins.stored import is_foreign
from ...plugins.trust import disabled_programs
from ..output import json_option, print_json, print_note, print_result, report, table
from . import author_commands, install_commands, pin_commands
from . import plugin_views as views
from .maintainer_commands import maintainer
from .marketplace_commands import publish, search
from .submission_commands import submit


@click.group()
def plugin() -> None:
    """Install plugins, and decide what they may do."""


for _command in (
    *(search, publish, submit, maintainer),
    *install_commands.COMMANDS,
    *pin_commands.COMMANDS,
    *author_commands.COMMANDS,
):
    plugin.add_command(_command)
plugin.add_command(author_commands.validate, "discover")
plugin.add_command(install_commands.install, "add")


@plugin.command("list")
@json_option
def list_plugins(as_json: bool) -> None:
    """List the plugins that are in force in this folder, and their grants."""
    home = Home.locate()
    plugins = [load_plugin(home, entry) for entry in entries_at(home, Path()).values()]
    if as_json:
        print_json([views.plugin_row(each) for each in plugins])
    elif plugins:
        print_result(views.plugin_table(plugins))
    else:
        print_result("No plugin is installed. To find one: ooo plugin search")
    if not plugins and is_foreign(lock_path(home)):
        print_note(f"{lock_path(home)} belongs to `ouroboros-ai`; `ooo plugin import` takes over.")
    entries = [each.entry for each in plugins]
    for notice in (*expiry_notices(home, entries), *pin_notices(home, Path())):
        print_note(f"Warning: {notice}")
    for refusal in {
        str(each.forbidden): each.forbidden for each in plugins if each.forbidden
    }.values():
        print_note(f"{refusal.message} {refusal.hint}")
    if elsewhere := [each for each in read_synced(home) if each not in entries]:
        places = (f"{each.name} {each.version} ({each.project})" for each in elsewhere)
        print_note(f"Installed for projects, and not in force here: {one_line(listed(places))}")
    if disabled := disabled_programs(home):
        print_note(f"First-party programs that are disabled: {', '.join(sorted(disabled))}")


@plugin.command()
@click.argument("name")
@json_option
def inspect(name: str, as_json: bool) -> None:
    """Show where a plugin came from, and what it may do."""
    home = Home.locate()
    if program := first_party_program(name):
        return _report_program(program, as_json)
    found = load_plugin(home, require_entry(home, name, Path()))
    if as_json:
        return print_json(views.plugin_details(found))
    return print_result(views.describe_plugin(found, home))


@plugin.command()
@click.argument("name")
@click.option("--scope", multiple=True, metavar="SCOPE", help="Grant a scope or capability.")
@click.option(
    "--allow-host", multiple=True, metavar="HOST", help="Let it reach HOST, in place of any."
)
@click.option("--allow-env", multiple=True, metavar="NAME", help="Let it see a variable.")
@click.option("--allow-read", multiple=True, metavar="PATH", help="Let it read a file or folder.")
@click.option("--allow-write", multiple=True, metavar="PATH", help="Let it change one.")
@click.option("--allow-program", multiple=True, metavar="NAME", help="Let it find and run a tool.")
@click.option("--deny-read", multiple=True, metavar="PATH", help="Keep it from a file or folder.")
@click.option("--deny-write", multiple=True, metavar="PATH", help="Keep it from changing one.")
@click.option("--quota", multiple=True, metavar="NAME=N", help="Set a limit on its kernel calls.")
@click.option(
    "--revoke",
    multiple=True,
    metavar="SCOPE",
    help="Take back a scope, or what an --allow or --deny flag added.",
)
@click.option(
    "--no-sandbox/--sandbox", default=None, help="Run it with ALL your rights, or confine it again."
)
@click.option("--granted-by", default="user:cli", metavar="WHO", help="For the audit log.")
@install_commands.yes_option
@json_option
def trust(
    name: str,
    no_sandbox: bool | None,
    granted_by: str,
    yes: bool,
    as_json: bool,
    **lists: tuple[str, ...],
) -> None:
    """Grant or revoke, and enable what was disabled.

    Each flag that takes a value can be repeated. With no flag, it asks.
    """
    from ...plugins.manage.access import switch_program, trust_plugin
    from ...plugins.manage.grant_changes import GrantChange
    from ..session import with_caller

    allow = Reach(
        lists["allow_host"], lists["allow_env"], lists["allow_read"], lists["allow_write"]
    )
    sandboxed = None if no_sandbox is None else not no_sandbox
    change = GrantChange(
        lists["scope"],
        allow,
        lists["revoke"],
        sandboxed,
        granted_by,
        programs=lists["allow_program"],
        deny=Reach(read=lists["deny_read"], write=lists["deny_write"]),
        quotas=lists["quota"],
    )
    if program := first_party_program(name):
        if change.adds or change.removes or change.deny:
            raise _first_party_error(name, "has no grants")
        with_caller(lambda caller: switch_program(program, caller, on=True))
        return _report_program(program, as_json)
    trusted = with_caller(lambda caller: trust_plugin(name, change, caller), yes=yes)
    return _report(trusted, f"✓ Saved the grants of {trusted.entry.name}.", as_json)


@plugin.command()
@click.argument("name")
@json_option
def disable(name: str, as_json: bool) -> None:
    """Stop a plugin or a first-party program from running.

    A plugin loses its grants, and stays disabled if it is installed again.
    """
    from ...plugins.manage.access import disable_plugin, switch_program
    from ..session import with_caller

    if program := first_party_program(name):
        with_caller(lambda caller: switch_program(program, caller, on=False))
        return _report_program(program, as_json)
    disabled = with_caller(lambda caller: disable_plugin(name, caller))
    return _report(disabled, f"✓ Revoked the grants of {disabled.entry.name}.", as_json)


@plugin.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Delete a plugin, its grants and its private data, for every project too."""
    from ...plugins.manage.removal import remove_plugin
    from ..session import with_caller

    if first_party_program(name):
        raise _first_party_error(name, "cannot be removed")
    entry = with_caller(lambda caller: remove_plugin(name, caller))
    if as_json:
        print_json({"name": entry.name, "version": entry.version, "removed": True})
    else:
        print_result(f"✓ Removed {entry.name} {entry.version}, its grants and its private data.")


@plugin.group()
def publisher() -> None:
    """Keep the list of publishers whom you know."""


@publisher.command("add")
@click.argument("name")
@author_commands.signer_options
@json_option
def add_publisher(
    name: str, key: Path | None, identity: str | None, issuer: str | None, as_json: bool
) -> None:
    """Know a publisher, by public key or by Sigstore identity."""
    from ...plugins.manage.access import change_publisher
    from ..session import with_caller

    if (signer := author_commands.given_signer(key, identity, issuer)) is None:
        raise BadInput("Give --key FILE, or --identity with --issuer.")
    with_caller(lambda caller: change_publisher(name, signer, caller))
    report({"name": name, **signer.to_json()}, f"✓ {name} is {signer}", as_json)


@publisher.command("list")
@json_option
def list_publishers(as_json: bool) -> None:
    """List them."""
    known = read_publishers(Home.locate()).items()
    text = table([(name, str(signer)) for name, signer in known]) or "You know no publisher."
    report([{"name": name, **signer.to_json()} for name, signer in known], text, as_json)


@publisher.command("remove")
@click.argument("name")
@json_option
def remove_publisher(name: str, as_json: bool) -> None:
    """Forget one. Their plugins stay installed."""
    from ...plugins.manage.access import change_publisher
    from ..session import with_caller

    with_caller(lambda caller: change_publisher(name, None, caller))
    report({"name": name, "removed": True}, f"✓ Removed {name}.", as_json)


def _report(changed: Plugin, headline: str, as_json: bool) -> None:
    report(views.plugin_details(changed), f"{headline}\n{views.describe_grant(changed)}", as_json)


def _report_program(program: Manifest, as_json: bool) -> None:
    name = program.name
    disabled = name in disabled_programs(Home.locate())
    if as_json:
        print_json(views.program_details(program, disabled=disabled))
    elif disabled:
        print_result(f"{name} is disabled. To enable it: ooo plugin trust {name}")
    else:
        print_result(f"{name} is enabled. It ships with Ouroboros, and runs with your rights.")


def _first_party_error(name: str, consequence: str) -> BadInput:
    return BadInput(
        f"`{name}` ships with Ouroboros, and {consequence}.",
        f"To turn it off: ooo plugin disable {name}",
    )
