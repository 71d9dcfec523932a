"""What a worker has installed: one environment for each set of a project's dependency files."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ....kernel.evaluation.check_files import named_files, words_of
from ....kernel.files import remove_tree
from ....kernel.workspace.changes import Entry
from ....kernel.workspace.copies.preparing import Installed
from ....kernel.workspace.copies.requirements import NATIVE_SOURCE, is_dependency_file
from ....kernel.workspace.project import Project
from ....kernel.workspace.repository import Repository
from ..remote.messages import RunFacts

_CHOOSING_TOOLS = (".python-version", ".node-version", ".nvmrc", ".tool-versions")
_RUN_BY_A_SETUP = ("Makefile", "makefile", "GNUmakefile", "justfile", "Taskfile.yml")


@dataclass
class ProjectEnvironment:
    folder: Path
    project: Project
    """Its root takes the place of the user's folder, and holds only the deciding files."""
    installed: Installed


def deciding_files(facts: RunFacts, files: Mapping[str, Entry]) -> dict[str, Entry]:
    """Those that an install depends on, as far as can be told."""
    inside = [path.removeprefix(facts.prefix) for path in files if path.startswith(facts.prefix)]
    scripts = [*named_files(words_of(facts.setup), inside), *_RUN_BY_A_SETUP] if facts.setup else []
    named = {facts.prefix + path for path in scripts}

    def decides(path: str) -> bool:
        is_read = path in named or path.rpartition("/")[2] in _CHOOSING_TOOLS
        return is_read or is_dependency_file(path)

    return {path: entry for path, entry in files.items() if decides(path)}


def environment_key(facts: RunFacts, files: Mapping[str, Entry]) -> str:
    """An install may compile the project's sources, and looks for its packages."""
    native = [(path, entry) for path, entry in files.items() if NATIVE_SOURCE.search(path)]
    packages = [path for path in files if path.endswith("__init__.py") and path.count("/") <= 2]
    deciding = sorted(deciding_files(facts, files).items())
    about = repr([facts.project, facts.prefix, facts.setup, deciding, native, packages])
    return hashlib.sha256(os.fsencode(about)).hexdigest()[:12]


async def make_environment(
    folder: Path, facts: RunFacts, repository: Repository, files: Mapping[str, Entry]
) -> ProjectEnvironment:
    remove_tree(folder)
    # Under the user's name for it, since tools name a project by its folder.
    root = folder / "project" / (facts.root.name if facts.root.name != ".." else "project")
    project = Project(root=root, prefix=facts.prefix, object_format=facts.object_format)
    project.folder.mkdir(parents=True)
    tree = await repository.tree_of(deciding_files(facts, files))
    with repository.scratch_file() as index:
        await repository.on_folder(root, index)("read-tree", "--reset", "-u", tree)
    return ProjectEnvironment(folder, project, Installed(folder / "installed"))
