"""What the project's files are in a commit, and which of them a check relies on."""

from collections.abc import Collection

from ..redaction.project import learn_project_secrets
from ..seed.model import Check
from ..workspace.project import Project
from ..workspace.repository import Repository
from .check_files import check_files, deciding_script, is_shell_script, named_files, words_of

MAX_SCRIPT_BYTES = 64_000


class Trees:
    def __init__(self, repository: Repository, project: Project) -> None:
        self.repository = repository
        self.project = project
        self._check_files: dict[tuple[Check, str], list[str]] = {}
        # Every check and every judgement is of these trees, in a new run or a resumed one.
        learn_project_secrets(project.root)

    async def files(self, commit: str) -> dict[str, str]:
        """By path from the project's folder, each with the id of its content."""
        files = await self.repository.files(commit, self.project.prefix)
        return {path: entry.blob for path, entry in files.items()}

    async def changed(self, old: str, new: str, among: Collection[str] | None = None) -> list[str]:
        if among is not None and not among:
            return []
        before, after = await self.files(old), await self.files(new)
        paths = before.keys() | after.keys() if among is None else among
        return sorted(path for path in paths if before.get(path) != after.get(path))

    async def check_files(self, check: Check, commit: str) -> list[str]:
        """The tests and runner settings in the commit that steer the check."""
        if (check, commit) not in self._check_files:
            self._check_files[check, commit] = await self._find_check_files(check, commit)
        return self._check_files[check, commit]

    async def _find_check_files(self, check: Check, commit: str) -> list[str]:
        files = await self.files(commit)
        own = {file.path for file in check.files}
        words = words_of(check.command or "")
        scripts: set[str] = set()
        # A script that the command names may be what starts the test runner.
        for script in filter(is_shell_script, named_files(words, files)):
            content = (await self.repository.read(files[script]))[:MAX_SCRIPT_BYTES]
            if check_files(inner := words_of(content.decode(errors="replace")), files):
                words, scripts = words | inner, scripts | {script}
        return sorted({*scripts, *check_files(words, [*files, *own])} - own)

    async def altered_tests(self, check: Check, base: str, commit: str) -> list[str]:
        # Both sides, so that a deleted test counts, and a script that no longer runs the tests.
        relied_on = {*await self.check_files(check, base), *await self.check_files(check, commit)}
        if not check.assertion and (script := deciding_script(check.command or "")):
            relied_on |= {script} - {file.path for file in check.files}
        return await self.changed(base, commit, relied_on)
