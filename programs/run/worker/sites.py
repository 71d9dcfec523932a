"""What a worker keeps for each run that it works for, and when it lets go of that."""

import asyncio
import itertools
import os
import socket
import sys
import time
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ....kernel.context import Context
from ....kernel.errors import OuroborosError, Refused
from ....kernel.evaluation.trees import Trees
from ....kernel.files import locked
from ....kernel.redaction import redact_text
from ....kernel.seed.model import Check
from ....kernel.settings import Settings
from ....kernel.workspace.copies import Copies, open_copies
from ....kernel.workspace.copies.git_folder import GitState, Refs, keep_git_state
from ....kernel.workspace.environment import Environment
from ....kernel.workspace.exchange import Exchange, commit_name, folder_of_remote
from ....kernel.workspace.redirect import Redirect
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.surroundings import Surroundings
from ....kernel.workspace.trash import discard
from ..equipping import Equipment, Folders, equip
from ..remote.messages import SETTINGS_OF_THE_RUN, RunFacts
from ..services import find_services
from .environments import ProjectEnvironment, environment_key, make_environment

# No run says when it has ended. One that was only slow has its site opened again.
SITE_SECONDS = 600
ENVIRONMENT_SECONDS = 36 * 3600
MOST_IDLE_ENVIRONMENTS = 8
TIDY_SECONDS = 60


@dataclass
class Site:
    facts: RunFacts
    equipment: Equipment
    copies: Copies
    exchange: Exchange
    redirect: Redirect
    """From the user's folder to the one that takes its place here."""
    environment_key: str
    closing: AsyncExitStack
    jobs: int = 0
    used_at: float = 0

    @property
    def environment(self) -> Environment:
        seen = self.copies.environment
        return seen.but(ran=tuple(map(redact_text, seen.ran)))

    def redirected(self, check: Check) -> Check:
        return check.but(command=check.command and self.redirect.text(check.command))


class Sites:
    def __init__(self, context: Context, settings: Settings, folder: Path) -> None:
        self.folder = folder
        self._context = context
        self._settings = settings
        self._sites: dict[tuple[str, str], Site] = {}
        self._environments: dict[str, ProjectEnvironment] = {}
        self._last_use: dict[str, tuple[float, str]] = {}
        """Of each environment, with its project."""
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        """By project. Held while its sites, environments or files come and go."""

    @asynccontextmanager
    async def use(self, facts: RunFacts) -> AsyncGenerator[Site]:
        if (key := (facts.key, facts.turn)) not in self._sites:
            async with self._locks[facts.project]:
                self._sites[key] = self._sites.get(key) or await self._open(facts)
        site = self._sites[key]
        site.jobs += 1
        try:
            yield site
        finally:
            site.jobs, site.used_at = site.jobs - 1, time.monotonic()

    async def tidy_now_and_then(self) -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            with suppress(OSError):
                await self.tidy(time.monotonic())

    async def tidy(self, now: float) -> None:
        for key, site in list(self._sites.items()):
            async with self._locks[site.facts.project]:
                if not site.jobs and now > site.used_at + SITE_SECONDS:
                    del self._sites[key]
                    self._last_use[site.environment_key] = (site.used_at, site.facts.project)
                    await site.closing.aclose()
                    await _remove_late_replies(site)
                    await discard(site.equipment.trees.repository.path.parent, self._context.home)
        newest_first = sorted(self._last_use.items(), key=lambda each: each[1], reverse=True)
        for place, (key, (used_at, project)) in enumerate(newest_first):
            if place >= MOST_IDLE_ENVIRONMENTS or now > used_at + ENVIRONMENT_SECONDS:
                async with self._locks[project]:
                    await self._remove_environment(key, project)

    async def close(self) -> None:
        for site in self._sites.values():
            await site.closing.aclose()
        self._sites.clear()
        for key, (_, project) in list(self._last_use.items()):
            await self._remove_environment(key, project)

    async def _remove_environment(self, key: str, project: str) -> None:
        if any(site.environment_key == key for site in self._sites.values()):
            return
        home, environment = self._context.home, self._environments.pop(key)
        del self._last_use[key]
        await discard(environment.folder, home)
        await discard(home.caches / environment.project.key, home)
        if all(project != other for _, other in self._last_use.values()):
            await discard(self.folder / "projects" / project, home)

    async def _open(self, facts: RunFacts) -> Site:
        context, remote = self._context, self._settings.work_remote or facts.remote
        services = find_services(context.home, self._settings_for(facts), consensus=False)
        folder = self.folder / "runs" / facts.turn
        repository, exchange = await self._fetch_base(facts, remote, folder)
        files = await repository.files(facts.base)
        if (key := environment_key(facts, files)) not in self._environments:
            place = self.folder / "environments" / key
            self._environments[key] = await make_environment(place, facts, repository, files)
        self._last_use[key] = (time.monotonic(), facts.project)
        project = self._environments[key].project
        redirect, closing = Redirect(facts.root, project.root), AsyncExitStack()
        surroundings = await Surroundings.of(
            context, services.settings, project, _hidden(facts, remote)
        )
        # Ouroboros may be installed in the folder of a user on this host.
        surroundings.confinement = surroundings.confinement.widened(readable=[Path(sys.prefix)])
        copies = await closing.enter_async_context(
            open_copies(
                surroundings,
                repository,
                facts.base,
                folder / "copies",
                setup=facts.setup and redirect.text(facts.setup),
                build=redirect.text(facts.build),
                installed=self._environments[key].installed,
            )
        )
        folders = Folders(copies.for_agents, copies, copies)
        equipment = equip(context, services, Trees(repository, project), facts.base, folders)
        return Site(facts, equipment, copies, exchange, redirect, key, closing, 0, time.monotonic())

    def _settings_for(self, facts: RunFacts) -> Settings:
        own, mode = self._settings, facts.settings.get("permission_mode")
        if mode == "unrestricted" and own.permission_mode != mode:
            hint = "A worker allows that only with OUROBOROS_PERMISSION_MODE=unrestricted."
            raise Refused("The run asks for an agent that is not confined.", hint)
        chosen = {name: facts.settings.get(name) for name in SETTINGS_OF_THE_RUN}
        chosen |= {"permission_mode": "read-only"} if own.permission_mode == "read-only" else {}
        return own.with_flags(**chosen, agent_command=own.agent_command or facts.agent_command)

    async def _fetch_base(
        self, facts: RunFacts, remote: str, folder: Path
    ) -> tuple[Repository, Exchange]:
        """Into a repository that the project's runs share, so that each needs only what is new."""
        shared = Repository(self.folder / "projects" / facts.project)
        repository = Repository(folder / "work.git")
        for each in (shared, repository):
            await each.create(facts.object_format)
        await Exchange(shared, remote, facts.key).fetch_root(facts.base)
        (repository.path / "objects/info/alternates").write_text(f"{shared.path / 'objects'}\n")
        names = [f"refs/heads/{facts.branch}", *([f"refs/tags/{facts.tag}"] if facts.tag else [])]
        packed = "".join(f"{facts.base} {name}\n" for name in names)
        keep_git_state(repository, GitState(refs=Refs(head=f"ref: {names[0]}", packed=packed)))
        exchange = Exchange(repository, remote, facts.key)
        await exchange.note_at_hand({commit_name(facts.base): facts.base})
        return repository, exchange


@asynccontextmanager
async def open_sites(context: Context, settings: Settings) -> AsyncGenerator[Sites]:
    """In the first folder that no other worker holds, which is emptied before and after."""
    with ExitStack() as held:
        folder = _free_folder(context.home.workers, held)
        await discard(folder, context.home)  # A killed worker leaves everything behind.
        folder.mkdir()
        sites = Sites(context, settings, folder)
        try:
            yield sites
        finally:
            await sites.close()
            await discard(folder, context.home)


def _free_folder(parent: Path, held: ExitStack) -> Path:
    for number in itertools.count(1):
        with suppress(BlockingIOError):
            held.enter_context(locked(parent / f"{number}.lock", wait=False))
            return parent / str(number)
    raise AssertionError("the numbers have no end")


def _hidden(facts: RunFacts, remote: str) -> list[Path]:
    """The work remote has other runs' files, and this run's Seed."""
    private = facts.private if facts.host == socket.gethostname() else ()
    paths = filter(None, [*private, folder_of_remote(remote)])
    return [path for path in paths if os.access(path, os.F_OK)]


async def _remove_late_replies(site: Site) -> None:
    """A worker that was cut off may have sent one after its run had cleared the remote."""
    with suppress(OuroborosError):
        if commit_name(site.facts.base) not in (names := await site.exchange.names()):
            await site.exchange.remove(names)
