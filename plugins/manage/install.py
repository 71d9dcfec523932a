"""Installs a plugin: admit it, ask the user, fetch dependencies, audit, switch."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home
from ...kernel.text import listed, one_line
from .. import grants, stored
from ..audit_trail import Blocked, audited
from ..environments import environment_folder, is_intact
from ..grants import Grant, Tools
from ..installed import (
    Plugin,
    load_plugin,
)
from ..lock import read_lock
from ..marketplace.added import added_names
from ..marketplace.builtin import builtin_folders
from ..marketplace.near_names import near_name_warning
from ..marketplace.offers import PluginSpec, versions
from ..packaging import dependencies
from ..packaging.entrypoints import entrypoint_faults
from ..packaging.fetching import ProgressBar
from ..pins import project_key
from ..reserved_names import RESERVED_NAMES
from ..signer import BUILTIN, Signer
from ..trust import Subject
from . import consent, placement, staging, version_changes
from .admission import Allowances, has_unknown_signer
from .context import ManageContext
from .grant_changes import (
    BY_THE_USER,
    GrantChange,
    changed_grant,
    check_hosts,
    entry_trail,
    record_grants,
    tools_of,
)
from .install_checks import admit, namesakes
from .placement import Staged
from .publishers import read_publishers
from .sources import Source, is_url, parse_source
from .staging import OpenedSource
from .succession import vouching_signers


@dataclass(frozen=True)
class Installer:
    caller: ManageContext
    allowed: Allowances
    bar: ProgressBar
    project: Path | None = None
    """The one folder to install for. None installs as the user's own."""

    async def find(self, text: str, *, ref: str = "", editable: bool = False) -> Source:
        """A bare name means a marketplace's plugin, so that no folder nearby can pass for it.

        A folder of that name will do once it is certain that no marketplace offers it.
        """
        wanted = None if ref or editable or is_url(text) else PluginSpec.parse(text)
        if wanted is None or (
            (self.caller.cwd / text).exists() and await self._is_free(wanted, text)
        ):
            return parse_source(text, self.caller.cwd, ref=ref, editable=editable)
        return await self.offered(text, pinned=bool(wanted.version))

    async def offered(self, text: str, *, pinned: bool) -> Source:
        from .marketplaces import find_offer

        offer = await find_offer(text, self.caller, self.bar)
        return Source.offered(self.caller.home, offer, pinned=pinned)

    def open(self, source: Source) -> AbstractAsyncContextManager[OpenedSource]:
        trust = self.caller.settings.sigstore_trust
        source = replace(source, project=project_key(self.project) if self.project else "")
        return staging.open_source(source, self.caller.home, trust, self.bar)

    async def install_from(self, source: Source, names: Sequence[str]) -> list[Plugin]:
        # A user who names a version wants it, even if it is older.
        allowed = self.allowed._replace(downgrade=self.allowed.downgrade or source.pinned)
        async with self.open(source) as opened:
            for reason in opened.skipped:
                self.caller.user.tell(f"Skipped: {reason}")
            chosen = [opened.stage(name) for name in await self.choose(opened, names)]
            return [await install_staged(each, allowed, self.caller) for each in chosen]

    async def choose(self, opened: OpenedSource, names: Sequence[str]) -> Sequence[str]:
        offered, user = list(opened.folders), self.caller.user
        if names or len(offered) == 1:
            return list(dict.fromkeys(names or offered))
        if user.present and (chosen := await user.choose("Which plugin?", offered)):
            return [chosen]
        raise BadInput(f"{opened.source} has {listed(offered, 30)}.", "Choose with --plugin NAME.")

    async def _is_free(self, wanted: PluginSpec, text: str) -> bool:
        home = self.caller.home
        added = [each for each in added_names(home) if wanted.marketplace in (None, each)]
        builtin = [BUILTIN] * (wanted.marketplace in (None, BUILTIN))
        failures = {}
        if added:
            from .marketplaces import refresh  # It loads TUF.

            failures = await refresh(added, self.caller, self.bar)
        if any(versions(home, each, wanted.name) for each in (*added, *builtin)):
            return False
        if failures:
            raise Refused(
                f"`{min(failures)}` cannot be asked whether it offers `{wanted.name}`. "
                + failures[min(failures)].message,
                f"If you mean the one in this folder, write ./{text}",
            )
        return True


async def install_staged(
    staged: Staged, allowed: Allowances, caller: ManageContext, *, ask: bool = True
) -> Plugin:
    """Without `ask`, it gets no grant that it does not have already."""
    home, manifest, entry = caller.home, staged.manifest, staged.entry
    check_hosts(manifest, Path(entry.source_identity))
    trail = entry_trail(entry, "install", "discovered", caller)
    async with audited(trail, caller.user):
        vouching = await vouching_signers(entry, caller)
        earlier = admit(staged, allowed, vouching, caller)
        tools = tools_of(manifest, staged.folder, caller)
        if earlier:
            _show_changes(earlier, staged, caller)
        names = None
        if ask and _inherited_grant(staged, earlier, vouching, tools, home) is None:
            names = await _consent(staged, earlier, tools, caller)
        environment = await _environment(staged, caller)
        with stored.locked_for_writing(home):
            # Checked again, since much may have changed while the user was being asked.
            earlier = admit(staged, allowed, vouching, caller)
            grant = _inherited_grant(staged, earlier, vouching, tools, home)
            if names is not None:
                grant = changed_grant(
                    grant or Grant(tools=tools), manifest, GrantChange(names), caller
                )
            await replace(trail, trust_state="installed").record("installed", project=entry.project)
            is_replaced = earlier and earlier.entry.project == entry.project
            before = earlier.stored_grant if earlier and is_replaced else None
            await record_grants(trail, manifest, before, grant, BY_THE_USER)
            placement.switch_to(home, staged, grant, environment)
            return load_plugin(home, entry)


def _inherited_grant(
    staged: Staged, earlier: Plugin | None, vouching: Collection[Signer], tools: Tools, home: Home
) -> Grant | None:
    entry = staged.entry
    # One version has one grant, so its copy for another folder comes before an earlier version.
    copies = [each for each in namesakes(home, entry) if Subject.of(each) == Subject.of(entry)]
    for other in filter(None, [*(load_plugin(home, each) for each in copies[:1]), earlier]):
        grant, signer = other.stored_grant, other.entry.signer
        is_copy = Subject.of(other.entry) == Subject.of(entry)
        if grant and is_copy and other.entry.project != entry.project:
            return grant
        if grant and signer and signer in (entry.signer, *vouching) and other.manifest:
            return version_changes.carried_over(grant, other.manifest, staged.manifest, tools)
        if grant and is_copy:
            return grant
    return None


def _show_changes(earlier: Plugin, staged: Staged, caller: ManageContext) -> None:
    old, new = earlier.manifest, staged.manifest
    if old is None or earlier.entry.artifact_digest == staged.entry.artifact_digest:
        return
    texts = (
        version_changes.skill_texts(old, earlier.folder),
        version_changes.skill_texts(new, staged.folder),
    )
    sections = {
        "Permissions": version_changes.permission_changes(old, new),
        "Skill text": version_changes.text_changes(*texts),
    }
    lines = [f"{new.name} {old.version} -> {new.version}"]
    for title, changed in sections.items():
        lines.append(f"{title}: {'changed' if changed else 'the same'}")
        lines += [f"  | {one_line(line)}" for line in changed]
    consent.show(lines, caller.user)


async def _consent(
    staged: Staged, earlier: Plugin | None, tools: Tools, caller: ManageContext
) -> list[str] | None:
    """What to grant. None when there was nobody to ask."""
    manifest, entry, user = staged.manifest, staged.entry, caller.user
    consent.show_request(manifest, entry, tools, caller)
    for line in _warnings(staged, earlier, caller):
        user.tell(line)
    is_stranger = has_unknown_signer(entry, earlier and earlier.entry, read_publishers(caller.home))
    if is_stranger:
        user.tell("You do not know this publisher. Later versions must come from the same one.")
    if caller.assume_yes:
        return grants.granted_by_yes(manifest)
    if not user.present and is_stranger:
        raise Blocked(
            "not_confirmed",
            "The publisher is unknown, and there is no terminal to ask on. Nothing was installed.",
            "Make the publisher known with `ooo plugin publisher add`, or add --yes.",
        )
    if not user.present:
        return None
    if is_stranger and not await user.confirm("Accept this publisher?"):
        raise Blocked("declined", "Declined; nothing was installed.")
    if not await user.confirm(f"Install {manifest.name}{consent.grant_clause(manifest)}?"):
        raise Blocked("declined", "Declined; nothing was installed.")
    return grants.granted_by_yes(manifest) + await consent.ask_one_by_one(
        manifest, staged.folder, Grant(), user
    )


def _warnings(staged: Staged, earlier: Plugin | None, caller: ManageContext) -> Iterator[str]:
    entry = staged.entry
    yield from staged.left_out
    for fault in entrypoint_faults(staged.manifest, staged.folder):
        yield f"Warning: {fault}."
    for word in sorted({entry.name, entry.namespace} & builtin_folders().keys()):
        if entry.source_kind != BUILTIN:
            yield f"Warning: this is not the `{word}` that ships with Ouroboros."
    if earlier:
        yield (
            f"It takes the place of version {earlier.entry.version} from "
            f"{one_line(earlier.entry.source_identity)}, "
            "and takes over that one's data, but not its grants."
        )
        return
    installed = [
        word for each in read_lock(caller.home).values() for word in (each.name, each.namespace)
    ]
    for word in dict.fromkeys((entry.name, entry.namespace)):
        if warning := near_name_warning(word, [*installed, *RESERVED_NAMES]):
            yield warning


async def _environment(staged: Staged, caller: ManageContext) -> Path | None:
    """Builds its virtual environment. None if it needs none, or has an intact one."""
    manifest = staged.manifest
    if not manifest.dependencies or is_intact(
        environment_folder(caller.home, staged.entry.artifact_digest)
    ):
        return None
    caller.user.tell(f"Installing the dependencies of {manifest.name}.")
    requirements = dependencies.locked(manifest, staged.folder)
    if requirements is None:
        requirements = await dependencies.resolve(manifest, staged.folder)
    environment = staged.folder.with_name("environment")
    await dependencies.build_environment(manifest.name, requirements, environment)
    return environment
