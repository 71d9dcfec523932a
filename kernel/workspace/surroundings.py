"""The confinement, caches and variables that a project's agents and checks run with."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..context import Context
from ..extensions import Extensions
from ..home import Home
from ..process.confinement import Confinement
from ..settings import Settings
from .bounds import bounds_around
from .caches import Caches, CacheUser, npm_settings_without_logins
from .checkouts import Checkout
from .project import Project


@dataclass
class Surroundings:
    project: Project
    home: Home
    confinement: Confinement
    """With nothing writable but what the user has allowed."""
    extensions: Extensions | None = None
    _variables: dict[CacheUser, dict[str, str]] = field(
        default_factory=dict[CacheUser, dict[str, str]]
    )

    @classmethod
    async def of(
        cls, context: Context, settings: Settings, project: Project, hidden: Iterable[Path] = ()
    ) -> "Surroundings":
        home = context.home
        home.create()
        bounds = bounds_around(project, home, settings, hidden)
        confinement = Confinement(await context.work_sandbox(), bounds, home.ports_lock)
        return cls(project, home, confinement, context.extensions(project.folder))

    @property
    def sandbox_name(self) -> str | None:
        sandbox = self.confinement.sandbox
        return sandbox.name if sandbox else None

    async def configure(self, checkout: Checkout, role: CacheUser, marks: Collection[str]) -> None:
        """Let commands write to the checkout and the role's caches. See `Caches` for `marks`."""
        caches = Caches.of(self.project, self.home, role, marks)
        npmrc = caches.folder / "npmrc"
        if role not in self._variables:
            await asyncio.to_thread(caches.prepare)
            bounds = self.confinement.bounds
            allowed = (*bounds.readable, *bounds.writable)
            npm = npm_settings_without_logins(npmrc, allowed) if self.confinement.sandbox else {}
            self._variables[role] = caches.variables() | npm
        checkout.extensions = self.extensions
        checkout.variables = dict(self._variables[role])
        checkout.confinement = self.confinement.widened(
            readable=[npmrc, *caches.installed], writable=[checkout.writable, *caches.writable]
        )
