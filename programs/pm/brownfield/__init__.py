"""`ooo brownfield`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.files import given_path
from ....kernel.store.aggregates import Journal
from ....kernel.text import one_line
from .state import BROWNFIELD, LIST_ID, KnownRepos, NumberedRepo, Repo, RepoListing, ReposChanged

_DEPENDENCIES = ("node_modules", "vendor", "venv", "site-packages", "target", "Library")
LEVELS = 2

_Journal = Journal[KnownRepos, ReposChanged]
_ByPath = dict[str, Repo]


async def scan(context: Context, *, root: str | None) -> Result:
    journal, repos = await _open(context)
    for path in find_repositories(_folder(context, root or "~"), LEVELS):
        repos.setdefault(str(path), Repo(path=str(path), name=path.name))
    present = (repo for repo in repos.values() if Path(repo.path).is_dir())
    return await _save(journal, "scan", present)


async def add(
    context: Context,
    *,
    path: str,
    name: str | None,
    desc: str | None,
    default: bool,
    no_default: bool,
) -> Result:
    journal, repos = await _open(context)
    folder = _folder(context, path)
    repo = repos.get(str(folder)) or Repo(path=str(folder), name=folder.name)
    repos[repo.path] = repo = repo.but(
        name=name or repo.name,
        desc=desc or repo.desc,
        is_default=(default or repo.is_default) and not no_default,
    )
    saved = await _save(journal, "register", repos.values())
    return Result(saved.data | {"repo": repo.to_json()}, saved.text)


async def default(context: Context, *, repos: Sequence[str]) -> Result:
    journal, known = await _open(context)
    if not repos:
        return _result("query", known.values(), default_only=True)
    words = [word.strip() for each in repos for word in each.split(",") if word.strip() != "none"]
    chosen = {_find(context, known, word) for word in words if word}
    marked = (repo.but(is_default=path in chosen) for path, repo in known.items())
    return await _save(journal, "set_defaults", marked)


async def list(context: Context, *, default_only: bool, offset: int, limit: int | None) -> Result:
    _, repos = await _open(context)
    part = slice(offset, None if limit is None else offset + limit)
    return _result("query", repos.values(), default_only, part)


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


def _find(context: Context, repos: _ByPath, word: str) -> str:
    as_path = str(given_path(context.cwd, word).resolve())
    numbered = enumerate(repos.items(), start=1)
    found = [path for n, (path, repo) in numbered if word in (str(n), repo.name) or path == as_path]
    if len(found) != 1:
        problem = "names several repositories" if found else "is not on the list"
        raise BadInput(
            f"`{one_line(word)}` {problem}.", "`ooo brownfield list` gives their numbers."
        )
    return found[0]


async def _open(context: Context) -> tuple[_Journal, _ByPath]:
    journal = await BROWNFIELD.open(context.store, LIST_ID)
    return journal, {repo.path: repo for repo in journal.state.repos} if journal.sequence else {}


async def _save(journal: _Journal, action: str, repos: Iterable[Repo]) -> Result:
    await journal.record(ReposChanged(repos=tuple(repos)))
    return _result(action, journal.state.repos)


def _result(
    action: str, repos: Iterable[Repo], default_only: bool = False, part: slice | None = None
) -> Result:
    every = tuple(NumberedRepo(**dict(repo), index=n) for n, repo in enumerate(repos, start=1))
    defaults = tuple(repo for repo in every if repo.is_default)
    shown = (defaults if default_only else every)[part or slice(None)]
    lines = [
        f"{repo.index:>3} {'*' if repo.is_default else ' '} "
        + one_line(f"{repo.name}: {repo.path} {repo.desc}")
        for repo in shown
    ]
    listing = RepoListing(
        action=action, count=len(shown), total=len(every), repos=shown, defaults=defaults
    )
    nothing = "None is a default." if every else "None is known. `ooo brownfield scan` finds them."
    return Result(listing.to_json(), "\n".join(lines) or nothing)
