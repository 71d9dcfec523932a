"""Hands each of a plugin's paused calls to the part that answers it.

Those parts are loaded when they are first needed, and a small plugin needs neither.
"""

import errno
from typing import TYPE_CHECKING

from .denials import DenialLog
from .file_changes import change_within
from .paths import Access
from .paused_call import PausedCall, failure
from .policy import Policy
from .seccomp import OPEN_CALLS, SOCKET_CALLS

if TYPE_CHECKING:
    from ...plugins.hosts import Address
    from .plugin_files import PluginFiles
    from .plugin_sockets import PluginSockets


class PluginCalls:
    def __init__(
        self, policy: Policy, access: Access, proxy_port: int | None, denials: DenialLog
    ) -> None:
        self._policy, self._access = policy, access
        self._proxy_port, self._denials = proxy_port, denials
        self._has_started = False
        self._files: PluginFiles | None = None
        self._sockets: PluginSockets | None = None

    def answer(self, name: str, call: PausedCall) -> None:
        if not self._has_started:
            self._answer_launcher(name, call)
        elif name in SOCKET_CALLS:
            self._for_sockets().answer(name, call)
        else:
            self._for_files().answer(name, call)

    def listens_at(self, address: "Address", port: int) -> bool:
        return bool(self._sockets and self._sockets.listens_at(address, port))

    def close(self) -> None:
        for part in filter(None, (self._files, self._sockets)):
            part.close()

    def _answer_launcher(self, name: str, call: PausedCall) -> None:
        """What its canary is denied is none of the plugin's doing."""
        if name == "execve":
            self._has_started = True
            self._denials.clear()
            call.let_through()
        elif name in SOCKET_CALLS:
            raise failure(errno.EPERM)
        elif self._policy.guard:
            self._for_files().answer(name, call)
        elif name in OPEN_CALLS:
            call.let_through()
        else:
            change_within(self._access.writable, name, call)

    def _for_files(self) -> "PluginFiles":
        if self._files is None:
            from .plugin_files import PluginFiles

            self._files = PluginFiles(self._policy, self._access, self._denials)
        return self._files

    def _for_sockets(self) -> "PluginSockets":
        if self._sockets is None:
            from .plugin_sockets import PluginSockets

            own = self._access.writable
            self._sockets = PluginSockets(self._policy, own, self._proxy_port, self._denials)
        return self._sockets
