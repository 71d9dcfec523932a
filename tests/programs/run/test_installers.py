"""Small projects, set up with the real package managers and compilers.

Each has a price of 1 that the work must raise to 2, so a check that reaches the user's code
fails good work. Broken work raises the price too, and damages something else that the check
needs, so a check that reaches a stale file passes it.
"""

import json
import shutil
import zipfile
from dataclasses import dataclass

import pytest

from support.command import BIN
from support.developer import activate, changes, environment_of, equip, shell
from support.runs import statuses
from support.toolchains import INSTALLED

pytestmark = pytest.mark.tools

IGNORED = ".venv\nnode_modules\n__pycache__\n*.egg-info\n*.so\nbuild\ndist\ntarget\n"


def set_up(bench, files, setup, *tools):
    equip(bench.ooo, *tools)
    bench.write({".gitignore": IGNORED} | files)
    shell(bench.ooo, f"git init -qb main\n{setup}\ngit add -A; git commit -qm Start")


def run(bench, check, good, broken=None):
    """The good work must pass, after the broken work has failed. Returns the run's environment."""
    installed = environment_of(bench.ooo)
    attempts = [broken, good] if broken else [good]
    bench.seed({"description": "It costs 2", "verify_command": check})
    bench.agent(
        f'exec >> "$NOTES/log" 2>&1; set -ex\nif [ $TRY = {len(attempts)} ]; then\n{good}\n'
        f'else\n{broken or ":"}\nfi\necho $TRY >> "$NOTES/finished"'
    )

    done = bench.ooo("run", bench.seed_file, "--json", "--retries", len(attempts) - 1, code=None)

    log, finished = bench.notes / "log", bench.notes / "finished"
    said = f"{done.out}\n{done.err}\n{log.read_text() if log.exists() else ''}"
    assert (done.code, bench.calls) == (0, ["1"] * len(attempts)), said
    assert statuses(done.json) == ["passed"], said
    assert len(finished.read_text().split()) == len(attempts), said
    assert not changes(installed, environment_of(bench.ooo))
    return done.json["environment"]


def changed(bench):
    return {line[3:] for line in bench.git("status", "--short").splitlines()}


BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "flit_core": "flit_core.buildapi",
    "poetry-core": "poetry.core.masonry.api",
}


def python_project(backend, package="src/shop", dependencies=(), more=""):
    return {
        "pyproject.toml": f"""\
[build-system]
requires = ["{backend}"]
build-backend = "{BACKENDS[backend]}"

[project]
name = "shop"
version = "1.0"
description = "A shop"
requires-python = ">=3.11"
dependencies = {json.dumps(dependencies)}
scripts = {{ shop = "shop.cli:main" }}

{more}""",
        f"{package}/__init__.py": "PRICE = 1\n",
        f"{package}/tax.py": "RATE = 0\n",
        f"{package}/cli.py": "from shop import PRICE, tax\n\ndef main():\n    print(PRICE)\n",
    }


def python_work(package="src/shop"):
    raised = f"echo 'PRICE = 2' > {package}/__init__.py"
    return {
        "good": f"{raised}; echo 'RATE = 0' > {package}/tax.py",
        "broken": f"{raised}; rm {package}/tax.py",
    }


def node_project(**manifest):
    plain = {"name": "shop", "version": "1.0.0", "scripts": {"verify": "node verify.js"}}
    return {
        "package.json": json.dumps(plain | manifest, indent=2),
        "index.js": "exports.price = 1\n",
        "verify.js": "require('is-number'); require('assert').equal(require('.').price, 2)\n",
    }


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
        "poetry-core", dependencies=["six"], more='[dependency-groups]\ndev = ["iniconfig"]\n'
    )
    | {"verify.py": "import iniconfig, shop, six\n\nassert shop.PRICE == 2\n"},
    manifest="pyproject.toml",
    source="src/shop/__init__.py",
    raise_price="echo 'PRICE = 2' > src/shop/__init__.py",
    declare="""sed -i 's/"six"/"six", "mdurl"/' pyproject.toml""",
    use="echo 'import mdurl; PRICE = 2' > src/shop/__init__.py",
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
def test_a_new_dependency_is_installed_once_and_its_lock_file_delivered(bench, tool):
    installer, language = set_up_with(bench, tool)

    environment = run(bench, installer.check, f"{language.declare}; {language.use}")

    assert any(tool in command for command in environment["ran"])
    assert len(environment["ran"]) == len(set(environment["ran"]))
    assert changed(bench) == {language.source, language.manifest, installer.lock} - {None}
    if installer.lock:
        assert language.new_dependency in (bench.project / installer.lock).read_text()
        shell(bench.ooo, installer.check_lock)


@each_installer
def test_without_an_environment_the_projects_own_tool_makes_one(bench, tool):
    installer, language = set_up_with(bench, tool)
    shell(bench.ooo, "git clean -qfdX; rm -rf ~/.cache/pypoetry/virtualenvs")

    environment = run(bench, installer.check, language.raise_price)

    assert any(tool in command for command in environment["ran"])
    assert changed(bench) == {language.source}


@pytest.mark.parametrize(
    ("tool", "undeclared", "declared"),
    [
        ("uv", "uv run shop; uv pip install mdurl", "uv add mdurl; uv run shop"),
        ("pip", ".venv/bin/pip install mdurl", f"{PYTHON.declare}; .venv/bin/pip install -e ."),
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


# The installer is not on the user's PATH: these are about what it leaves in the environment.
INSTALL = f"python -m venv --without-pip .venv; {BIN}/uv pip install"


@pytest.mark.parametrize(
    ("backend", "package", "arguments", "trace"),
    [
        ("setuptools", "src/shop", "-e .", "__editable__.shop-1.0.pth"),
        ("setuptools", "shop", "-e .", "__editable___shop_1_0_finder.py"),
        ("setuptools", "src/shop", "-e . -C editable_mode=strict", "../../../../build/__edit*"),
        ("hatchling", "src/shop", "-e .", "_*shop.pth"),
        ("flit_core", "shop", "-e .", "shop.pth"),
        ("setuptools", "src/shop", ".", "shop/tax.py"),
    ],
    ids=["pth", "finder", "strict", "hatchling", "flit", "not editable"],
)
def test_a_console_script_runs_the_work_however_the_project_is_installed(
    bench, backend, package, arguments, trace
):
    set_up(bench, python_project(backend, package), f"{INSTALL} {arguments}")
    shell(bench.ooo, f"ls -d .venv/lib/*/site-packages/{trace}")
    activate(bench.ooo, bench.project / ".venv")

    run(bench, "shop | grep -x 2", **python_work(package))


def test_an_editable_install_in_the_user_site(bench):
    pip = f"{INSTALLED}/.venv/bin/pip --python {bench.ooo.tools}/python"
    set_up(bench, python_project("flit_core"), f"{pip} install --user --break-system-packages -e .")
    bench.ooo.env["PATH"] += f":{bench.ooo.user_home}/.local/bin"

    run(bench, "shop | grep -x 2", **python_work())


def test_an_active_conda_environment(bench):
    create = (
        "micromamba create --quiet --yes --prefix ~/conda --channel conda-forge python=3.12 pip"
    )
    files = python_project("flit_core")
    set_up(bench, files, f"{create}; ~/conda/bin/pip install -e . six", "micromamba")
    conda = bench.ooo.user_home / "conda"
    bench.ooo.env |= {"CONDA_PREFIX": str(conda), "PATH": f"{conda}/bin:{bench.ooo.env['PATH']}"}
    work = python_work()
    check = "shop | grep -x 2 && python -c 'import six' && python -V | grep -F 3.12"

    environment = run(bench, check, f"pip install mdurl; {work['good']}", work["broken"])

    assert environment["ran"] == []


EXTENSION = """\
#include <Python.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};

PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "PRICE", 1);
    return module;
}
"""


def set_up_extension(bench):
    module = '[tool.setuptools]\next-modules = [{ name = "shop.fast", sources = ["fast.c"] }]\n'
    files = python_project("setuptools", more=module) | {"fast.c": EXTENSION}
    set_up(bench, files, f"{INSTALL} -e .")


def test_an_extension_follows_its_source(bench):
    set_up_extension(bench)
    check = ".venv/bin/python -c 'import shop.fast; assert shop.fast.PRICE == 2'"

    assert run(bench, check, """sed -i 's/"PRICE", 1/"PRICE", 2/' fast.c""")["ran"]


def test_an_extension_that_no_longer_compiles_fails(bench):
    set_up_extension(bench)
    check = ".venv/bin/python -c 'import shop.fast; assert shop.PRICE == 2'"

    run(
        bench,
        check,
        good=f"{PYTHON.raise_price}; sed -i /#error/d fast.c",
        broken=f"{PYTHON.raise_price}; echo '#error unfinished' >> fast.c",
    )

    assert "unfinished" in bench.prompt("1", 2)


PRICES = {
    "packages/prices/package.json": '{"name": "prices", "version": "1.0.0", "bin": "cli.js"}',
    "packages/prices/index.js": "require('./tax'); exports.price = 1\n",
    "packages/prices/tax.js": "\n",
    "packages/prices/cli.js": "#!/usr/bin/env node\nconsole.log(require('./index').price)\n",
}
RAISE_PRICES = "sed -i 's/= 1/= 2/' packages/prices/index.js"
PRICES_WORK = {
    "good": f"{RAISE_PRICES}; echo > packages/prices/tax.js",
    "broken": f"{RAISE_PRICES}; rm packages/prices/tax.js",
}
VERIFY_PRICES = {"verify": "prices | grep -x 2 && node -p 'require(\"prices\").price' | grep -x 2"}


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn", "bun"])
def test_a_workspace_package_sees_the_work_in_another(bench, tool):
    wanted = "workspace:*" if tool in ("pnpm", "bun") else "1.0.0"
    shop = node_project(scripts=VERIFY_PRICES, dependencies={"prices": wanted, "is-number": "7"})
    files = PRICES | {
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "packages/shop/package.json": shop["package.json"],
    }
    if tool == "pnpm":
        files["pnpm-workspace.yaml"] = "packages:\n  - packages/*\n"
    set_up(bench, files, f"{tool} install", tool)

    assert run(bench, f"cd packages/shop && {tool} run verify", **PRICES_WORK)["ran"] == []


@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_a_file_dependency_follows_its_folder(bench, tool):
    """npm links the folder. pnpm and yarn put its files into node_modules."""
    shop = node_project(scripts=VERIFY_PRICES, dependencies={"prices": "file:packages/prices"})
    set_up(bench, PRICES | shop, f"{tool} install", tool)

    run(bench, f"{tool} run verify", **PRICES_WORK)


def test_a_uv_workspace_member_sees_the_work_in_another(bench):
    root = (
        '[project]\nname = "mall"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'dependencies = ["shop"]\n[tool.uv]\nworkspace.members = ["shop"]\n'
        "sources.shop.workspace = true\n"
    )
    member = {f"shop/{name}": text for name, text in python_project("flit_core").items()}
    set_up(bench, member | {"pyproject.toml": root}, "uv sync", "uv")

    assert run(bench, "uv run shop | grep -x 2", **python_work("shop/src/shop"))["ran"] == []


def spoil(pattern):
    """An agent's edit of a cached dependency, which may be refused but must not reach the user."""
    return f'for file in {pattern}; do echo "// edited" >> "$file" || true; done'


def test_go_finds_a_module_that_is_only_in_the_users_cache(bench, tmp_path):
    versions = tmp_path / "proxy/example.test/tax/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text("module example.test/tax\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/tax@v1.0.0/go.mod", "module example.test/tax\n")
        archive.writestr("example.test/tax@v1.0.0/tax.go", "package tax\n\nconst Rate = 0\n")
    files = {
        "go.mod": "module shop\n\ngo 1.19\n\nrequire example.test/tax v1.0.0\n",
        "shop.go": 'package shop\n\nimport "example.test/tax"\n\nconst Price = 1 + tax.Rate\n',
        "shop_test.go": 'package shop\n\nimport "testing"\n\n'
        "func TestPrice(t *testing.T) {\n\tif Price != 2 {\n\t\tt.Fail()\n\t}\n}\n",
    }
    setup = f"go env -w GOPROXY=off GOSUMDB=off; GOPROXY=file://{tmp_path}/proxy go mod tidy"
    set_up(bench, files, f"{setup}; go build ./...", "go")
    shutil.rmtree(tmp_path / "proxy")
    raised = "sed -i 's/= 1/= 2/' shop.go"

    run(
        bench,
        "go test ./...",
        good=f"{raised}; rm -f bad.go; go test ./...",
        broken=f"{raised}; echo unfinished > bad.go; {spoil('~/go/pkg/mod/*/tax@*/tax.go')}",
    )


def test_cargo_finds_a_crate_that_is_only_in_the_users_cache(bench, tmp_path):
    crate = tmp_path / "tax"
    (crate / "src").mkdir(parents=True)
    (crate / "Cargo.toml").write_text('[package]\nname = "tax"\nversion = "1.0.0"\n')
    (crate / "src/lib.rs").write_text("pub const RATE: u8 = 0;\n")
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n'
        f'[dependencies]\ntax = {{ git = "file://{crate}" }}\n',
        "src/main.rs": 'fn main() {\n    println!("{}", 1 + tax::RATE);\n}\n',
    }
    publish = f"(cd {crate}; git init -q; git add -A; git commit -qm Start)"
    set_up(bench, files, f"{publish}; cargo build", "cargo")
    shutil.rmtree(crate)
    raised = "sed -i 's/1 +/2 +/' src/main.rs"
    cached = "~/.cargo/git/checkouts/*/*/src/lib.rs"

    run(
        bench,
        "cargo run --quiet | grep -x 2",
        good=f"{raised}; sed -i /unfinished/d src/main.rs; cargo build",
        broken=f"{raised}; cargo build; echo unfinished >> src/main.rs; {spoil(cached)}",
    )
