"""What the project's files are in a commit, and which of them a check relies on."""

import asyncio
from collections.abc import Collection

from ..redaction.project import learn_project_secrets
from ..seed.model import Check
from ..workspace.project import Project
from ..workspace.repository import ABSENT, Repository
from .check_files import check_files, deciding_script, is_shell_script, named_files, words_of

MAX_SCRIPT_BYTES = 64_000
_REMEMBERED = 8


class Trees:
    def __init__(self, repository: Repository, project: Project) -> None:
        self.repository = repository
        self.project = project
        self._recent: dict[str, dict[str, str]] = {}
        self._listing = asyncio.Lock()
        self._check_files: dict[tuple[Check, str], list[str]] = {}
        # Every check and every judgement is of these trees, in a new run or a resumed one.
        learn_project_secrets(project.root)

    async def files(self, commit: str) -> dict[str, str]:
        """By path from the project's folder, each with the id of its content."""
        async with self._listing:
            files = self._recent.pop(commit, None)
            if files is None:
                files = await self._list(commit)
            self._recent[commit] = files
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return files

    async def _list(self, commit: str) -> dict[str, str]:
        """By how it differs from one that is known, which in a large project is far quicker."""
        prefix = self.project.prefix
        if not self._recent:
            entries = await self.repository.files(commit, prefix)
            return {path: entry.blob for path, entry in entries.items()}
        known, files = next(reversed(self._recent.items()))
        files, has_new_paths = dict(files), False
        for path, old, new in await self.repository.changes(known, commit):
            if path.startswith(prefix) and new.mode == ABSENT:
                del files[path.removeprefix(prefix)]
            elif path.startswith(prefix):
                files[path.removeprefix(prefix)] = new.blob
                has_new_paths |= old.mode == ABSENT
        return {path: files[path] for path in sorted(files)} if has_new_paths else files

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
