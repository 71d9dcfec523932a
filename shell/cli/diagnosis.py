"""What `ooo doctor` looks at. No model is asked, so it cannot tell whether a login is good."""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...firewall.sandbox.trial import try_sandbox
from ...firewall.sandbox.work import proven_sandbox
from ...kernel.cluster import require_extra
from ...kernel.config import load_configuration
from ...kernel.errors import OuroborosError, Refused, explained
from ...kernel.home import Home
from ...kernel.process import find_executable
from ...kernel.redaction.secret_files import has_secret_name
from ...kernel.runtimes.claude import bubblewrap_problem
from ...kernel.runtimes.factory import AGENT_CLIS, chosen_runtime, create_agent_runtime
from ...kernel.runtimes.headless import ask_cli
from ...kernel.runtimes.model import find_model
from ...kernel.settings import Settings
from ...kernel.store import open_chosen_store
from ...kernel.text import counted, listed, one_line, printable
from ...kernel.workspace.branches import exposing_branches
from ...kernel.workspace.exchange import (
    is_yet_to_be_made,
    require_readable,
    require_writable,
    without_login,
)
from ...kernel.workspace.history import project_roots
from ...kernel.workspace.project import find_project
from ...plugins import policy
from ...plugins.installed import entries_at, load_plugin
from ...plugins.lock import read_lock
from ...plugins.marketplace.added import added_names, read_marketplace
from ...plugins.notices import describe_expiry, pin_notices
from ...plugins.stored import Unreadable
from ..hosts.changes import hosts_in_use, is_registered, layout_of, plan

OLDEST_GIT = (2, 32)


@dataclass(frozen=True)
class Diagnosis:
    area: str
    name: str
    status: Literal["ok", "absent", "warning", "problem"]
    detail: str
    fix: str = ""
    version: str | None = None
    tested: bool | None = None
    models: tuple[str, ...] = ()


async def examine(home: Home) -> list[Diagnosis]:
    checks = [
        *(_diagnosed("runtime", name, _runtime(name)) for name in AGENT_CLIS),
        _diagnosed("settings", "settings", _settings(home)),
        _diagnosed("git", "git", _git()),
        _diagnosed("sandbox", "sandbox", _sandbox(home)),
        _diagnosed("sandbox", "confinement", _confinement(home)),
        _diagnosed("store", "store", _store(home)),
        *(_diagnosed("host", name, _host(name, home)) for name in hosts_in_use(home)),
    ]
    found = [*await asyncio.gather(*checks), *await _cluster(home), *_plugins(home, Path.cwd())]
    return [*found, *await _exposing_branches(home, Path.cwd())]


async def _diagnosed(area: str, name: str, check: Awaitable[Diagnosis]) -> Diagnosis:
    try:
        return await check
    except (OuroborosError, OSError) as error:
        known = explained(error)
        return Diagnosis(area, name, "problem", known.message, known.hint)


async def _version_of(executable: str) -> str | None:
    found = re.search(r"\d+\.\d+(\.\d+)?", await ask_cli([executable, "--version"]))
    return found[0] if found else None


async def _runtime(name: str) -> Diagnosis:
    cli = AGENT_CLIS[name]
    if not find_executable(cli.executable):
        return Diagnosis("runtime", name, "absent", "not on PATH", cli.install)
    if (version := await _version_of(cli.executable)) is None:
        detail = f"`{cli.executable} --version` fails"
        return Diagnosis("runtime", name, "warning", detail, f"Install it anew: {cli.install}")
    models: tuple[str, ...] = ()
    if name == "copilot":
        from ...kernel.runtimes.copilot import discover_models

        models = tuple(await discover_models())
    if version == cli.tested:
        return Diagnosis("runtime", name, "ok", f"{version}, as tested", "", version, True, models)
    fix = f"If it misbehaves, install {cli.tested}." if cli.tested else "Check its first runs."
    return Diagnosis(
        "runtime", name, "warning", f"{version}, not tested", fix, version, False, models
    )


async def _settings(home: Home) -> Diagnosis:
    configuration = load_configuration(home)
    if configuration.settings.uses_workers and not chosen_runtime(configuration.settings):
        fix = "\n".join(configuration.warnings)
        detail = "no agent is here, so only the workers' agents work"
        return Diagnosis("settings", "settings", "warning" if fix else "ok", detail, fix)
    runtime = create_agent_runtime(configuration.settings)
    model = find_model(configuration.settings, "judge")
    detail = f"{runtime.name} works, and {model.backend.name if model else 'nobody'} judges"
    fixes = [*configuration.warnings]
    if model is None:
        fixes.append("For interviews and judges, `ooo config set llm_backend` names a model.")
    is_on_its_own = not configuration.settings.confine and sys.platform == "linux"
    if runtime.name == "claude" and is_on_its_own and (problem := await bubblewrap_problem()):
        fixes.append(f"With `confine` off, Claude Code's shell has no sandbox at all: {problem}.")
    return Diagnosis("settings", "settings", "warning" if fixes else "ok", detail, "\n".join(fixes))


async def _git() -> Diagnosis:
    version = await _version_of("git")
    if version is None or tuple(map(int, version.split("."))) < OLDEST_GIT:
        raise Refused(f"{version or 'none'} was found.", "Install git 2.32 or later.")
    return Diagnosis("git", "git", "ok", version, version=version)


async def _sandbox(home: Home) -> Diagnosis:
    await try_sandbox(home)
    return Diagnosis("sandbox", "sandbox", "ok", "plugins are confined")


async def _confinement(home: Home) -> Diagnosis:
    if not load_configuration(home).settings.confine:
        detail = "agents, setup and checks run with all of your rights"
        return Diagnosis("sandbox", "confinement", "warning", detail, "ooo config set confine true")
    sandbox = await proven_sandbox(home)
    held = "agents, setup and checks" if sandbox.confines_agents else "setup and checks"
    return Diagnosis("sandbox", "confinement", "ok", f"{held} are confined, by {sandbox.name}")


async def _store(home: Home) -> Diagnosis:
    read_lock(home)
    settings = load_configuration(home).settings
    if not (settings.store or home.events.exists()):
        return Diagnosis("store", "store", "ok", f"nothing is stored yet in {home.path}")
    async with open_chosen_store(home, settings.with_flags(store_patience=0)) as store:
        return Diagnosis("store", "store", "ok", await store.verify())


def _plugins(home: Home, here: Path) -> list[Diagnosis]:
    """Nothing where all is well and there is no policy."""
    found: list[Diagnosis] = []
    # A damaged lock is reported with the store.
    with suppress(OuroborosError, OSError):
        found += _policy(home, here)
        found += [Diagnosis("plugins", "pins", "warning", each) for each in pin_notices(home, here)]
    for name in added_names(home):
        try:
            if (added := read_marketplace(home, name)).is_expired:
                detail = describe_expiry(name, added.expires_at)
                found.append(Diagnosis("marketplace", name, "warning", detail))
        except Unreadable as error:
            found.append(Diagnosis("marketplace", name, "problem", error.message, error.hint))
    return found


def _policy(home: Home, here: Path) -> Iterator[Diagnosis]:
    try:
        rules = policy.read_policy()
    except Unreadable as error:
        yield Diagnosis("policy", "policy", "problem", error.message, error.hint)
        return
    if not (path := policy.POLICY_FILE).exists():
        return
    if os.geteuid() and (os.access(path, os.W_OK) or os.access(path.parent, os.W_OK)):
        fix = "It and its folder should belong to root, and be read-only for others."
        yield Diagnosis("policy", "policy", "warning", f"you can change {path}", fix)
    else:
        yield Diagnosis("policy", "policy", "ok", f"{path} is in force")
    entries = entries_at(home, here)
    for name, entry in entries.items():
        plugin, is_required = load_plugin(home, entry), name in rules.required_checks
        if refusal := plugin.forbidden:
            status = "problem" if is_required else "warning"
            yield Diagnosis("plugin", name, status, refusal.message, refusal.hint)
        elif is_required and plugin.state != "trusted":
            detail = f"the policy requires this check, and it is not trusted but {plugin.state}"
            yield Diagnosis("plugin", name, "problem", detail, f"ooo plugin inspect {name}")
    for name in sorted(rules.required_checks.keys() - entries.keys()):
        detail = "the policy requires this check, and it is not installed"
        yield Diagnosis("plugin", name, "problem", detail, f"ooo plugin install {name}")


async def _cluster(home: Home) -> list[Diagnosis]:
    """Nothing unless a Temporal server is named."""
    try:
        settings = load_configuration(home).settings
    except (OuroborosError, OSError):
        return []  # The line on the settings says why.
    if not settings.uses_workers:
        return []
    checks = [
        _diagnosed("temporal", "server", _temporal(settings)),
        _diagnosed("temporal", "work remote", _work_remote(settings)),
    ]
    found = list(await asyncio.gather(*checks))
    if found[0].status == "ok":
        found.insert(1, await _diagnosed("temporal", "workers", _workers(settings)))
    return found


async def _temporal(settings: Settings) -> Diagnosis:
    require_extra()
    from ...kernel.cluster.server import connect

    await connect(settings)
    detail = f"{settings.temporal} answers, in the namespace `{settings.temporal_namespace}`"
    return Diagnosis("temporal", "server", "ok", detail)


async def _workers(settings: Settings) -> Diagnosis:
    from ...kernel.cluster.roll_call import call_roll, usable
    from ...kernel.cluster.server import connect

    server = await connect(settings)
    members = await call_roll(server)
    ours = usable(server, members)
    named = (f"{m.name} ({counted(m.slots, 'slot')}, {m.runtime}, {m.sandbox})" for m in ours)
    fixes = [f"{m.name} has version {m.version}, so it gets no step." for m in {*members} - {*ours}]
    fixes += [f"{m.name} confines nothing." for m in ours if m.sandbox == "none"]
    fixes += [f"{m.name} has no agent of its own." for m in ours if m.runtime == "none"]
    status = "warning" if fixes else "ok"
    return Diagnosis(
        "temporal", "workers", status, listed(named, 10), "\n".join(sorted(fixes)[:10])
    )


async def _work_remote(settings: Settings) -> Diagnosis:
    if not (remote := settings.work_remote):
        raise Refused("none is named.", "ooo config set work_remote URL_OR_FOLDER")
    if is_yet_to_be_made(remote):
        return Diagnosis("temporal", "work remote", "ok", f"the first run will make {remote}")
    await require_readable(remote)
    await require_writable(remote)
    return Diagnosis("temporal", "work remote", "ok", f"{without_login(remote)} takes pushes")


async def _exposing_branches(home: Home, here: Path) -> list[Diagnosis]:
    """Finds branches that hold uncommitted files, here and in every repository that had a run."""
    folders = {here}
    with suppress(OuroborosError, OSError):
        settings = load_configuration(home).settings
        if settings.store or home.events.exists():
            async with open_chosen_store(home, settings.with_flags(store_patience=0)) as store:
                folders |= await project_roots(store, "run")
    found: dict[object, list[Diagnosis]] = {}
    for folder in sorted(folders):
        with suppress(OuroborosError, OSError):
            project = await find_project(folder, home)
            if project and project.git_dir and project.git_dir not in found:
                branches = await exposing_branches(project)
                found[project.git_dir] = [_exposure(project.root, *each) for each in branches]
    return [finding for findings in found.values() for finding in findings]


def _exposure(root: Path, ref: str, paths: list[str]) -> Diagnosis:
    name = ref.split("/", 2)[2]
    secrets_first = sorted(paths, key=lambda path: not has_secret_name(path))
    detail = f"in {root}, it holds files that you never committed: {listed(secrets_first, 10)}"
    git = ["git", "-C", str(root)]
    if ref.startswith("refs/heads/"):
        fix = f"Do not push or merge it. Delete it: {shlex.join([*git, 'branch', '-D', name])}"
    else:
        remote, _, branch = name.partition("/")
        deletion = shlex.join([*git, "push", remote, "--delete", branch])
        fix = f"It has been pushed. Replace any secret in those files, and delete it: {deletion}"
    return Diagnosis("branch", one_line(name), "warning", one_line(detail), printable(fix))


async def _host(name: str, home: Home) -> Diagnosis:
    layout = layout_of(name, home)
    changes = plan(layout, "force")
    if not changes:
        return Diagnosis("host", name, "ok", "set up")
    force = " --force" if any(each.needs_backup for each in changes) else ""
    state = "out of date" if is_registered(layout) else "not set up"
    detail = "it has another Ouroboros" if force else state
    return Diagnosis("host", name, "warning", detail, f"ooo setup --runtime {name}{force}")
