"""`ooo brownfield`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.files import given_path
from ....kernel.store import NewEvent, Stream
from ....kernel.text import one_line

# Each event holds the whole list, which is short.
_STREAM = Stream("brownfield", "repos")
_DEPENDENCIES = ("node_modules", "vendor", "venv", "site-packages", "target", "Library")
LEVELS = 2

Repos = dict[str, dict[str, Any]]
"""By path, in the order in which they were found, so that their numbers stay."""


async def scan(context: Context, *, root: str | None) -> Result:
    repos, version = await _load(context)
    for path in find_repositories(_folder(context, root or "~"), LEVELS):
        repos.setdefault(str(path), _entry(path))
    present = {path: repo for path, repo in repos.items() if Path(path).is_dir()}
    return await _save(context, "scan", present, version)


async def add(
    context: Context,
    *,
    path: str,
    name: str | None,
    desc: str | None,
    default: bool,
    no_default: bool,
) -> Result:
    repos, version = await _load(context)
    folder = _folder(context, path)
    given = {"name": name, "desc": desc, "is_default": default}
    repos.setdefault(str(folder), _entry(folder)).update({k: v for k, v in given.items() if v})
    if no_default:
        repos[str(folder)]["is_default"] = False
    saved = await _save(context, "register", repos, version)
    return Result(saved.data | {"repo": repos[str(folder)]}, saved.text)


async def default(context: Context, *, repos: Sequence[str]) -> Result:
    known, version = await _load(context)
    if not repos:
        return _result("query", known, default_only=True)
    words = [word.strip() for each in repos for word in each.split(",") if word.strip() != "none"]
    chosen = {_find(context, known, word) for word in words if word}
    marked = {path: repo | {"is_default": path in chosen} for path, repo in known.items()}
    return await _save(context, "set_defaults", marked, version)


async def list(context: Context, *, default_only: bool, offset: int, limit: int | None) -> Result:
    part = slice(offset, None if limit is None else offset + limit)
    return _result("query", (await _load(context))[0], default_only, part)


def find_repositories(folder: Path, levels: int) -> Iterator[Path]:
    with suppress(OSError):
        if (folder / ".git").exists() and folder != Path.home().resolve():
            yield folder
        elif levels:
            for child in sorted(folder.iterdir()):
                is_skipped = child.name.startswith(".") or child.name in _DEPENDENCIES
                if not is_skipped and not child.is_symlink() and child.is_dir():
                    yield from find_repositories(child, levels - 1)


def _folder(context: Context, given: str) -> Path:
    folder = given_path(context.cwd, given).resolve()
    if not folder.is_dir():
        raise BadInput(f"The folder {one_line(str(folder))} does not exist.")
    return folder


def _entry(path: Path) -> dict[str, Any]:
    return {"path": str(path), "name": path.name, "desc": "", "is_default": False}


def _find(context: Context, repos: Repos, word: str) -> str:
    as_path = str(given_path(context.cwd, word).resolve())
    numbered = enumerate(repos.items(), start=1)
    found = [
        path for n, (path, repo) in numbered if word in (str(n), repo["name"]) or path == as_path
    ]
    if len(found) != 1:
        problem = "names several repositories" if found else "is not on the list"
        raise BadInput(
            f"`{one_line(word)}` {problem}.", "`ooo brownfield list` gives their numbers."
        )
    return found[0]


async def _load(context: Context) -> tuple[Repos, int]:
    last = await context.store.last(_STREAM)
    return (last.payload["repos"], last.sequence) if last else ({}, 0)


async def _save(context: Context, action: str, repos: Repos, version: int) -> Result:
    event = NewEvent("brownfield.changed", {"repos": repos})
    await context.store.append(_STREAM, [event], expected=version)
    return _result(action, repos)


def _result(
    action: str, repos: Repos, default_only: bool = False, part: slice | None = None
) -> Result:
    every = [repo | {"index": n} for n, repo in enumerate(repos.values(), start=1)]
    defaults = [repo for repo in every if repo["is_default"]]
    shown = (defaults if default_only else every)[part or slice(None)]
    lines = [
        f"{repo['index']:>3} {'*' if repo['is_default'] else ' '} "
        + one_line(f"{repo['name']}: {repo['path']} {repo['desc']}")
        for repo in shown
    ]
    data = {
        "action": action,
        "count": len(shown),
        "total": len(every),
        "repos": shown,
        "defaults": defaults,
    }
    nothing = "None is a default." if every else "None is known. `ooo brownfield scan` finds them."
    return Result(data, "\n".join(lines) or nothing)
