"""Shows what a plugin asks for, and finds out what the user grants."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...kernel.context import User
from ...kernel.errors import Refused
from ...kernel.home import Home
from ...kernel.text import listed, one_line
from ..effects import aligned, capability_effect, permission_effect
from ..grants import Grant, Tools, granted_by_yes, leaves_the_sandbox, needs_naming
from ..lock import LockEntry
from ..manifest import SKILL_FILE, SKILLS, Manifest
from .context import ManageContext
from .publishers import described, read_publishers
from .version_changes import skill_texts

_AUTHORS_WORDS = 100


def show_request(manifest: Manifest, entry: LockEntry, tools: Tools, caller: ManageContext) -> None:
    show(request_lines(manifest, origin(entry, caller.home), tools), caller.user)


def show(lines: Sequence[str], user: User) -> None:
    if user.present:
        lines = [piece for line in lines for piece in _wrapped(line)]
    user.tell("\n".join(lines))


def request_lines(manifest: Manifest, source: str, tools: Tools) -> list[str]:
    """The author's text is cut, quoted and put on its own line, so it cannot pass for ours."""
    typed = [each.name for each in manifest.commands if each.can_be_typed]
    lines = [f"{manifest.name} {manifest.version}, {source}"]
    if manifest.description:
        lines.append(f"  {_quoted(manifest.description)}")
    if typed:
        lines.append(f"  Commands: ooo {manifest.namespace} {listed(typed, 8)}")
    if manifest.dependencies:
        lines.append(f"  Dependencies: {one_line(listed(manifest.dependencies, 8))}")
    if manifest.hooks:
        lines.append(f"  Hooks: {', '.join(dict.fromkeys(hook.name for hook in manifest.hooks))}")
    if asked := aligned([*_requests(manifest), *_tool_rows(tools)]):
        return [*lines, "It asks to:", *asked]
    return [*lines, "It asks for nothing beyond its own files."]


def _wrapped(line: str) -> list[str]:
    """If the terminal wrapped it, the author's text could start a line and pass for ours."""
    # Outside ASCII, a character may take two columns.
    width = max(shutil.get_terminal_size().columns // (1 if line.isascii() else 2), 20)
    return textwrap.wrap(line, width, subsequent_indent="      | ", break_on_hyphens=False)


async def ask_one_by_one(manifest: Manifest, folder: Path, grant: Grant, user: User) -> list[str]:
    """Asks about each scope and capability that a plain yes leaves out. Returns those granted."""
    settled = {*granted_by_yes(manifest), *grant.scopes, *grant.capabilities}
    questions = {
        **{scope: permission_effect(each) for scope, each in manifest.permissions.items()},
        **{each: capability_effect(each) for each in manifest.capabilities},
    }
    chosen: list[str] = []
    for name, effect in questions.items():
        needed = name in manifest.permissions and manifest.permissions[name].required
        heading = f"{name} ({'required' if needed else 'optional'})"
        if name == SKILLS and name not in settled:
            show(_skill_lines(manifest, folder), user)
        if name not in settled and await user.confirm(f"{heading}: {one_line(effect)}\nGrant it?"):
            chosen.append(name)
    return chosen


async def confirm_skills(manifest: Manifest, folder: Path, caller: ManageContext) -> None:
    """The user has named them. Where they can still say no after reading, they are asked."""
    user = caller.user
    show(_skill_lines(manifest, folder), user)
    if user.present and not caller.assume_yes and not await user.confirm("Grant these skills?"):
        raise Refused("Declined; nothing was changed.")


def _skill_lines(manifest: Manifest, folder: Path) -> list[str]:
    lines = ["Its skills tell your agent, which has no sandbox:"]
    for path, text in skill_texts(manifest, folder).items():
        lines += [one_line(path), *(f"  | {_in_full(line)}" for line in text.splitlines())]
        skill = (folder / path).parent
        beside = sorted(str(each.relative_to(skill)) for each in skill.rglob("*") if each.is_file())
        if beside := [each for each in beside if each != SKILL_FILE]:
            lines.append(f"  Beside it, and not shown: {one_line(listed(beside, 20))}")
    return lines


def _in_full(line: str) -> str:
    """A model reads characters that a terminal does not show."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line.expandtabs(4))


def _requests(manifest: Manifest) -> Iterator[tuple[str, str]]:
    for scope, each in manifest.permissions.items():
        note = " (optional)" if not each.required else " (asked separately)" * needs_naming(each)
        yield scope, permission_effect(each) + note
        if each.reason:
            yield "", _quoted(each.reason)
    for capability, reason in manifest.capabilities.items():
        note = " (asked separately)" * leaves_the_sandbox(capability)
        yield capability, capability_effect(capability) + note
        if reason:
            yield "", _quoted(reason)


def _tool_rows(tools: Tools) -> Iterator[tuple[str, str]]:
    if tools.executables:
        yield "its tools", f"run {', '.join(tools.executables.values())}"
    yield from (("its tools", f"read {path}") for path in tools.readable)


def _quoted(text: str) -> str:
    return f'The author says: "{one_line(text, _AUTHORS_WORDS)}"'


def grant_clause(manifest: Manifest) -> str:
    names = granted_by_yes(manifest)
    return f" and grant {', '.join(names)}" if names else ""


def origin(entry: LockEntry, home: Home) -> str:
    """Who signed it, and where it came from."""
    place = f"the marketplace {entry.marketplace}" if entry.marketplace else entry.source_identity
    place += f" at {entry.git_sha[:12]}" if entry.git_sha else ""
    return one_line(f"{described(entry.signer, read_publishers(home))}, from {place}")
