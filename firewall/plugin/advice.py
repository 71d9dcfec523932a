"""Puts a denial into words, with the one command that would grant it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...kernel.context import User
from ...kernel.process import find_executable
from ...kernel.redaction import redact_text
from ...kernel.text import counted, one_line
from ...plugins.audit_trail import Trail, record_end
from ...plugins.grants import (
    LISTEN,
    LOCAL_SCOPES,
    READ_WORKSPACE,
    START_PROGRAMS,
    WRITE_WORKSPACE,
    Grant,
    asks_for_any_host,
    overlaps_state,
)
from ...plugins.hosts import is_local, parse_host
from ...plugins.manifest import Command, Permission
from ...plugins.protected import is_protected
from ..sandbox.denials import Denial, Reason
from .advised_paths import path_to_grant, shell_word
from .launch import PluginLauncher

MOST_LINES = 8
_NO_GRANT = "No grant allows that."
_NOT_ASKED_FOR = "Its manifest does not ask for that."
_WHY = {
    "secret": ", which may hold secrets",
    "obeyed": ", which other programs run or obey",
    "denied": ", as you chose",
    "link": " as a link to a protected or outside path",
    "not on PATH": ", which is not on its PATH",
}


class Adviser(NamedTuple):
    launcher: PluginLauncher
    whole_grant: Grant
    """The launcher has only the part that applies to the command."""
    command: Command | None
    secrets: Sequence[str]

    async def record(self, denials: Sequence[Denial], trail: Trail, user: User) -> list[str]:
        """All go to the audit log. Returns the lines for the user."""
        lines = self._lines([each for each in denials if not each.is_harmless])
        for line in (*self._lines([each for each in denials if each.is_harmless]), *lines):
            await record_end(trail, user, "denied", "blocked", line)
        return lines

    def _lines(self, denials: Sequence[Denial]) -> list[str]:
        """One for each remedy."""
        by_remedy: dict[str, list[Denial]] = {}
        for denial in denials:
            by_remedy.setdefault(self._remedy(denial), []).append(denial)
        # The last denial is the likeliest to have ended it.
        lines = [self._line(each, remedy) for remedy, each in [*by_remedy.items()][-MOST_LINES:]]
        if (more := len(by_remedy) - MOST_LINES) > 0:
            lines.insert(0, f"`{self._name}` was denied {counted(more, 'thing')} before these.")
        return [one_line(redact_text(line, self.secrets)) for line in lines]

    @property
    def _name(self) -> str:
        return self.launcher.manifest.name

    def _line(self, denials: list[Denial], remedy: str) -> str:
        last = denials[-1]
        more = f" (and {len(denials) - 1} more)" if len(denials) > 1 else ""
        what = f"{self._attempt(last)}{_WHY.get(self._reason(last), '')}{more}"
        sentences = (f"The sandbox kept `{self._name}` from {what}.", last.cause, remedy)
        return " ".join(filter(None, sentences))

    def _reason(self, denial: Denial) -> Reason:
        """Whoever is told to grant `~/.ssh` or `~/.bashrc` must also be told what that is."""
        if denial.reason != "not granted" or denial.action not in ("read", "write"):
            return denial.reason
        name = denial.subject.removeprefix(f"{self.launcher.folders.workspace}")
        if is_protected(name, writing=False):
            return "secret"
        return "obeyed" if is_protected(name, writing=denial.action == "write") else denial.reason

    def _attempt(self, denial: Denial) -> str:
        subject = denial.subject
        match denial.action:
            case "read":
                return f"reading {self._as_the_user_knows(subject)}"
            case "write":
                return f"writing {self._as_the_user_knows(subject)}"
            case "run":
                return f"running {subject}"
            case "connect":
                return f"reaching {subject}"
            case "listen":
                return "listening on a port"
            case "use socket":
                return f"using the socket {subject}"
            case "look up":
                return f"looking up {subject or 'a host'} without the proxy"

    def _remedy(self, denial: Denial) -> str:
        match denial.action:
            case "read" | "write":
                return self._for_path(denial)
            case "run":
                return self._for_program(denial)
            case "connect":
                return self._for_host(denial.subject)
            case "listen":
                return self._by_scope(lambda each: each.scope == LISTEN) or _NOT_ASKED_FOR
            case "look up":
                any_host = self._by_scope(asks_for_any_host)
                return any_host or "Listed hosts are reached through the proxy in `https_proxy`."
            case "use socket":
                return _NO_GRANT

    def _for_path(self, denial: Denial) -> str:
        workspace, writes = self.launcher.folders.workspace, denial.action == "write"
        place, path = Path(denial.subject), self._as_the_user_knows(denial.subject)
        if denial.reason == "denied":
            return self._to_lift(place, path, writes)
        if denial.reason == "link":
            return _NO_GRANT
        if denial.cause:
            return self._command("--allow-read", path)

        def covers(asked: Permission) -> bool:
            listed = [*asked.reach.write, *(() if writes else asked.reach.read)]
            if asked.scope == WRITE_WORKSPACE or (asked.scope == READ_WORKSPACE and not writes):
                listed.append(".")
            folders = (workspace / os.path.expanduser(each) for each in listed)  # noqa: PTH111
            return any(map(place.is_relative_to, folders))

        reason = self._reason(denial) if workspace in place.parents else denial.reason
        if reason == "not granted" and (by_scope := self._by_scope(covers)):
            return by_scope
        path = path_to_grant(path, self._as_the_user_knows(str(workspace)), writing=writes)
        if overlaps_state(path, self.launcher.home) or path.is_relative_to("/proc"):
            return _NO_GRANT
        return self._command(f"--allow-{denial.action}", path)

    def _to_lift(self, place: Path, path: Path, writes: bool) -> str:
        denied, workspace = self.whole_grant.denied, self.launcher.folders.workspace
        for each in sorted((*denied.read, *(denied.write if writes else ())), key=len):
            if any(one.is_relative_to(workspace / each) for one in (place, path)):
                return self._command("--revoke", each)
        return f"To see what you denied: ooo plugin inspect {self._name}"

    def _for_program(self, denial: Denial) -> str:
        program = denial.subject
        if denial.reason == "not granted":
            lacks_scope = START_PROGRAMS not in self.launcher.grant.scopes
            if lacks_scope and (by_scope := self._by_scope(lambda p: p.scope == START_PROGRAMS)):
                return by_scope
            if overlaps_state(Path(program), self.launcher.home) or not os.path.lexists(program):
                return _NO_GRANT
            if on_path := find_executable(Path(program).name):
                is_same = os.path.realpath(on_path) == os.path.realpath(program)
                program = Path(program).name if is_same else program
        return self._command("--allow-program", program)

    def _for_host(self, subject: str) -> str:
        name, port = parse_host(subject)

        def covers(asked: Permission) -> bool:
            return any(parse_host(host).covers(name, port or 0) for host in asked.reach.hosts)

        if by_scope := self._by_scope(covers):
            return by_scope
        scopes = self.command and self.command.scopes
        if scopes is not None and LOCAL_SCOPES.issuperset(scopes):
            return "This command lists no scope for the network, so no host is passed on to it."
        # A site may send its client from one of these ports to the other.
        is_site = port in (80, 443) and not is_local(subject)
        return self._command("--allow-host", subject.rpartition(":")[0] if is_site else subject)

    def _by_scope(self, covers: Callable[[Permission], bool]) -> str:
        """Nothing if no scope of the manifest would help."""
        scopes = self.command.scopes if self.command else None
        for name, asked in self.launcher.manifest.permissions.items():
            if name in self.launcher.grant.scopes or not covers(asked):
                continue
            if name not in self.whole_grant.scopes and (scopes is None or name in scopes):
                return self._command("--scope", name)
            if name in self.whole_grant.scopes and scopes is not None and name not in scopes:
                return f"This command does not list {name}, so it ran without."
        return ""

    def _command(self, flag: str, value: Path | str) -> str:
        return f"To allow it: ooo plugin trust {self._name} {flag} {shell_word(str(value))}"

    def _as_the_user_knows(self, place: str) -> Path:
        """A run's copy is gone by the time they read this."""
        path, folders = Path(place), self.launcher.folders
        if folders.original and path.is_relative_to(folders.workspace):
            return folders.original / path.relative_to(folders.workspace)
        return path
