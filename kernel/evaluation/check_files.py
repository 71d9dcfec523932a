"""Which files steer a check, as opposed to being checked by it.

This goes by names, and leans towards including a file: one too many costs a judge's look, while
one too few lets an agent write its own pass.
"""

import functools
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from ..workspace.snapshots import MAX_FILES

_RUNNERS = frozenset(
    """pytest py.test unittest tox nox coverage ruff flake8 pylint mypy pyright black
    npm npx pnpm yarn bun deno jest vitest mocha playwright eslint tsc --test
    make just task cmake ctest bazel cargo go mvn mvnw gradle gradlew dotnet swift
    rake rspec phpunit composer mix bats prove""".split()  # noqa: SIM905
)
_TEST_CASE = re.compile(r"(^|/)test_[^/]*$|[._-](test|spec)\.\w+$|(Test|Tests|Spec)\.\w+$")
_TEST_SUPPORT = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|fixtures|e2e)/"
    r"|(^|/|_|-)(tests?|checks?|verify|validate|smoke|selftest)([_-][^/]*)?"
    r"(\.(sh|bash|bats|py|js|mjs|cjs|ts|rb|pl))?$"
)
_RUNNER_SETTINGS = re.compile(
    r"""(^|/)(
        conftest\.py | (site|user)customize\.py | noxfile\.py | pyproject\.toml | setup\.cfg
      | \.?(pytest|tox|mypy|ruff)\.(ini|toml) | \.coveragerc | \.flake8 | \.?pylintrc
      | pyrightconfig\.json | package\.json | \.npmrc | deno\.jsonc? | tsconfig[^/]*\.json
      | (jest|vitest|vite|playwright|eslint)\.(config|setup)\.\w+ | \.(mocharc|eslint)[^/]*
      | (GNUm|[Mm])akefile | [^/]+\.mk | [Jj]ustfile | Taskfile\.ya?ml | CMakeLists\.txt
      | Cargo\.toml | \.cargo/config(\.toml)? | pom\.xml | build\.gradle(\.kts)? | gradlew | mvnw
      | Rakefile | \.rspec | phpunit\.xml(\.dist)? | composer\.json | mix\.exs
    )$""",
    re.VERBOSE,
)
_LONE_SCRIPT = re.compile(
    r"((ba)?sh +|python3? +|node +|ruby +|perl +)?(?P<script>[\w./-]+)( [^;&|<>`$\n]*)?"
)


def words_of(text: str) -> set[str]:
    """Every word that could be a program or a path, quoted paths with spaces included."""
    bare = re.findall(r"[^\s'\"`;&|()<>=:,$]+", text)
    quoted = [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", text)]
    return {word.removeprefix("./") for word in bare + quoted}


def named_files(words: Collection[str], files: Iterable[str]) -> list[str]:
    """Also after a `cd`, and as `python -m a.b` names them."""
    names = {*words, *(word.replace(".", "/") + ".py" for word in words)}
    endings = tuple(name.rpartition("/")[2] for name in names if not name.endswith("/"))
    likely = (path for path in files if path.endswith(endings))
    return [path for path in likely if any(tail in names for tail in tails_of(path))]


def deciding_script(command: str) -> str | None:
    """The file whose exit code is the command's, as in `sh gate.sh` or `./gate --all`."""
    found = _LONE_SCRIPT.fullmatch(command.strip())
    return found["script"].removeprefix("./") if found else None


def is_shell_script(path: str) -> bool:
    return PurePosixPath(path).suffix in ("", ".sh", ".bash")


@functools.lru_cache(maxsize=MAX_FILES)
def is_test_file(path: str) -> bool:
    return any(each.search(path) for each in (_TEST_CASE, _TEST_SUPPORT, _RUNNER_SETTINGS))


def check_files(words: Collection[str], files: Collection[str]) -> list[str]:
    """The tests and runner settings, among `files`, that a command of these words relies on."""
    named = {path for path in named_files(words, files) if is_test_file(path)}
    runners = _RUNNERS.intersection(word.rpartition("/")[2] for word in words)
    if not runners and not named:
        return []
    # `python -m pytest` prefers a pytest.py in the project to the real one.
    impostors = {name + ending for name in runners for ending in (".py", "/__main__.py")}
    names_its_cases = any(map(_TEST_CASE.search, named))
    folders = [f"/{word.removeprefix('./').strip('/')}/" for word in words]

    def steers(path: str) -> bool:
        if path in named or path in impostors:
            return True
        if _TEST_CASE.search(path):
            return not names_its_cases or any(folder in f"/{path}" for folder in folders)
        return bool(_TEST_SUPPORT.search(path) or (runners and _RUNNER_SETTINGS.search(path)))

    return sorted(
        path for path in files if (path in impostors or is_test_file(path)) and steers(path)
    )


def tails_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
