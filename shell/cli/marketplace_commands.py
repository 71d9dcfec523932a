"""`ooo marketplace`, and `ooo plugin search` and `publish`. TUF is imported late."""

from collections.abc import Callable
from pathlib import Path

import click

from ...kernel.errors import EXIT_NOT_PASSED
from ...kernel.home import Home
from ..output import json_option, print_error, print_note, report
from . import submission_commands
from .author_commands import given_signer, signer_options
from .operating import FOLDER, keys_option, operate

DEFAULT_DAYS = 30
SHOWN_BY_DEFAULT = 50

_DAYS = click.IntRange(1, 365)
_folder_option = click.option(
    "--marketplace", "folder", type=FOLDER, metavar="DIR", required=True, help="Its folder."
)


def _folder_either_way(command: Callable[..., None]) -> Callable[..., None]:
    """`init` takes the folder as an argument and `publish` as an option, so both are accepted."""
    option = click.option("--marketplace", "named", type=FOLDER, help="The same as FOLDER.")
    return click.argument("folder", type=FOLDER, required=False)(option(command))


@click.group()
def marketplace() -> None:
    """Add marketplaces of plugins, or run your own."""


for _command in submission_commands.COMMANDS:
    marketplace.add_command(_command)


@marketplace.command()
@click.argument("name")
@click.argument("address")
@click.option("--fingerprint", metavar="HASH", help="The root fingerprint that it must have.")
@click.option("--ref", metavar="BRANCH", help="Of a git repository, in place of its default.")
@click.option(
    "--token-env", default="", metavar="VARIABLE", help="If it is private: where your token is."
)
@click.option("-y", "--yes", is_flag=True, help="Accept whatever fingerprint it has.")
@json_option
def add(
    name: str,
    address: str,
    fingerprint: str | None,
    ref: str | None,
    token_env: str,
    yes: bool,
    as_json: bool,
) -> None:
    """Trust a marketplace. ADDRESS is a folder, an HTTPS URL or a git URL."""
    from ...plugins.manage.marketplaces import add_marketplace
    from ..session import with_caller
    from . import marketplace_views as views
    from .download_bar import download_bar

    added = with_caller(
        lambda caller: add_marketplace(
            name,
            address,
            caller,
            ref=ref,
            fingerprint=fingerprint,
            bar=download_bar,
            token_variable=token_env,
        ),
        yes=yes,
    )
    report(
        views.marketplace_row(Home.locate(), name),
        f"✓ Added {name}, with the root fingerprint {added.fingerprint}\nTry: ooo plugin search",
        as_json,
    )


@marketplace.command("list")
@json_option
def list_marketplaces(as_json: bool) -> None:
    """List the marketplaces that you added."""
    from ...plugins.marketplace.added import added_names
    from . import marketplace_views as views

    home = Home.locate()
    rows = [views.marketplace_row(home, name) for name in added_names(home)]
    report(rows, views.marketplace_table(rows), as_json)


@marketplace.command()
@click.argument("name")
@click.option("--forget-revocations", is_flag=True, help="Let what it revoked run again.")
@json_option
def remove(name: str, forget_revocations: bool, as_json: bool) -> None:
    """Stop using a marketplace. Plugins from it stay installed."""
    from ...plugins.manage.marketplaces import remove_marketplace
    from ..session import with_caller

    kept = with_caller(
        lambda caller: remove_marketplace(name, caller, forget_revocations=forget_revocations)
    )
    text = f"✓ Removed {name}. Plugins from it stay installed."
    if kept:
        text += "\nWhat it revoked stays revoked, unless you repeat this with --forget-revocations."
    report({"name": name, "removed": True, "revocations_kept": kept}, text, as_json)


@marketplace.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def refresh(names: tuple[str, ...], as_json: bool) -> None:
    """Fetch new versions and revocations. Without a NAME, from every marketplace."""
    from ...plugins.manage import marketplaces
    from ...plugins.marketplace.added import added_names, require_added
    from ..session import with_caller
    from . import marketplace_views as views
    from .download_bar import download_bar

    home = Home.locate()
    for name in names:
        require_added(home, name)
    chosen = list(dict.fromkeys(names)) or added_names(home)
    failures = with_caller(lambda caller: marketplaces.refresh(chosen, caller, download_bar))
    rows = [views.marketplace_row(home, name, failures.get(name)) for name in chosen]
    report(rows, views.describe_refresh(rows), as_json)
    for error in failures.values():
        print_error(error)
    if failures:
        click.get_current_context().exit(EXIT_NOT_PASSED)


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--marketplace", "only", metavar="NAME", help="Only in this one.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=1),
    default=SHOWN_BY_DEFAULT,
    show_default=True,
    metavar="N",
    help="Only the first N.",
)
@json_option
def search(words: tuple[str, ...], only: str | None, limit: int, as_json: bool) -> None:
    """Find plugins by name, description, commands or publisher.

    It reads the built-in plugins and what `ooo marketplace refresh` last fetched, with no network.
    """
    from ...plugins.marketplace import listing
    from ...plugins.marketplace.offers import PluginSpec
    from . import marketplace_views as views

    home, query = Home.locate(), " ".join(words)
    names = PluginSpec(only, "", None).marketplaces(home)
    lines, warnings = views.readable_lines(home, names)
    found = listing.search(lines, query)
    rows = views.search_rows(home, found[:limit])
    for warning in warnings:
        print_note(f"Warning: {warning}")
    report(rows, views.search_table(rows) if rows else views.no_match(query, names, lines), as_json)
    if len(found) > limit:
        print_note(f"These are the first {limit:,} of {len(found):,}; --limit shows more.")


@marketplace.command()
@click.argument("folder", type=FOLDER)
@click.option("--name", help="What its catalog calls it.  [default: the folder's name]")
@click.option(
    "--days", type=_DAYS, default=DEFAULT_DAYS, show_default=True, help="How long an index lasts."
)
@keys_option
@json_option
def init(folder: Path, name: str | None, days: int, keys: Path | None, as_json: bool) -> None:
    """Make FOLDER a marketplace. Any web server or git host can serve it."""
    from . import marketplace_views as views

    operator, site = operate(folder, keys, lambda operator: operator.init(name, days))
    facts = views.site_facts(site, operator.keyring)
    report(facts, views.describe_new_site(facts), as_json)


@click.command()
@click.argument("package", type=click.Path(exists=True, path_type=Path))
@_folder_option
@click.option("--publisher", metavar="NAME", help="What to call its signer in the catalog.")
@click.option("--new-publisher", is_flag=True, help="Hand the plugin's name to another signer.")
@keys_option
@json_option
def publish(
    package: Path,
    folder: Path,
    publisher: str | None,
    new_publisher: bool,
    keys: Path | None,
    as_json: bool,
) -> None:
    """Add a signed PACKAGE to a marketplace that you run."""
    from . import marketplace_views as views

    _, done = operate(
        folder, keys, lambda it: it.publish(package, publisher, new_publisher=new_publisher)
    )
    what = f"{done.name} {done.version}"
    text = f"✓ Published {what}, signed by {done.release.signer}"
    text = text if done.is_new else f"✓ {what} is published already, with the same files."
    report(views.release_facts(done), text, as_json)


@marketplace.command()
@click.argument("what", required=False)
@click.option("--all", "whole", is_flag=True, help="Let a bare NAME mean the whole plugin.")
@signer_options
@click.option("--reason", required=True, help="What users are told.")
@_folder_option
@keys_option
@json_option
def revoke(
    what: str | None,
    whole: bool,
    key: Path | None,
    identity: str | None,
    issuer: str | None,
    reason: str,
    folder: Path,
    keys: Path | None,
    as_json: bool,
) -> None:
    """Stop a version, a plugin or all that a key has signed from installing or running, for good.

    WHAT is NAME@VERSION, a NAME with --all, or a signer's fingerprint or identity.
    """
    from . import marketplace_views as views

    signer = given_signer(key, identity, issuer)
    if not (meant := what or signer) or (what and signer):
        raise click.UsageError("Name one thing to revoke: WHAT, --key, or --identity.")
    _, done = operate(folder, keys, lambda it: it.revoke(meant, reason, whole=whole))
    report(views.revocation_facts(done, what or ""), views.describe_revoked(done), as_json)


@marketplace.command()
@_folder_either_way
@click.option("--days", type=_DAYS, help="How long an index lasts, from now on.")
@keys_option
@json_option
def renew(
    folder: Path | None, named: Path | None, days: int | None, keys: Path | None, as_json: bool
) -> None:
    """Sign the index again, before it expires."""
    from . import marketplace_views as views

    operator, site = operate(_one_of(folder, named), keys, lambda it: it.renew(days))
    text = f"✓ Renewed {site.index.name} until {views.format_time(site.expires_at)}."
    report(views.site_facts(site, operator.keyring), text, as_json)


@marketplace.command()
@_folder_either_way
@click.option("--root", is_flag=True, help="Replace the root key too, and so the fingerprint.")
@keys_option
@json_option
def rotate(
    folder: Path | None, named: Path | None, root: bool, keys: Path | None, as_json: bool
) -> None:
    """Replace the key that signs the index. Users follow at their next refresh."""
    from . import marketplace_views as views

    operator, site = operate(_one_of(folder, named), keys, lambda it: it.rotate(root_too=root))
    facts = views.site_facts(site, operator.keyring)
    replaced = "root and index keys" if root else "index key"
    text = f"✓ Replaced the {replaced} of {site.index.name}.\n{views.key_lines(facts)}"
    report(facts, text, as_json)


def _one_of(folder: Path | None, named: Path | None) -> Path:
    if (chosen := folder or named) and not (folder and named):
        return chosen
    raise click.UsageError("Name the marketplace's folder, once.")
