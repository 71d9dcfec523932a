"""A copy's own `.git`: the user's HEAD, index, branches and tags. We never read it back.

`git worktree` would share our configuration and refs with the agent.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...files import remove_tree, write_atomically
from ...frozen import Frozen
from ..git import Git, as_records
from ..project import Project, last_commit
from ..repository import Change, Entry, Repository, set_entries

# Nothing that starts a program, and nothing that could hold a token.
_CARRIED = re.compile(
    r"user\.(name|email)|core\.(autocrlf|eol|filemode|abbrev)"
    r"|remote\..+\.(url|fetch)|branch\..+\.(remote|merge)"
)
_LOGIN_IN_URL = re.compile(r"(?<=https://)[^/]*@|(?<=http://)[^/]*@")
_IDENTITY = [("user.name", "Ouroboros"), ("user.email", "ouroboros@localhost")]
# The keys that would sign are hidden.
_FIXED = [("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("gc.auto", "0")]


class GitState(Frozen):
    """The user's repository, as it was when the run began."""

    head: str
    """As `.git/HEAD` has it."""
    refs: str
    """As `.git/packed-refs` has them."""
    settings: tuple[tuple[str, str], ...] = ()
    staged: tuple[tuple[str, Entry], ...] = ()
    """Where the user's index differs from the snapshot."""
    skipped: tuple[str, ...] = ()
    """Marked `skip-worktree`, as a sparse checkout does."""
    excludes_file: str | None = None


async def git_state(project: Project, repository: Repository, base: str) -> GitState:
    """Kept with the run, so that a resume sees what the start saw."""
    file = repository.path / "user-git-state.json"
    if file.exists():
        return GitState.model_validate(json.loads(file.read_bytes()))
    state = await _read_state(project, repository, base)
    # Not pydantic's own JSON, which refuses a file name that is not UTF-8.
    write_atomically(file, json.dumps(state.to_json()).encode())
    return state


async def _read_state(project: Project, repository: Repository, base: str) -> GitState:
    if not project.git_dir:
        return GitState(head="ref: refs/heads/main", refs=f"{base} refs/heads/main\n")
    git = Git(project.root)
    named = (await git.attempt("symbolic-ref", "--quiet", "HEAD")).stdout
    branch, commit = os.fsdecode(named).strip(), await last_commit(project)
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    refs = os.fsdecode(await git("for-each-ref", "--format=%(objectname) %(refname)", *kinds))
    records = await git.records("config", "-z", "--list")
    pairs = [(key, value) for key, _, value in (record.partition("\n") for record in records)]
    flags = await git.records("ls-files", "-z", "-t")
    return GitState(
        head=f"ref: {branch}" if branch else str(commit),
        # Before the first commit the snapshot stands in, so that `git diff HEAD` shows the work.
        refs=refs if commit else f"{refs}{base} {branch}\n",
        settings=tuple(
            (key, _LOGIN_IN_URL.sub("", value)) for key, value in pairs if _CARRIED.fullmatch(key)
        ),
        staged=await _index_against(git, repository, base) if commit else (),
        skipped=tuple(record[2:] for record in flags if record.startswith("S ")),
        excludes_file=dict(pairs).get("core.excludesfile"),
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


async def lend_git_folder(
    root: Path,
    index: Path,
    repository: Repository,
    project: Project,
    state: GitState,
    work: Sequence[Change],
    unseen: Iterable[str],
) -> None:
    """`index` is that of the files on disk. `work` then stands uncommitted, as once applied.

    `unseen` are files that we changed ourselves.
    """
    folder = root / ".git"
    remove_tree(folder)
    for name in ("objects/info", "refs/heads", "info"):
        (folder / name).mkdir(parents=True)
    (folder / "config").write_bytes(os.fsencode(_config(state, project.object_format)))
    (folder / "HEAD").write_bytes(os.fsencode(f"{state.head}\n"))
    (folder / "packed-refs").write_bytes(os.fsencode(state.refs))
    (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{repository.path}/objects\n"))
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


def _config(state: GitState, object_format: str) -> str:
    settings = [("core.repositoryformatversion", "0" if object_format == "sha1" else "1")]
    settings += [] if object_format == "sha1" else [("extensions.objectformat", object_format)]
    lines: list[str] = []
    for key, value in (*settings, *_IDENTITY, *state.settings, *_FIXED):
        section, *middle, name = key.split(".")
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{heading}]\n{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
