"""A copy's own `.git`: the user's HEAD, index, branches and tags. We never read it back.

`git worktree` would share our configuration and refs with the agent.
"""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ...files import remove_tree, write_atomically
from ...frozen import Frozen
from ..changes import Change, Entry
from ..git import Git, GitError, as_records
from ..paths import folders_holding
from ..project import Project, last_commit
from ..repository import Repository, set_entries

_STATE_FILE = "user-git-state.json"
# Nothing that starts a program, and nothing that could hold a token.
_CARRIED = re.compile(
    r"user\.(name|email)|core\.(autocrlf|eol|filemode|abbrev)"
    r"|remote\..+\.(url|fetch)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)"
)
_LOGIN_IN_URL = re.compile(r"(?<=https://)[^/]*@|(?<=http://)[^/]*@")
_IDENTITY = [("user.name", "Ouroboros"), ("user.email", "ouroboros@localhost")]
# The keys that would sign are hidden.
_FIXED = [("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("gc.auto", "0")]


class Refs(Frozen):
    """A repository's branches and tags, and the settings that go with them."""

    head: str
    """As `.git/HEAD` has it."""
    packed: str
    """As `.git/packed-refs` has them."""
    symbolic: tuple[tuple[str, str], ...] = ()
    settings: tuple[tuple[str, str], ...] = ()


class Nested(Frozen):
    """A submodule, or another repository inside the project. The snapshot has its files."""

    path: str
    refs: Refs
    objects: Path
    index: Path


class GitState(Frozen):
    """The user's repository, as it was when the run began."""

    refs: Refs
    staged: tuple[tuple[str, Entry], ...] = ()
    """Where the user's index differs from the snapshot."""
    skipped: tuple[str, ...] = ()
    """Marked `assume-unchanged`, or `skip-worktree` as a sparse checkout does."""
    excludes_file: str | None = None
    nested: tuple[Nested, ...] = ()

    @property
    def object_folders(self) -> list[Path]:
        return [each.objects for each in self.nested]


async def git_state(project: Project, repository: Repository, base: str) -> GitState:
    """Kept with the run, so that a resume sees what the start saw."""
    if (file := repository.path / _STATE_FILE).exists():
        return GitState.model_validate(json.loads(file.read_bytes()))
    state = await _read_state(project, repository, base)
    keep_git_state(repository, state)
    return state


def keep_git_state(repository: Repository, state: GitState) -> None:
    # Not pydantic's own JSON, which refuses a file name that is not UTF-8.
    write_atomically(repository.path / _STATE_FILE, json.dumps(state.to_json()).encode())


async def _read_state(project: Project, repository: Repository, base: str) -> GitState:
    folders = sorted(each[:-1] for each in folders_holding(await repository.files(base)) if each)
    inner = [path for path in folders if os.path.lexists(f"{project.root}/{path}/.git")]
    nested = tuple(filter(None, [await _read_nested(project.root, path) for path in inner]))
    if not project.git_dir:
        refs = Refs(head="ref: refs/heads/main", packed=f"{base} refs/heads/main\n")
        return GitState(refs=refs, nested=nested)
    git = Git(project.root)
    refs, commit, flags, excludes = await asyncio.gather(
        _read_refs(git),
        last_commit(project),
        git.records("ls-files", "-z", "-v"),
        git.attempt("config", "core.excludesFile"),
    )
    if not commit:
        # The snapshot stands in, so that `git diff HEAD` shows the work.
        refs = refs.but(packed=f"{refs.packed}{base} {refs.head.removeprefix('ref: ')}\n")
    return GitState(
        refs=refs,
        staged=await _index_against(git, repository, base) if commit else (),
        skipped=tuple(record[2:] for record in flags if record[0] in "Ssh"),
        excludes_file=os.fsdecode(excludes.stdout).strip() or None,
        nested=nested,
    )


async def _read_nested(root: Path, path: str) -> Nested | None:
    git = Git(root / path)
    asked = ("--show-toplevel", "--git-path", "objects", "--git-path", "index")
    with suppress(GitError):
        top, objects, index = (await git.line("rev-parse", "--path-format=absolute", *asked)).split(
            "\n"
        )
        if Path(top) == git.cwd:
            return Nested(
                path=path, refs=await _read_refs(git), objects=Path(objects), index=Path(index)
            )
    return None


async def _read_refs(git: Git) -> Refs:
    kinds = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes")
    named, listing, records = await asyncio.gather(
        git.attempt("symbolic-ref", "--quiet", "HEAD"),
        git.line("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *kinds),
        git.records("config", "-z", "--list"),
    )
    branch = os.fsdecode(named.stdout).strip()
    rows = [line.split(" ") for line in listing.split("\n") if line]
    pairs = (record.partition("\n") for record in records)
    return Refs(
        head=f"ref: {branch}" if branch else await git.line("rev-parse", "HEAD"),
        packed="".join(f"{commit} {name}\n" for commit, name, target in rows if not target),
        symbolic=tuple((name, target) for _, name, target in rows if target),
        settings=tuple(
            (key, _LOGIN_IN_URL.sub("", value))
            for key, _, value in pairs
            if _CARRIED.fullmatch(key)
        ),
    )


async def _index_against(
    git: Git, repository: Repository, base: str
) -> tuple[tuple[str, Entry], ...]:
    # Quoted, since a colon would end the path.
    objects = _quoted(str(repository.path / "objects"))
    options = ("--cached", "-z", "--no-renames", "--ignore-submodules=none")
    records = await git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=objects).records(
        "diff-index", *options, base
    )
    headers = (header.split() for header in records[::2])
    return tuple(
        (path, Entry(mode, blob))
        for (_, mode, _, blob, status), path in zip(headers, records[1::2], strict=True)
        if status != "U"
    )


async def make_git_folder(
    root: Path,
    index: Path,
    repository: Repository,
    project: Project,
    state: GitState,
    work: Sequence[Change],
    unseen: Iterable[str],
) -> None:
    """`index` describes the files on disk. Git will show `work` as uncommitted changes.

    `unseen` are files that we changed ourselves, which git is to show as unchanged.
    """
    folder = root / ".git"
    _write_repository(folder, state.refs, repository.path / "objects", project.object_format)
    for each in state.nested:
        inner = root / each.path
        if inner.is_dir() and inner.resolve() == inner:
            _write_repository(inner / ".git", each.refs, each.objects, project.object_format)
            with suppress(FileNotFoundError):
                shutil.copyfile(each.index, inner / ".git" / "index")
    for name in ("shallow", "info/exclude"):
        if (repository.path / name).exists():
            shutil.copyfile(repository.path / name, folder / name)
    # With its time stamp, by which git tells whether it can trust the entries.
    shutil.copy2(index, folder / "index")
    git = repository.on_folder(root, folder / "index")
    entries = {change.path: change.old for change in work} | dict(state.staged)
    if entries:
        await set_entries(git, entries.items())
    changed = {change.path for change in work}
    skipped = {*state.skipped} - changed | {*unseen} - entries.keys()
    if skipped:
        await git("update-index", "-z", "--skip-worktree", "--stdin", stdin=as_records(skipped))


def _write_repository(folder: Path, refs: Refs, objects: Path, object_format: str) -> None:
    remove_tree(folder)
    for name in ("", "refs", "refs/heads", "info", "objects", "objects/info"):
        (folder / name).mkdir()
    for name, _ in refs.symbolic:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    files = {
        "config": _config(refs, object_format),
        "HEAD": f"{refs.head}\n",
        "packed-refs": refs.packed,
        "objects/info/alternates": f"{objects}\n",
        **{name: f"ref: {target}\n" for name, target in refs.symbolic},
    }
    for name, text in files.items():
        (folder / name).write_bytes(os.fsencode(text))


def _config(refs: Refs, object_format: str) -> str:
    settings = [("core.repositoryformatversion", "0" if object_format == "sha1" else "1")]
    settings += [] if object_format == "sha1" else [("extensions.objectformat", object_format)]
    lines: list[str] = []
    for key, value in (*settings, *_IDENTITY, *refs.settings, *_FIXED):
        section, *middle, name = key.split(".")
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{heading}]\n{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
