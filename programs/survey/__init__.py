"""A bounded look at the project, for a model: a map, and the code that the goal leads to."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...kernel.home import Home
from ...kernel.process import find_executable
from ...kernel.prompts import render_prompt
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.workspace.project import Project
from ...kernel.workspace.snapshots import list_project_files
from ...kernel.workspace.toolchains import detect_commands
from .instructions import read_instructions
from .overview import list_definitions, list_folders
from .passages import Passage, excerpts_of
from .ranking import SHARES, fitting, most_used, rank, size_of
from .sources import Role, Sources, files_named_in, is_code

# In bytes: for a call that has to find the code, one that works from it, and one that refers to it.
FULL = 38_000
MEDIUM = 24_000
BRIEF = 8_000
LOOKED_UP = 16_000
_FOLDERS, _DEFINITIONS, _INSTRUCTIONS, _A_GUIDE = 2000, 2000, 3000, 600
# A document that the goal names may be the whole specification, so it has room of its own.
_DOCUMENTS = 60_000

_MANIFESTS = re.compile(
    r"go\.mod|Cargo\.toml|(package|tsconfig|composer)\.json|pyproject\.toml|setup\.py|pom\.xml"
    r"|(requirements|CMakeLists)\.txt|build\.gradle(\.kts)?|Gemfile|mix\.exs|Makefile"
)
_TOOLS = ("python3", "python", "pytest", "uv", "node", "npm", "go", "cargo", "java", "cc", "make")
_ANY_ROLE: dict[Role, float] = dict.fromkeys(SHARES, 1)


class Survey:
    def __init__(self, folder: Path, paths: Iterable[str], goal: str) -> None:
        """`paths` are the folder's files that git does not ignore. It can take seconds."""
        self._sources = sources = Sources(folder, paths)
        self.files = sources.files
        passages, self._named = self._passages_for(goal)
        self._ranked = rank(passages, goal, self._named)
        self._everything = passages
        self._overview = render_prompt(
            __file__,
            "overview",
            files=self.files,
            folders=list_folders(sources.listed, _FOLDERS),
            definitions=list_definitions(passages, _DEFINITIONS),
            instructions=read_instructions(folder, self.files, _INSTRUCTIONS, root=None),
            guides=self._guides(),
            commands=detect_commands(folder) if self.files else {},
            tools=[tool for tool in _TOOLS if find_executable(tool)],
        )

    def passages(self, size: int = FULL) -> list[Passage]:
        """Those that fit beside the overview. A small project is shown whole."""
        room = size - len(self._overview.encode())
        documents = [p for f in self._named if not is_code(f) for p in self._sources.passages(f)]
        chosen = fitting(documents, _DOCUMENTS, _ANY_ROLE) if size > BRIEF else []
        rest = _without(self._everything, chosen)
        if size_of(rest) <= room:
            return chosen + rest
        found = fitting(_without(self._ranked, chosen), room, SHARES)
        found += fitting(_without(self._ranked, chosen + found), room - size_of(found), _ANY_ROLE)
        if (spare := room // 2 - size_of(found)) > 0:
            found += fitting(_without(most_used(rest), found), spare, _ANY_ROLE)
        return chosen + found

    def describe(self, size: int = FULL) -> str:
        return self.describe_with(self.passages(size))

    def describe_with(self, passages: Iterable[Passage]) -> str:
        """Its start is the same in every call about a project, so that providers can cache it."""
        return f"{self._overview}\n{show(passages)}"

    def look_up(self, wanted: Sequence[str], shown: Sequence[Passage]) -> list[Passage]:
        """Each of `wanted` is a path, a name or some words, and gets an equal share of the room."""
        files = set(self._sources.readable)
        searched = [query for query in wanted if query not in files]
        passages = self._passages_for("\n".join(searched))[0] if searched else []
        found: list[Passage] = []
        for query in wanted:
            if query in files:
                ranked = self._sources.passages(query)
            else:
                named = files_named_in(query, self._sources.readable)
                ranked = sorted(rank(passages, query, named), key=lambda p: p.path not in named)
            new = _without(ranked, [*shown, *found])
            found += fitting(new, LOOKED_UP // len(wanted), _ANY_ROLE)
        return found

    def _passages_for(self, query: str) -> tuple[list[Passage], list[str]]:
        named = files_named_in(query, self._sources.readable)[:20]
        paths = dict.fromkeys([*self._sources.worth_searching(query), *named])
        return [passage for path in paths for passage in self._sources.passages(path)], named

    def _guides(self) -> dict[str, str]:
        """How the README and the manifest begin, which tells what kind of project it is."""
        readme = next((path for path in self.files if path.upper().startswith("README")), None)
        paths = filter(None, [readme, next(filter(_MANIFESTS.fullmatch, self.files), None)])
        return {path: _opening(self._sources.passages(path)) for path in paths}


def show(passages: Iterable[Passage]) -> str:
    return render_prompt(__file__, "passages", excerpts=excerpts_of(passages))


async def survey_project(project: Project | None, home: Home, goal: str) -> Survey:
    """With no project, there is only the machine to describe."""
    if project is None:
        return Survey(Path(), (), goal)
    learn_project_secrets(project.root)
    files = await list_project_files(project, home)
    return await asyncio.to_thread(Survey, project.folder, files, goal)


def is_brownfield(project: Project | None, survey: Survey) -> bool:
    """Whether there is something to fit into. An empty repository or a folder of notes is not."""
    if project is None or not survey.files:
        return False
    has_code = any(is_code(path) or _MANIFESTS.fullmatch(path) for path in survey.files)
    return bool(project.git_dir) or has_code


def _without(passages: Iterable[Passage], shown: Iterable[Passage]) -> list[Passage]:
    places = {(each.path, each.first) for each in shown}
    return [each for each in passages if (each.path, each.first) not in places]


def _opening(passages: Sequence[Passage]) -> str:
    """Without the lines that hold links, which at the top are badges and sponsors."""
    lines = "".join(passage.text for passage in passages[:2]).split("\n")
    text = "\n".join(line for line in lines if line.strip() and "://" not in line) + "\n"
    return text[: text.rfind("\n", 0, _A_GUIDE) + 1]
