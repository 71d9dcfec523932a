"""A run's work on the user's HEAD, as `git add` would store it, with nothing else of the folder.

A snapshot holds the folder's own bytes: uncommitted files, a submodule's, those of LFS, and line
endings as they were checked out. Only what differs from it is the work.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..files import write_atomically
from ..redaction.secret_files import has_secret_name
from ..seed.patterns import is_covered
from ..text import listed, one_line
from .applying import Edit
from .branches import NoBranch, NothingToCommit
from .changes import ABSENT, SUBMODULE, SYMLINK, Change, Entry
from .git import MINDING_CASE, Git, as_records
from .merging import merge
from .project import Project
from .repository import Repository, set_entries
from .uncommitted import LFS_MARK, uncommitted_sources

_RULES = (".gitattributes", ".gitignore")
_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|(attributes|excludes)file)|filter\..*\.(clean|process))$"
)
_LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"


async def work_alone(
    project: Project,
    repository: Repository,
    head: str | None,
    work: Edit,
    artifacts: Collection[str],
) -> str:
    """Returns a tree. Raises NoBranch where the work cannot be told from what is uncommitted."""
    head = head or await repository.empty_tree()
    committed, changes = await repository.files(head), await repository.changes(*work)
    _refuse_submodules(committed, changes)
    files = committed | {path: new for path, _, new in await repository.changes(head, work.after)}
    named = (path for path in files if path.rpartition("/")[2] in _RULES)
    rules = {path: files[path] for path in named if files[path].mode != ABSENT}
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=repository.path) as scratch:
        adder = await _Adder.open(project, repository, Path(scratch), head, rules)
        new = {path: entry for path, _, entry in changes if entry.mode != ABSENT}
        folder = await adder.lay_out("new", new)
        wanted = {*committed, *await folder.records("ls-files", "-z", "-o", "--exclude-standard")}
        wanted |= _asked_for(changes, [project.prefix + path for path in artifacts])
        changes = [each for each in changes if each.path in wanted]
        if sources := await uncommitted_sources(project, repository, head, work, changes):
            raise NoBranch(f"it repeats what you have not committed, from {_named(sources)}.")
        theirs = await adder.add(folder, {path: entry for path, _, entry in changes})
        old = {c.path: c.old for c in changes if ABSENT not in (c.old.mode, c.new.mode)}
        base = await adder.add(await adder.lay_out("old", old), old) if old else head
        merged = await merge(repository, base=base, ours=head, theirs=theirs)
        if merged.tree is None:
            raise NoBranch(
                f"it builds on what you have not committed, in {_named(merged.conflicts)}."
            )
        if not await repository.changes(head, merged.tree):
            raise NothingToCommit("it changes no file that git would commit.")
        adder.store_lfs_objects()
    return merged.tree


@dataclass
class _Adder:
    """Git with the user's rules for line endings and for what is ignored, but with no filter."""

    project: Project
    repository: Repository
    scratch: Path
    head: str
    rules: Mapping[str, Entry]
    git: Git
    filters: Collection[str]
    """Those that the user has set up. Git passes over an attribute that names any other."""
    lfs_objects: dict[str, Path]

    @classmethod
    async def open(
        cls,
        project: Project,
        repository: Repository,
        scratch: Path,
        head: str,
        rules: Mapping[str, Entry],
    ) -> "_Adder":
        assert project.git_dir
        own = Repository(scratch / "git")
        await own.create(project.object_format)
        (own.path / "info" / "attributes").unlink()
        for name in ("info/attributes", "info/exclude"):
            if (project.git_dir / name).is_file():
                shutil.copyfile(project.git_dir / name, own.path / name)
        found = await Git(project.root).attempt("config", "-z", "--get-regexp", _SETTINGS)
        pairs = (each.partition("\n") for each in os.fsdecode(found.stdout).split("\0")[:-1])
        settings = {key: value if has_value else "true" for key, has_value, value in pairs}
        filters = {key[7:].rpartition(".")[0] for key in settings if key.startswith("filter.")}
        core = {key: value for key, value in settings.items() if key.startswith("core.")}
        git = own.git.using(GIT_OBJECT_DIRECTORY=repository.path / "objects")
        git = git.configured(core | MINDING_CASE)
        return cls(project, repository, scratch, head, rules, git, filters, {})

    async def lay_out(self, name: str, files: Mapping[str, Entry]) -> Git:
        """A work tree with just these files and the rules, whose index is the user's HEAD."""
        folder, index = self.scratch / name, self.scratch / f"{name}.index"
        folder.mkdir()
        tree = await self.repository.tree_of({**self.rules, **files})
        await self.repository.on_folder(folder, index)("read-tree", "--reset", "-u", tree)
        git = Git(folder, self.git.variables).using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)
        index.unlink(missing_ok=True)
        await git("read-tree", self.head)
        return git

    async def add(self, git: Git, files: Mapping[str, Entry]) -> str:
        present = [path for path in files if files[path].mode != ABSENT]
        await set_entries(git, ((path, files[path]) for path in files.keys() - present))
        regular = [path for path in present if files[path].mode != SYMLINK]
        asked = await git("check-attr", "-z", "--stdin", "filter", stdin=as_records(regular))
        for path, name in zip(regular, os.fsdecode(asked).split("\0")[2::3], strict=True):
            if name == "lfs":
                self._point_to(git.cwd / path)
            elif name in self.filters:
                problem = f"git stores {one_line(path)} through the filter `{one_line(name)}`"
                raise NoBranch(f"{problem}, and we run nothing that a repository defines.")
        await git("update-index", "-z", "--add", "--replace", "--stdin", stdin=as_records(present))
        return await git.line("write-tree", "--missing-ok")

    def store_lfs_objects(self) -> None:
        assert self.project.git_dir
        for oid, file in self.lfs_objects.items():
            stored = self.project.git_dir / "lfs" / "objects" / oid[:2] / oid[2:4] / oid
            if not stored.exists():
                write_atomically(stored, file.read_bytes(), 0o666)

    def _point_to(self, file: Path) -> None:
        """What the filter of LFS does. It leaves alone an empty file, and a pointer."""
        content = file.read_bytes()
        if content and not content.startswith(LFS_MARK):
            oid = hashlib.sha256(content).hexdigest()
            if file.is_relative_to(self.scratch / "new"):
                self.lfs_objects[oid] = Path(shutil.copyfile(file, self.scratch / oid))
            file.write_text(_LFS_POINTER.format(oid=oid, size=len(content)))


def _refuse_submodules(committed: Mapping[str, Entry], changes: Sequence[Change]) -> None:
    submodules = {path for path, entry in committed.items() if entry.mode == SUBMODULE}
    folders = {str(folder) for each in changes for folder in PurePosixPath(each.path).parents}
    if entered := sorted(submodules & folders):
        raise NoBranch(f"it changes files in the submodule {_named(entered)}.")


def _asked_for(changes: Sequence[Change], artifacts: Collection[str]) -> set[str]:
    """New files that the Seed names count even where git ignores them."""
    added = (each.path for each in changes if each.old.mode == ABSENT)
    return {path for path in added if is_covered(path, artifacts) and not has_secret_name(path)}


def _named(paths: Iterable[str]) -> str:
    return listed(map(one_line, paths))
