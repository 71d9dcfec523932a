"""A bounded look at the project, for the model. It holds no ignored or secret file."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..kernel.home import Home
from ..kernel.process import find_executable
from ..kernel.prompts import render_prompt
from ..kernel.redaction import redact_text
from ..kernel.redaction.project import learn_project_secrets
from ..kernel.redaction.secret_files import has_secret_name, may_be_secret
from ..kernel.workspace.project import Project
from ..kernel.workspace.snapshots import list_project_files
from ..kernel.workspace.toolchains import detect_commands

MAX_LISTED = 300
MAX_FOLDERS = 40
MAX_CHARACTERS_A_FILE = 8000
MAX_CHARACTERS = 60_000
_LONGEST_SECRET = 16_000

_GUIDES = re.compile(
    r"(README|AGENTS|CLAUDE|CONTRIBUTING)(\.\w+)?|pyproject\.toml|requirements\.txt|package\.json"
    r"|Cargo\.toml|go\.mod|Makefile|Gemfile|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt"
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|c|h|cpp|cs|php|exs?|sh|html|md)$")
_MARKERS = re.compile(
    r"go\.(mod|sum)|Cargo\.toml|(package|tsconfig|composer)\.json|pyproject\.toml|setup\.py|pom\.xml"
    r"|(requirements|CMakeLists)\.txt|build\.gradle(\.kts)?|Gemfile|mix\.exs|Makefile"
)
_TOOLS = ("python3", "python", "pytest", "uv", "node", "npm", "go", "cargo", "java", "cc", "make")


@dataclass(frozen=True)
class Survey:
    files: list[str]
    """All of them, those nearest the top first."""
    excerpts: dict[str, str]
    tools: list[str]
    commands: dict[str, str]
    """How the project is linted, built and tested, as far as its files tell."""

    @property
    def listing(self) -> str:
        """The first files by name, and the folders that hold the rest."""
        shown = [path for path in self.files if not has_secret_name(path)]
        rest = Counter(PurePosixPath(*Path(path).parent.parts[:2]) for path in shown[MAX_LISTED:])
        folders = [f"and {n:,} more under {name}/" for name, n in rest.most_common(MAX_FOLDERS)]
        return "\n".join(shown[:MAX_LISTED] + folders)

    def describe(self) -> str:
        return render_prompt(__file__, "survey", survey=self)


def survey_folder(folder: Path, paths: Iterable[str], goal: str) -> Survey:
    """`paths` are the folder's files that git does not ignore."""
    files = sorted(paths, key=lambda path: (path.count("/"), path))
    excerpts: dict[str, str] = {}
    room = MAX_CHARACTERS
    for path in _worth_reading(files, goal)[:MAX_LISTED]:
        if room <= 0:
            break
        if not (folder / path).is_symlink():
            # A file that the goal names may be the whole specification.
            limit = room if _is_named(path, goal) else min(room, MAX_CHARACTERS_A_FILE)
            excerpts[path] = _excerpt(folder / path, limit)
            room -= len(excerpts[path])
    tools = [tool for tool in _TOOLS if find_executable(tool)]
    return Survey(files, excerpts, tools, detect_commands(folder) if files else {})


async def survey_project(project: Project | None, home: Home, goal: str) -> Survey:
    """With no project, there is only the machine to describe."""
    if project is None:
        return survey_folder(Path(), (), goal)
    learn_project_secrets(project.root)
    return survey_folder(project.folder, await list_project_files(project, home), goal)


def is_brownfield(project: Project | None, survey: Survey) -> bool:
    """Whether there is something to fit into. An empty repository or a folder of notes is not."""
    if project is None or not survey.files:
        return False
    code = (path for path in survey.files if _SOURCE.search(path) and not path.endswith(".md"))
    return bool(project.git_dir) or any(map(_MARKERS.fullmatch, survey.files)) or any(code)


def _worth_reading(files: list[str], goal: str) -> list[str]:
    """Those that the goal names, then the project's guides, then its source."""
    allowed = [path for path in files if not may_be_secret(path)]
    named = [path for path in allowed if _is_named(path, goal)]
    guides = filter(_GUIDES.fullmatch, allowed)
    return list(dict.fromkeys([*named, *guides, *filter(_SOURCE.search, allowed)]))


def _is_named(path: str, goal: str) -> bool:
    return "." in (name := PurePosixPath(path).name) and name in goal


def _excerpt(path: Path, limit: int) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = redact_text(file.read(limit + _LONGEST_SECRET))
    return text[:limit] + ("\n[cut here]" if len(text) > limit else "")
