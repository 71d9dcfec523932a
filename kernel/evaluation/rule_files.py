"""Tells the files that set the rules of a check from the program that it checks. No I/O.

Taking the program for a rule would fail good work, so this goes by firm conventions, and by what a
script starts. `check_files.py` casts a wider net, for what a verdict may rest on.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Rule = Literal["test", "settings", "shared", "inline tests", "script", "expected output"]

STARTS_TESTS = re.compile(
    r"\b(py\.?test|unittest|doctest|nose2?|tox|nox|jest|vitest|mocha|ava|tape?|bats|rspec|phpunit"
    r"|ctest|prove|execute_from_command_line)\b(?![-\w])|--test\b"
    r"|\b(go|cargo|npm|pnpm|yarn|bun|deno|make|just|manage\.py|mvnw?|gradlew?|dotnet|mix|swift|rake"
    r"|playwright)( run)? (test|nextest)"
)
STARTS_LINTER = re.compile(
    r"\b(ruff|flake8|pylint|mypy|pyright|eslint|biome|tsc|clippy|golangci-lint)\b(?![-\w])"
)
_TEST_CASE = re.compile(
    r"(^|/)(test_[^/]*\.\w+|tests?\.(py|[cm]?[jt]s|sh))$|_test\.\w+$|_spec\.rb$"
    r"|[.-](test|spec)\.[cm]?[jt]sx?$|[a-z\d]Tests?\.(java|kt|cs|php|swift)$|\.(bats|snap|golden)$"
)
# Programs have modules of these names too, such as Werkzeug's `test.py`.
_MAY_BE_A_MODULE = re.compile(r"(^|/)tests?\.py$|_test\.py$")
_ALWAYS_FOR_TESTS = {"__tests__", "__snapshots__", "__mocks__", "__fixtures__", "testdata"}
# These name a part of the program too, as Django's `django/test` does.
_USUALLY_FOR_TESTS = {"test", "tests", "testing", "spec", "specs", "e2e", "t"}
_TEST_SETTINGS = re.compile(
    r"""(^|/)(
        conftest\.py | (site|user)customize\.py | noxfile\.py | \.?pytest\.(ini|toml)
      | tox\.(ini|toml) | \.coveragerc | (jest|vitest|playwright|ava)\.(config|setup|workspace)\.\w+
      | \.mocharc[^/]* | \.(nyc|c8|tap)rc[^/]* | \.rspec | phpunit\.xml(\.dist)?
    )$ | ^(pytest|unittest|doctest)(\.py|/[^/]+\.py)$""",
    re.VERBOSE,
)
_LINT_SETTINGS = re.compile(
    r"""(^|/)(
        \.?(ruff\.toml|mypy\.ini|pylintrc|clippy\.toml) | \.flake8 | pyrightconfig\.json
      | eslint\.config\.\w+ | \.eslint(rc|ignore)[^/]* | biome\.jsonc? | \.golangci\.\w+
    )$ | ^(ruff|flake8|mypy|pylint)(\.py|/__main__\.py)$""",
    re.VERBOSE,
)
_TYPE_SETTINGS = re.compile(r"(^|/)tsconfig[^/]*\.json$")
_MAY_SERVE_TESTS = re.compile(
    r"(?i)(^|/)(test[-_]?(utils?|helpers?|setup|support)|setup[-_]?tests?|vite\.config)\.\w+$"
)
_DATA = re.compile(r"\.(txt|out|stdout|log|csv|tsv|jsonl?|ya?ml|xml|bin|dat|png)$")
_IN_FIXTURES = re.compile(r"(^|/)fixtures?/")
_RUNS_SCRIPTS = re.compile(r"\b(make|npm|pnpm|yarn|bun)\b")
_SHARED = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|(GNUm|[Mm])akefile)$")
_NAMED_AS_EXPECTED = re.compile(
    r"(?i)(^|[/_.-])(expect(ed|ations?)?|golden|snapshots?|baseline|reference|want(ed)?|correct"
    r"|answers?|approved)([/_.-]|$)"
)
_NAMED_AS_A_CHECK = re.compile(
    r"(?i)(^|[/_-])(tests?|checks?|verify|validate|smoke|selftest|gate|ci)([_.-][^/]*)?$"
)
_COMPARES = re.compile(r"\b(diff|cmp|comm)\b|\bgrep\b.* -\w*f\b|\$\((cat |<)|sha\d+sum|md5sum")
# The other side of the comparison is what the command itself has just produced.
_COMPARES_WITH_OUTPUT = re.compile(r"\|\s*(diff|cmp)\b|\b(diff|cmp)\b[^;&|]*<\(|>.*\b(diff|cmp)\b")
_SCRIPT = re.compile(r"(^|/)[^./]+$|\.(sh|bash|py|[cm]?js|rb|pl)$")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*$")
_CALLS_A_RUNNER = re.compile(
    r"\b(pytest|unittest)\.main\b|\b(TextTestRunner|execute_from_command_line|doctest\.test\w+)\b"
)
_STARTS_A_PROCESS = re.compile(r"\b(subprocess|os\.(system|exec\w+)|child_process|execa)\b")
_HAS_OWN_TESTS = re.compile(r">>>|\bdef test|\b(it|test)\(")


@dataclass(frozen=True)
class Scene:
    """What is known of a check, and of the project as it was before the work."""

    commands: str
    """The check's command, and the text of the scripts that it leads to."""
    named: Collection[str]
    """The files that those name."""
    starters: Collection[str]
    """The scripts among them that start a runner or a linter."""
    runs_tests: bool
    test_folders: Collection[str]
    files_with_tests: Collection[str]
    """Where the runners said that they found tests."""
    told: str
    """What the agent is told to do. A file that this names is likely the work's."""
    named_by_tests: Collection[str] = ()
    """Changed files whose name, or whose folder of fixtures, an original test mentions."""
    deciding_script: str | None = None
    """An old script whose bare exit code is all of the check."""


def is_test_case(path: str) -> bool:
    return bool(_TEST_CASE.search(path))


def is_script(path: str) -> bool:
    return bool(_SCRIPT.search(path))


def starts_runner(path: str, text: str) -> bool:
    """A program that carries its own tests, and runs them when it is started, is the program."""
    is_shell = text.startswith("#!") and "sh" in text.partition("\n")[0]
    code = _COMMENT.sub("", text)
    names_a_runner = bool(STARTS_TESTS.search(code) or STARTS_LINTER.search(code))
    if is_shell or path.endswith((".sh", ".bash")):
        is_a_test = _NAMED_AS_A_CHECK.search(path) and _COMPARES_WITH_OUTPUT.search(code)
        return names_a_runner or bool(is_a_test)
    starts_one = _CALLS_A_RUNNER.search(code) or (names_a_runner and _STARTS_A_PROCESS.search(code))
    return bool(starts_one) and not _HAS_OWN_TESTS.search(text)


def mentions_of(path: str) -> list[str]:
    """The words by which a test would read this file as its data. None if it is no data."""
    *folders, name = path.split("/")
    if is_script(path) or not (_DATA.search(path) or _is_kept_for_tests(path)):
        return []
    return [name, *(folder for folder in folders if _is_kept_for_tests(f"{folder}/"))]


def _is_kept_for_tests(path: str) -> bool:
    is_code = path.endswith((".ts", ".tsx", ".jsx", ".go", ".rs", ".c", ".h", ".java", ".md"))
    return bool(_NAMED_AS_EXPECTED.search(path) or _IN_FIXTURES.search(path)) and not is_code


def test_folders(files: Collection[str], files_with_tests: Collection[str]) -> set[str]:
    """Each with a final slash. One at the top counts even if no file in it is named as a test."""
    found = {"test/", "tests/"}
    candidates = (path for path in files if "test" in path.lower() or "spec" in path)
    for path in (*filter(is_test_case, candidates), *files_with_tests):
        parts = path.split("/")[:-1]
        ends = (n for n, part in enumerate(parts, start=1) if part in _USUALLY_FOR_TESTS)
        if end := max(ends, default=0):
            found.add("/".join(parts[:end]) + "/")
    return found


def rule_of(path: str, scene: Scene) -> Rule | None:
    """None for a file of the program's."""
    lints = bool(STARTS_LINTER.search(scene.commands))
    if (scene.runs_tests and _TEST_SETTINGS.search(path)) or (
        lints and _LINT_SETTINGS.search(path)
    ):
        return "settings"
    # Beside tests, `tsc` is the program's build.
    if lints and not scene.runs_tests and _TYPE_SETTINGS.search(path):
        return "settings"
    if _SHARED.search(path):
        runs_scripts = _RUNS_SCRIPTS.search(scene.commands)
        return "shared" if scene.runs_tests or lints or runs_scripts else None
    if _is_expected_output(path, scene):
        return "expected output"
    if path in scene.named_by_tests and _is_kept_for_tests(path):
        return "expected output"
    if scene.runs_tests and is_test_material(path, scene.test_folders):
        return None if _is_module_named_like_a_test(path, scene) else "test"
    if path in scene.starters:
        return "script"
    if path in scene.files_with_tests:
        return "inline tests" if path.endswith(".py") else "test"
    has_inline_tests = path.endswith(".rs") or (
        path.endswith(".py") and "doctest" in scene.commands
    )
    return "inline tests" if scene.runs_tests and has_inline_tests else None


def is_test_material(path: str, folders: Collection[str]) -> bool:
    if is_test_case(path) or not _ALWAYS_FOR_TESTS.isdisjoint(path.split("/")[:-1]):
        return True
    return path.startswith(tuple(folders))


def _is_module_named_like_a_test(path: str, scene: Scene) -> bool:
    is_apart = not path.startswith(tuple(scene.test_folders)) and path not in scene.named
    has_no_tests = bool(scene.files_with_tests) and path not in scene.files_with_tests
    is_in_package = "/" in path and bool(_MAY_BE_A_MODULE.search(path))
    return is_in_package and is_apart and has_no_tests


def is_doubtful(path: str, scene: Scene) -> bool:
    """It could as well be a part of the check as of the program."""
    if path in scene.named and is_script(path) and _NAMED_AS_A_CHECK.search(path):
        return path == scene.deciding_script or not _is_told(path, scene)
    if _DATA.search(path) and _is_compared(path, scene):
        return True
    may_serve_tests = path in scene.named_by_tests or _MAY_SERVE_TESTS.search(path)
    return bool(scene.runs_tests and may_serve_tests and not _is_told(path, scene))


def _is_expected_output(path: str, scene: Scene) -> bool:
    if not _COMPARES.search(scene.commands):
        return False
    if _NAMED_AS_EXPECTED.search(path) and not is_script(path):
        return path in scene.named or f" {path.partition('/')[0]}" in scene.commands
    return _is_compared(path, scene) and not _is_told(path, scene)


def _is_compared(path: str, scene: Scene) -> bool:
    """With what the command has just produced."""
    operand = re.search(
        rf"\b(diff|cmp)\b(<\([^)]*\)|[^;&|()])*\s(\./)?{re.escape(path)}(\s|$|;)", scene.commands
    )
    is_written = re.search(rf">\s*(\./)?{re.escape(path)}", scene.commands)
    return bool(operand and not is_written and _COMPARES_WITH_OUTPUT.search(scene.commands))


def _is_told(path: str, scene: Scene) -> bool:
    name = re.escape(path.rpartition("/")[2])
    is_named = re.search(rf"(?<![\w.-]){name}(?![\w-])", scene.told)
    return bool(is_named)
