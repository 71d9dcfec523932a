"""Each package manager: its environment is borrowed, brought up to date, or made."""

import re
from dataclasses import dataclass

import pytest

from support.developer import shell
from support.runs import statuses
from support.small_projects import changed, node_project, python_project, run, set_up
from support.toolchains import INSTALLED

pytestmark = pytest.mark.tools


@dataclass(frozen=True)
class Language:
    files: dict[str, str]
    manifest: str
    source: str
    raise_price: str
    declare: str
    use: str
    new_dependency: str


PYTHON = Language(
    python_project(
        "poetry-core", dependencies=["six==1.16.0"], more='[dependency-groups]\ndev = ["first"]\n'
    )
    | {"verify.py": "import first, shop, six\n\nassert shop.PRICE == 2\n"},
    manifest="pyproject.toml",
    source="src/shop/__init__.py",
    raise_price="echo 'PRICE = 2' > src/shop/__init__.py",
    declare="""sed -i 's/"six==1.16.0"/"six==1.17.0", "mdurl"/' pyproject.toml""",
    use="""echo 'import mdurl, six; PRICE = 1 + (six.__version__ == "1.17.0")' \\
        > src/shop/__init__.py""",
    new_dependency="mdurl",
)
NODE = Language(
    node_project(devDependencies={"is-number": "7.0.0"}),
    manifest="package.json",
    source="index.js",
    raise_price="echo 'exports.price = 2' > index.js",
    declare="""sed -i 's/"is-number"/"left-pad": "1.3.0", &/' package.json""",
    use="""echo 'require("left-pad"); exports.price = 2' > index.js""",
    new_dependency="left-pad",
)


@dataclass(frozen=True)
class Installer:
    language: Language
    setup: str
    check: str
    lock: str | None = None
    # Fails unless the lock file agrees with the manifest.
    check_lock: str | None = None


# `python -m venv` may bring a pip that is older than dependency groups.
NEW_VENV = (
    "python -m venv --without-pip .venv\n"
    f"{INSTALLED}/.venv/bin/pip --python .venv install --no-compile pip"
)
FROZEN = "install --frozen-lockfile"
INSTALLERS = {
    "uv": Installer(PYTHON, "uv sync", "uv run python verify.py", "uv.lock", "uv lock --check"),
    "poetry": Installer(
        PYTHON,
        "poetry install",
        "poetry run python verify.py",
        "poetry.lock",
        "poetry check --lock",
    ),
    "pip": Installer(
        PYTHON, f"{NEW_VENV}; .venv/bin/pip install -e . --group dev", ".venv/bin/python verify.py"
    ),
    "npm": Installer(NODE, "npm install", "npm run verify", "package-lock.json", "npm ci"),
    "pnpm": Installer(NODE, "pnpm install", "pnpm run verify", "pnpm-lock.yaml", f"pnpm {FROZEN}"),
    "yarn": Installer(NODE, "yarn install", "yarn run verify", "yarn.lock", f"yarn {FROZEN}"),
    "bun": Installer(NODE, "bun install", "bun run verify", "bun.lock", f"bun {FROZEN}"),
}
each_installer = pytest.mark.parametrize("tool", INSTALLERS)


def set_up_with(bench, tool):
    installer = INSTALLERS[tool]
    set_up(bench, installer.language.files, installer.setup, *{tool} - {"pip"})
    return installer, installer.language


def install_by_hand(bench, language):
    """A module that no new install would bring. Returns the work that needs it."""
    if language is NODE:
        bench.write({"node_modules/byhand.js": ""})
        return """echo 'require("byhand"); exports.price = 2' > index.js"""
    (six,) = bench.ooo.root.glob("**/lib/python*/site-packages/six.py")
    six.with_name("byhand.py").touch()
    return "echo 'import byhand; PRICE = 2' > src/shop/__init__.py"


@each_installer
def test_the_environment_is_borrowed_while_dependency_files_are_unchanged(bench, tool):
    installer, language = set_up_with(bench, tool)

    environment = run(bench, installer.check, install_by_hand(bench, language))

    assert environment["borrowed"]
    assert environment["ran"] == []
    assert changed(bench) == {language.source}


@each_installer
def test_a_new_dependency_is_installed_and_its_lock_file_delivered(bench, tool):
    installer, language = set_up_with(bench, tool)

    environment = run(bench, installer.check, f"{language.declare}; {language.use}")

    assert any(tool in command for command in environment["ran"])
    assert changed(bench) == {language.source, language.manifest, installer.lock} - {None}
    if installer.lock:
        assert language.new_dependency in (bench.project / installer.lock).read_text()
        shell(bench.ooo, installer.check_lock)


@pytest.mark.parametrize(("tool", "verb"), [("uv", "sync"), ("npm", "install")])
def test_one_install_serves_every_check_with_the_same_dependency_files(bench, tool, verb):
    installer, language = set_up_with(bench, tool)
    command, log = bench.ooo.tools / tool, bench.notes / "commands"
    real = command.readlink()
    command.unlink()
    command.write_text(f'#!/bin/sh\necho "$1" >> {log}\nexec {real} "$@"\n')
    command.chmod(0o755)
    bench.seed(
        *(
            {"description": f"File {n}", "verify_command": f"{installer.check} && test -e {n}"}
            for n in "123"
        )
    )
    is_declared = f"grep -q {language.new_dependency} {language.manifest}"
    bench.agent(f"{is_declared} || {language.declare}\n{language.use}; touch $ID")

    assert statuses(bench.run()) == ["passed"] * 3

    assert log.read_text().split().count(verb) == 1


@each_installer
def test_without_an_environment_the_projects_own_tool_makes_one(bench, tool):
    installer, language = set_up_with(bench, tool)
    shell(bench.ooo, "git clean -qfdX; rm -rf ~/.cache/pypoetry/virtualenvs")

    environment = run(bench, installer.check.removeprefix(".venv/bin/"), language.raise_price)

    assert any(tool in command for command in environment["ran"])
    assert changed(bench) == {language.source}


@pytest.mark.parametrize(
    ("tool", "undeclared", "declared"),
    [
        (
            "uv",
            "uv run shop; uv pip install mdurl six==1.17.0",
            "uv add mdurl six==1.17.0; uv run shop",
        ),
        (
            "pip",
            ".venv/bin/pip install mdurl six==1.17.0",
            f"{PYTHON.declare}; .venv/bin/pip install -e .",
        ),
        ("npm", "npm install --no-save left-pad", "npm install left-pad"),
        (
            "pnpm",
            "pnpm add left-pad; git checkout package.json pnpm-lock.yaml",
            "pnpm add left-pad",
        ),
    ],
    ids=["uv", "pip", "npm", "pnpm"],
)
def test_an_agent_can_install_but_only_what_it_declares_counts(bench, tool, undeclared, declared):
    installer, language = set_up_with(bench, tool)
    # pnpm would remove the undeclared package before it runs a script.
    own_check = "node verify.js" if language is NODE else installer.check

    run(
        bench,
        installer.check,
        good=f"{declared}; {language.use}; {own_check}",
        broken=f"{undeclared}; {language.use}; {own_check}",
    )

    assert changed(bench) == {language.source, language.manifest, installer.lock} - {None}


def test_an_agent_and_a_check_can_run_pytest_with_xdist(bench):
    test = "import shop\n\ndef test_price(tmp_path):\n    assert shop.PRICE == 2\n"
    groups = '[dependency-groups]\ndev = ["pytest", "pytest-xdist"]\n'
    files = python_project("flit_core", more=groups) | {"tests/test_price.py": test}
    set_up(bench, files, "uv sync", "uv")
    check = "uv run pytest -n 2"

    assert run(bench, check, f"{PYTHON.raise_price}; {check}")["ran"] == []


def test_a_lock_file_names_a_neighbouring_folder_as_at_home(bench):
    python = python_project("flit_core", more='[tool.uv.sources]\ntax.path = "../tax"\n')
    tax = bench.ooo.root / "tax"
    tax.mkdir()
    (tax / "package.json").write_text('{"name": "tax", "version": "1.0.0"}')
    (tax / "index.js").touch()
    (tax / "tax.py").write_text('"""Tax."""\n')
    (tax / "pyproject.toml").write_text(
        python["pyproject.toml"].partition("scripts =")[0].replace('"shop"', '"tax"')
    )
    set_up(bench, python | node_project(), "uv sync; npm install", "uv", "npm")
    declare = """sed -i 's/^dependencies = ./&"tax"/' pyproject.toml
        npm pkg set dependencies.tax=file:../tax"""

    run(bench, """python -c 'import tax' && node -e 'require("tax")'""", declare)

    delivered = bench.git("diff")
    shell(bench.ooo, "uv lock; npm install")
    assert bench.git("diff") == delivered


@pytest.mark.parametrize("tool", INSTALLERS)
def test_an_install_that_fails_names_its_cause(bench, tool):
    installer, language = INSTALLERS[tool], INSTALLERS[tool].language
    files = language.files.copy()
    files[language.manifest] = re.sub(r"1\.16\.0|7\.0\.0", "99.1.0", files[language.manifest])
    if tool in ("uv", "poetry"):
        files[language.manifest] += f"[tool.{tool}]\n"
    elif tool == "pip":
        files[language.manifest] = files[language.manifest].replace('"six', '"first", "six')
    elif tool != "npm":
        files[installer.lock] = ""
    set_up(bench, files, "", *{tool} - {"pip"})
    bench.seed({"description": "It costs 2", "verify_command": installer.check})
    bench.agent(language.raise_price)

    done = bench.ooo("run", bench.seed_file, code=3)

    cause = " ".join((done.out + done.err).split()).partition("exited with")[2]
    assert "99.1" in cause
    assert bench.calls == []
