"""Finds the plugins that take part in a run, and calls them through `invoke`."""

import shlex
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from ...kernel.context import Result
from ...kernel.errors import BadInput, OuroborosError, Refused
from ...kernel.extensions import Ended, Extension, Placement, Role, Sink
from ...kernel.home import Home
from ...kernel.text import one_line
from ...plugins import stored
from ...plugins.effects import trust_command
from ...plugins.installed import Plugin, entries_at, load_plugin, require_entry
from ...plugins.manifest import capability_of
from ...plugins.notices import expiry_notices, pin_notices
from ...plugins.pins import pinning_project, read_pins
from ...plugins.policy import POLICY_FILE, read_policy
from ...plugins.reserved_names import RESERVED_NAMES
from ...plugins.trust import may_be_granted_to_any
from ..bystander import Bystander
from ..call import Call, Caller, Streams
from .listening import listening
from .standing import extension_of, named_as_check, require_usable

Invoke = Callable[[Call, Caller], Awaitable[Result]]
_GUARDING: tuple[Role, ...] = ("check", "veto")


class PluginExtensions:
    def __init__(self, home: Home, folder: Path, way_in: tuple[Caller, Invoke] | None) -> None:
        """Without `way_in`, plugins can be looked up and not called."""
        self._home, self._folder, self._way_in = home, folder.resolve(), way_in
        self._told: set[str] = set()

    @property
    def _caller(self) -> Caller:
        assert self._way_in
        return replace(self._way_in[0], cwd=self._folder)

    def in_role(self, role: Role, *, only_required: bool = False) -> list[Extension]:
        required = tuple(read_policy().required_checks) if role in _GUARDING else ()
        try:
            plugins = self._plugins(required if only_required else None)
        except stored.Unreadable:
            # Grants are kept apart from the lock, and show whether the run would lack anything.
            guarding = {*map(capability_of, _GUARDING)}
            if required or (not only_required and may_be_granted_to_any(self._home, guarding)):
                raise
            plugins = {}
        if role == "check" and (absent := [name for name in required if name not in plugins]):
            raise _required(absent[0], "is not installed", f"ooo plugin install {absent[0]}")
        if role in _GUARDING and not only_required:
            self._require_pinned_guards(plugins)
        found: list[Extension] = []
        for name, plugin in plugins.items():
            if name in required or _may_be_granted(plugin, role):
                found += self._granted(plugin, role, is_required=name in required)
        return found

    def warnings(self) -> list[str]:
        try:
            plugins = self._plugins()
        except stored.Unreadable as error:
            return [f"No plugin can take part. {error.message}"]
        takes_part = [each.entry for each in plugins.values() if _has_a_role(each)]
        lines = [*expiry_notices(self._home, takes_part), *pin_notices(self._home, self._folder)]
        for name, plugin in plugins.items():
            asked = plugin.manifest.capabilities if plugin.manifest and not plugin.disabled else ()
            for capability in map(capability_of, _GUARDING):
                if capability in asked and capability not in plugin.grant.capabilities:
                    remedy = trust_command(name, [capability])
                    lines.append(f"`{name}` takes no part until you grant that: {remedy}")
        return lines

    def offering(self, role: Role) -> dict[str, Extension]:
        return _offered_by(self._plugins(), role, self._folder)

    def require_usable(self, extension: Extension) -> None:
        require_usable(self._plugin(extension.plugin), extension.command)

    def named(self, words: Sequence[str]) -> Extension | None:
        if words[0] in RESERVED_NAMES or words[0].startswith("-"):
            return None
        try:
            plugin = self._plugin(words[0])
        except BadInput as error:
            raise Refused(f"A check cannot run. {error.message}", error.hint) from None
        check = named_as_check(plugin, words[1:], self._folder, self._caller.settings.confine)
        return check._replace(is_required=check.plugin in read_policy().required_checks)

    async def call(
        self, extension: Extension, placement: Placement, stdin: bytes, stdout: Sink, stderr: Sink
    ) -> Ended:
        # Nobody is asked anything in mid-run, and the user's `--yes` was not for this.
        user = Bystander()
        caller = replace(
            self._caller, user=user, assume_yes=False, streams=Streams(stdin, stdout, stderr)
        )
        call = Call(extension.plugin, extension.command, argv=extension.argv, placement=placement)
        assert self._way_in
        result = await self._way_in[1](call, caller)
        for line in [each for each in user.told if each not in self._told and not result.exit_code]:
            self._told.add(line)
            self._caller.user.tell(line)
        data = result.data
        return Ended(result.exit_code, data["ending"], tuple(user.told), data["lacks_grant"])

    def listening(
        self, run_id: str, after: int, sequence: Callable[[], int]
    ) -> AbstractAsyncContextManager[None]:
        has_listeners = self.granted_listeners()
        return listening(self._caller, run_id, after, sequence) if has_listeners else nullcontext()

    def granted_listeners(self) -> list[Extension]:
        """One that is not whole is left out, since no listener may stop a run."""
        try:
            plugins = self._plugins()
        except (OuroborosError, OSError):
            return []
        granted = {
            name: each for name, each in plugins.items() if _may_be_granted(each, "listener")
        }
        return list(_offered_by(granted, "listener", self._folder).values())

    def _require_pinned_guards(self, plugins: dict[str, Plugin]) -> None:
        """Or a run in a fresh clone would pass without the checks of its project."""
        project = pinning_project(self._home, self._folder)
        for name, pin in read_pins(project).items() if project else ():
            plugin = plugins.get(name)
            is_settled = plugin and (
                plugin.disabled or any(_may_be_granted(plugin, role) for role in _GUARDING)
            )
            if pin.guards and not is_settled:
                remedy = f"trust {name}" if plugin and plugin.entry.is_same(pin) else "sync"
                raise Refused(
                    f"This project pins `{name}` to guard its runs, and it is not in force here.",
                    f"Run `ooo plugin {remedy}`. To go without it once it is installed: "
                    f"ooo plugin disable {name}",
                )

    def _granted(self, plugin: Plugin, role: Role, *, is_required: bool) -> list[Extension]:
        name, command = plugin.entry.name, plugin.manifest and plugin.manifest.in_role(role)
        if plugin.manifest and not command:
            if role == "check" and is_required:
                raise _required(name, "has no check", f"ooo plugin update {name}")
            return []
        if is_required and (denied := plugin.grant.denied.read):
            remedy = f"ooo plugin trust {name} --revoke {one_line(shlex.quote(denied[0]))}"
            raise _required(name, "you keep from reading a part of the work", remedy)
        try:
            command = require_usable(plugin, command.name if command else "")
        except OuroborosError as error:
            if is_required:
                raise _required(name, f"cannot run: {error.message}", error.hint) from None
            way_out = f"To go on without it: ooo plugin disable {name}"
            message = f"The {role} of the plugin `{name}` cannot run. {error.message}"
            raise Refused(message, f"{error.hint}\n{way_out}".strip()) from None
        return [extension_of(plugin, command, self._folder)._replace(is_required=is_required)]

    def _plugins(self, among: Collection[str] | None = None) -> dict[str, Plugin]:
        home = self._home
        with stored.locked_for_reading(home):
            entries = entries_at(home, self._folder)
            names = (name for name in sorted(entries) if among is None or name in among)
            return {name: load_plugin(home, entries[name]) for name in names}

    def _plugin(self, word: str) -> Plugin:
        home = self._home
        with stored.locked_for_reading(home):
            return load_plugin(home, require_entry(home, one_line(word, 80), self._folder))


def _offered_by(plugins: dict[str, Plugin], role: Role, project: Path) -> dict[str, Extension]:
    return {
        name: extension_of(plugin, command, project)
        for name, plugin in plugins.items()
        if plugin.manifest and (command := plugin.manifest.in_role(role))
    }


def _has_a_role(plugin: Plugin) -> bool:
    return bool(plugin.manifest and any(each.role for each in plugin.manifest.commands))


def _may_be_granted(plugin: Plugin, role: Role) -> bool:
    """A trust file that is damaged must not switch a check off."""
    if plugin.trust_error:
        return bool(plugin.manifest and plugin.manifest.in_role(role))
    return capability_of(role) in plugin.grant.capabilities and not plugin.disabled


def _required(name: str, problem: str, remedy: str) -> Refused:
    return Refused(
        f"{POLICY_FILE} requires the check `{name}`, which {problem.rstrip('.')}.", remedy
    )
