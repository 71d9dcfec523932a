"""Finds what the work did to a check's rules, and makes commits with the old or the new ones."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ..redaction import redact_text
from ..seed.model import Check, Criterion, Seed
from ..seed.patterns import is_covered
from ..workspace.changes import ABSENT, SYMLINK, Change, Entry
from ..workspace.merging import with_entries
from . import rule_files
from .check_files import deciding_script, named_files, words_of
from .rule_files import Rule, Scene
from .shared_files import reached, scripts_of, targets_of, with_original_rules
from .tests import TestRun
from .trees import MAX_SCRIPT_BYTES, Trees
from .verdicts import RuleChanges, Rules

_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn|bun)\b")
_MAKE = re.compile(r"\bmake\b")
_SCRIPT_DEPTH = 3
_LONGEST_CHANGE_SHOWN = 2500


@dataclass
class Restoration:
    """Paths lead from the project's folder."""

    changes: RuleChanges = field(default_factory=RuleChanges)
    original: dict[str, Entry] = field(default_factory=dict[str, Entry])
    """What takes the place of each changed rule, for the old rules to judge the new code."""
    new: dict[str, Entry] = field(default_factory=dict[str, Entry])
    """The rules as the work left them, for the new tests to be tried on the old code."""
    doubtful: dict[str, Entry] = field(default_factory=dict[str, Entry])
    """As they were: the changed files that may be rules, and may be the program."""


async def rules_outside_a_run(
    seed: Seed, criterion: Criterion, base: str | None, trees: Trees
) -> Rules:
    """No run has put the protected paths back. One that the base lacks is the work's to create."""
    patterns = {*seed.protected, *(p for each in seed.acceptance_criteria for p in each.protected)}
    files = await trees.files(base) if base and patterns else {}
    told = [seed.goal, *seed.constraints, criterion.description, *criterion.expected_artifacts]
    return Rules(
        may_change=seed.changeable,
        protected=tuple(p for p in sorted(patterns) if any(is_covered(f, [p]) for f in files)),
        told="\n".join(told),
    )


async def find_restoration(
    check: Check, rules: Rules, base: str, commit: str, seen: Collection[TestRun], trees: Trees
) -> Restoration:
    """`seen` is what the check's runners reported before and after the work."""
    prefix, own = trees.project.prefix, {file.path for file in check.files}
    work = [
        change._replace(path=change.path.removeprefix(prefix))
        for change in await trees.repository.changes(base, commit)
        if change.path.startswith(prefix) and change.path.removeprefix(prefix) not in own
    ]
    if not work or not check.command:
        return Restoration()
    scene = await _scene(check, rules.told, base, work, seen, trees)
    found, kinds = Restoration(), dict[str, Rule]()
    for change in work:
        kind = rule_files.rule_of(change.path, scene)
        if is_covered(change.path, rules.protected):
            kind = "script"
        original = kind and await _original_of(change, kind, scene, trees)
        if kind and original and original != change.new:
            found.original[change.path], kinds[change.path] = original, kind
        # A shared file can hold what new tests need, such as the script that starts them.
        if kind and kind != "inline tests":
            found.new[change.path] = change.new
    allowed = [path for path in kinds if is_covered(path, rules.may_change)]
    found.original = {p: entry for p, entry in found.original.items() if p not in allowed}
    old = {change.path for change in work if change.old.mode != ABSENT}
    found.doubtful = {
        change.path: change.old
        for change in work
        if change.path not in kinds
        and rule_files.is_doubtful(change.path, scene)
        and not is_covered(change.path, rules.may_change)
    }
    found.changes = RuleChanges(
        added=tuple(path for path in found.original if path not in old),
        modified={path: kinds[path] for path in found.original if path in old},
        allowed=tuple(allowed),
    )
    return found


async def commit_with(entries: Mapping[str, Entry], onto: str, trees: Trees) -> str:
    in_repository = ((trees.project.prefix + path, entry) for path, entry in entries.items())
    # Removals first, since a file may take the place of a folder.
    in_order = sorted(in_repository, key=lambda each: each[1].mode != ABSENT)
    tree = await with_entries(trees.repository, onto, in_order)
    return await trees.repository.commit(tree, onto, "To be checked")


async def shown_change(with_old_rules: str, commit: str, trees: Trees) -> str:
    prefix = trees.project.prefix
    diff = await trees.repository.diff(
        with_old_rules, commit, context=1, limit=10**6, prefix=prefix
    )
    lines = (diff or "").splitlines()
    kept = (line for line in lines if not line.startswith(("diff ", "index ", "@@", "\\")))
    return redact_text("\n".join(kept))[:_LONGEST_CHANGE_SHOWN]


def file_of(test_id: str, files: Collection[str]) -> str | None:
    """An id begins with its file's path or, for unittest, may be the dotted name of its module."""
    start = re.split(r"::| > |\s", test_id, maxsplit=1)[0]
    parts = start.split(".")
    modules = ("/".join(parts[:end]) + ".py" for end in range(len(parts), 0, -1))
    return next(
        (path for path in (test_id.partition("::")[0], start, *modules) if path in files), None
    )


async def _original_of(change: Change, kind: Rule, scene: Scene, trees: Trees) -> Entry:
    if kind not in ("shared", "inline tests"):
        return change.old
    if change.new.mode in (ABSENT, SYMLINK):
        # Tests that were in a file of the program go with it. The comparison then misses them.
        return change.old if kind == "shared" else change.new
    old, new = await _text(change.old, trees), await _text(change.new, trees)
    text = with_original_rules(change.path, old, new, scene.commands)
    if text == new:
        return change.new
    content = text.encode(errors="surrogateescape")
    blob = await trees.repository.git.line("hash-object", "-w", "--stdin", stdin=content)
    return Entry(change.new.mode, blob)


async def _text(entry: Entry, trees: Trees) -> str:
    content = b"" if entry.mode == ABSENT else await trees.repository.read(entry.blob)
    return content.decode("utf-8-sig", errors="surrogateescape")


async def _scene(
    check: Check,
    told: str,
    base: str,
    work: Collection[Change],
    seen: Collection[TestRun],
    trees: Trees,
) -> Scene:
    command, files = check.command or "", await trees.files(base)
    every = {*files, *(change.path for change in work)}
    commands, starters = await _followed(command, files, trees)
    named = set(named_files(words_of(commands), every))
    ids = {id for run in seen for id in (*run.passed, *run.failed, *run.unloadable)}
    starts = {id.partition("::")[0] for id in ids}
    with_tests = set(filter(None, (file_of(start, every) for start in starts)))
    with_tests = {path for path in with_tests if not path.endswith(".rs")}
    if "doctest" in commands:
        with_tests |= {path for path in named if path.endswith((".md", ".rst", ".txt"))}
    starts_a_test = any(
        rule_files.is_script(path) and rule_files.is_test_material(path, ("test/", "tests/"))
        for path in named
    )
    runs_tests = bool(seen or starts_a_test or rule_files.STARTS_TESTS.search(commands))
    folders = rule_files.test_folders(every, with_tests) if runs_tests else set[str]()
    old = [change.path for change in work if runs_tests and change.path in files]
    script = deciding_script(command) if len(command.split()) <= 2 else None
    return Scene(
        commands=commands,
        named=named,
        starters=starters,
        runs_tests=runs_tests,
        test_folders=folders,
        files_with_tests=with_tests,
        told=told,
        named_by_tests=await _named_by_tests(old, {*with_tests, *folders}, base, trees),
        deciding_script=script if script in files and not check.assertion else None,
    )


async def _named_by_tests(
    paths: Iterable[str], tests: Collection[str], base: str, trees: Trees
) -> set[str]:
    """`tests` are files and folders."""
    mentions = {path: rule_files.mentions_of(path) for path in paths}
    if not (words := {word for each in mentions.values() for word in each}):
        return set()
    folders = tuple(each for each in tests if each.endswith("/"))
    places = [*folders, *(each for each in tests if not each.startswith(folders))]
    search = ("grep", "-I", "-h", "-o", "-w", "-F", "-f", "-", base, "--")
    finished = await trees.repository.git.attempt(
        *search,
        *(trees.project.prefix + place for place in places),
        stdin=os.fsencode("\n".join(words)),
    )
    found = set(os.fsdecode(finished.stdout).splitlines())
    return {path for path, each in mentions.items() if not found.isdisjoint(each)}


async def _followed(command: str, files: Mapping[str, str], trees: Trees) -> tuple[str, set[str]]:
    """The command with the scripts that it leads to, and those of them that start a runner."""

    async def text_of(path: str) -> str:
        content = await trees.repository.read(files[path]) if path in files else b""
        return content[:MAX_SCRIPT_BYTES].decode("utf-8-sig", errors="replace")

    commands, starters, read = command, set[str](), set[str]()
    for _ in range(_SCRIPT_DEPTH):
        texts: list[str] = []
        for name, pattern, parse in (
            ("package.json", _PACKAGE_MANAGER, scripts_of),
            ("Makefile", _MAKE, targets_of),
        ):
            if name not in read and pattern.search(commands):
                read.add(name)
                scripts = parse(await text_of(name))
                texts += [f"{each}\n{scripts[each]}" for each in reached(scripts, commands)]
        for path in (
            set(filter(rule_files.is_script, named_files(words_of(commands), files))) - read
        ):
            read.add(path)
            text = await text_of(path)
            if not rule_files.is_test_case(path) and rule_files.starts_runner(path, text):
                starters.add(path)
                texts.append(text)
        if not texts:
            break
        commands = "\n".join([commands, *texts])
    return commands, starters
