"""What a new version asks for that the old one did not, and what becomes of the old grant."""

import difflib
from collections.abc import Mapping
from pathlib import Path

from ..grants import Grant, GrantedScope, Tools, asks_for_any_host
from ..manifest import SKILL_FILE, Manifest, Permission


def requests(manifest: Manifest) -> set[str]:
    """All that it asks for, as short phrases."""
    found = {*manifest.capabilities, *(f"the program {each}" for each in manifest.programs)}
    for scope, each in manifest.permissions.items():
        kinds = zip(("host", "variable", "reading", "writing"), each.reach, strict=True)
        found |= {scope, *(f"{scope}: {kind} {item}" for kind, items in kinds for item in items)}
        found |= {f"{scope}: any host"} if asks_for_any_host(each) else set()
        found |= {f"{scope}: destructive"} if each.destructive else set()
    return found


def carried_over(grant: Grant, old: Manifest, new: Manifest, tools: Tools) -> Grant | None:
    """The grant, cut down to what `new` still asks for. None if that asks for more."""
    if requests(new) - requests(old) or not set(tools.readable) <= set(grant.tools.readable):
        return None
    scopes = {
        name: _cut_down(scope, old.permissions[name], new.permissions[name])
        for name, scope in grant.scopes.items()
        if name in new.permissions
    }
    capabilities = tuple(each for each in grant.capabilities if each in new.capabilities)
    return grant._replace(scopes=scopes, capabilities=capabilities, tools=tools)


def _cut_down(scope: GrantedScope, old: Permission, new: Permission) -> GrantedScope:
    """A path stays as it was resolved at consent."""
    as_granted = dict(
        zip(old.reach.read + old.reach.write, scope.reach.read + scope.reach.write, strict=True)
    )
    read, write = (
        tuple(as_granted[path] for path in paths) for paths in (new.reach.read, new.reach.write)
    )
    any_host = scope.any_host and asks_for_any_host(new)
    hosts = tuple(each for each in new.reach.hosts if each in scope.reach.hosts)
    reach = new.reach._replace(hosts=hosts, read=read, write=write)
    return scope._replace(reach=reach, any_host=any_host)


def skill_texts(manifest: Manifest, folder: Path) -> dict[str, str]:
    paths = (f"{each}/{SKILL_FILE}" for each in manifest.skills)
    return {path: (folder / path).read_text("utf-8-sig", errors="replace") for path in paths}


def permission_changes(old: Manifest, new: Manifest) -> list[str]:
    before, after = requests(old), requests(new)
    return [f"+ {each}" for each in sorted(after - before)] + [
        f"- {each}" for each in sorted(before - after)
    ]


def text_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    lines: list[str] = []
    for path in sorted({*old, *new}):
        before, after = (texts.get(path, "").splitlines() for texts in (old, new))
        if hunks := list(difflib.unified_diff(before, after, lineterm="", n=1))[2:]:
            lines += [path, *hunks]
    return lines
