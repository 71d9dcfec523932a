"""Small projects, to be set up with the real package managers and compilers.

Each has a price of 1 that the work must raise to 2, so a check that reaches the user's code
fails good work. Broken work raises the price too, and damages something else that the check
needs, so a check that reaches a stale file passes it.
"""

import json
import zipfile

from support.command import BIN
from support.developer import changes, environment_of, equip, shell
from support.runs import statuses

IGNORED = ".venv\nnode_modules\n__pycache__\n*.egg-info\n*.so\nbuild\ndist\ntarget\n"
# The installer is not on the user's PATH: what matters is what it leaves in the environment.
INSTALL = f"python -m venv --without-pip .venv; {BIN}/uv pip install"
RAISE_PRICE = "echo 'PRICE = 2' > src/shop/__init__.py"


def set_up(bench, files, setup, *tools):
    equip(bench.ooo, *tools)
    bench.write({".gitignore": IGNORED} | files)
    shell(bench.ooo, f"git init -qb main\n{setup}\ngit add -A; git commit -qm Start")


def run(bench, check, good, broken=None):
    """The good work must pass, after the broken work has failed. Returns the run's environment."""
    installed = environment_of(bench.ooo)
    for name in ("calls", "finished"):
        (bench.notes / name).unlink(missing_ok=True)
    attempts = [broken, good] if broken else [good]
    bench.seed({"description": "It costs 2", "verify_command": check})
    bench.agent(
        f'exec >> "$NOTES/log" 2>&1; set -ex\nif [ $TRY = {len(attempts)} ]; then\n{good}\n'
        f'else\n{broken or ":"}\nfi\necho $TRY >> "$NOTES/finished"'
    )

    done = bench.ooo("run", bench.seed_file, "--json", "--retries", len(attempts) - 1, code=None)

    log, finished = bench.notes / "log", bench.notes / "finished"
    told = bench.ooo("status", "latest", code=None).out if done.code else done.err
    said = f"{log.read_text() if log.exists() else ''}\n{told}"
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
    "meson-python": "mesonpy",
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


def wheel(folder, name, version="1.0"):
    """A package that no registry has. Its module tells its version."""
    metadata = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{metadata}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{metadata}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{metadata}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{metadata}/RECORD"])
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        return archive.filename
