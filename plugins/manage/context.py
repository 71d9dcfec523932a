"""What the package manager is given. The firewall's `Caller` provides it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...kernel.context import User
from ...kernel.home import Home
from ...kernel.settings import Settings
from ..audit_trail import AuditEvent


class ManageContext(Protocol):
    @property
    def cwd(self) -> Path: ...

    @property
    def home(self) -> Home: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def user(self) -> User: ...

    @property
    def assume_yes(self) -> bool:
        """Whether the user gave `--yes`."""
        ...

    async def audit(self, events: Sequence[AuditEvent]) -> None:
        """Add to the audit log. If this raises, the change must not be made."""
        ...
