"""Adds the written tests and the Seed to work that has passed, if all still holds with them."""

from collections.abc import Collection, Sequence
from posixpath import normpath

from ....kernel.evaluation.checks import path_problem
from ....kernel.redaction import redact_prompt
from ....kernel.seed.files import dump_seed
from ....kernel.seed.model import CheckFile
from ....kernel.seed.patterns import is_covered
from ....kernel.text import listed, one_line
from ....kernel.workspace.changes import Entry
from ....kernel.workspace.merging import with_entries
from .contract import KeepResult, KeepStep
from .worker import Worker


async def keep(step: KeepStep, worker: Worker) -> KeepResult:
    present = await worker.trees.files(step.commit)
    groups = [[file.but(path=normpath(file.path)) for file in group] for group in step.tests]
    barred = [f.path for group in groups for f in group if is_covered(f.path, step.protected)]
    if barred := [path for path in barred if path not in present]:
        worker.onlooker.warn(f"{listed(barred)} is not delivered, for its path is protected.")
    tests = _with_free_paths(groups, [*present, *barred])
    both = (*tests, *_seed_file(step, [*present, *(file.path for file in tests)]))
    # A linter may object to either kind, which is no reason to do without the other.
    for files in dict.fromkeys([both, tests, _seed_file(step, present)]):
        if not files:
            continue
        commit, paths = await _commit_with(files, step.commit, worker), [f.path for f in files]
        if not (problem := await _first_problem(step, commit, worker)):
            return KeepResult(commit=commit, paths=tuple(paths))
        worker.onlooker.warn(f"{listed(paths)} cannot be delivered as well, for {problem}.")
    return KeepResult(commit=step.commit, paths=())


def _seed_file(step: KeepStep, files: Collection[str]) -> tuple[CheckFile, ...]:
    """With each written check that can run on these files. A secret keeps the Seed at home."""
    if step.seed is None or path_problem(step.seed_path, files):
        return ()
    written = {
        each.subject.id: each.subject.check
        for each in step.checks
        if each.subject.source in ("model", "user")
    }
    criteria = [
        each.but(verify_command=check.command, output_assertion=check.assertion)
        if (check := written.get(each.id)) and all(normpath(f.path) in files for f in check.files)
        else each
        for each in step.seed.acceptance_criteria
    ]
    text = dump_seed(step.seed.but(acceptance_criteria=criteria))
    return (CheckFile(path=step.seed_path, content=text),) if redact_prompt(text) == text else ()


def _with_free_paths(
    groups: Sequence[Sequence[CheckFile]], present: Collection[str]
) -> tuple[CheckFile, ...]:
    """Nothing of the project's, of the work's or of another check's is replaced."""
    taken: dict[str, CheckFile] = {}
    for group in groups:
        new = [file for file in group if taken.get(file.path) != file]
        if not any(path_problem(file.path, [*present, *taken]) for file in new):
            taken |= {file.path: file for file in new}
    return tuple(taken.values())


async def _commit_with(files: Sequence[CheckFile], parent: str, worker: Worker) -> str:
    repository, entries = worker.trees.repository, list[tuple[str, Entry]]()
    for file in files:
        content = file.content.encode(errors="replace")
        blob = await repository.git.line("hash-object", "-w", "--stdin", stdin=content)
        mode = "100755" if content.startswith(b"#!") else "100644"
        entries.append((worker.trees.project.prefix + file.path, Entry(mode, blob)))
    tree = await with_entries(repository, parent, entries)
    return await repository.commit(tree, parent, "Keep what proves the work")


async def _first_problem(step: KeepStep, commit: str, worker: Worker) -> str:
    for check in step.checks:
        checked = await worker.examiner.examine(check.subject, check.rules, commit, check.occasion)
        if checked.result.outcome != "held":
            return f"{check.subject.id} then fails: {one_line(checked.result.problem, 200)}"
    return ""
