"""Published projects, set up at one release, for an agent to take to the next.

The user's repository has the first release, tagged, and then the tests of the next one. So those
tests fail until the rest of the next release arrives.
"""

import filecmp
import json
import shlex
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.developer import activate, attempt, equip, shell
from support.toolchains import INSTALLED

# Most releases leave their .gitignore out.
IGNORED = (
    "\n.venv/\nvenv/\nenv/\nnode_modules/\nbuild/\n__pycache__/\n*.egg-info/\n*.so\n.coverage\n"
)


def from_pypi(name, version, folder):
    downloads = folder.with_name(f"{folder.name}.download")
    pip = [INSTALLED / ".venv/bin/pip", "download", "--quiet", "--no-deps", "--no-build-isolation"]
    _run(*pip, "--no-binary", name, "--dest", downloads, f"{name}=={version}")
    _unpack(downloads, folder)
    # The archive's own, and no part of the source.
    (folder / "PKG-INFO").unlink()


def from_npm(name, version, folder):
    downloads = folder.with_name(f"{folder.name}.download")
    downloads.mkdir(parents=True)
    _run("npm", "pack", "--pack-destination", downloads, f"{name}@{version}")
    _unpack(downloads, folder)


QUERY_PACKAGES = ("query-core", "query-persist-client-core", "query-sync-storage-persister")
QUERY_TOOLS = {
    "@testing-library/react": "14.2.1",
    "jsdom": "24.0.0",
    "react": "18.2.0",
    "react-dom": "18.2.0",
    "vitest": "3.2.4",
}
# Many of the other tests race against timers.
QUERY_TESTS = {
    "environment": "jsdom",
    "include": ["**/queryClient.test.tsx", "packages/*persist*/src/**/*.test.ts"],
    "testNamePattern": "ensureQueryData|[Pp]ersist",
}


def tanstack_query(_, version, folder):
    """Three packages of one pnpm workspace, put together again.

    No registry holds a workspace's root, so this one is ours. Nor are the packages' build
    settings published, so each exports its source.
    """
    for name in QUERY_PACKAGES:
        package = folder / "packages" / name
        from_npm(f"@tanstack/{name}", version, package)
        shutil.rmtree(package / "build")
        manifest = json.loads((package / "package.json").read_text())
        manifest["exports"] = "./src/index.ts"
        manifest["dependencies"] = dict.fromkeys(manifest.get("dependencies", ()), "workspace:*")
        (package / "package.json").write_text(json.dumps(manifest, indent=2))
    root = {"private": True, "scripts": {"test": "vitest"}, "devDependencies": QUERY_TOOLS}
    settings = {"test": QUERY_TESTS}
    (folder / "package.json").write_text(json.dumps(root, indent=2))
    (folder / "vitest.config.mjs").write_text(f"export default {json.dumps(settings)}\n")
    (folder / "pnpm-workspace.yaml").write_text(
        "packages:\n  - packages/*\nallowBuilds:\n  esbuild: false\n"
    )


@dataclass(frozen=True)
class RealProject:
    name: str
    release: str
    next_release: str
    tests: str
    setup: str
    check: str
    tools: tuple[str, ...] = ()
    # The environment that its developer activates, from the project or from `~`.
    active: str | None = None
    # Whether the next release leaves every dependency file as it is.
    same_dependency_files: bool = False
    fetch: Callable[[str, str, Path], None] = from_pypi


PROJECTS = [
    # src layout. The fix is in the C extension, and pinned requirements change.
    RealProject(
        "markupsafe",
        "3.0.1",
        "3.0.2",
        tests="tests",
        setup="python -m venv .venv; .venv/bin/pip install -r requirements/tests.txt -e .",
        check="pytest -q",
        active=".venv",
    ),
    # uv, with its maintainers' lock file. The version comes from the tag.
    RealProject(
        "iniconfig",
        "2.2.0",
        "2.3.0",
        tests="testing",
        setup="uv sync",
        check="uv run pytest -q",
        tools=("uv",),
        same_dependency_files=True,
    ),
    # Poetry, whose environment lies in the user's home.
    RealProject(
        "aiohappyeyeballs",
        "2.4.8",
        "2.5.0",
        tests="tests",
        setup="poetry install --only main,dev",
        check="poetry run pytest -q",
        tools=("poetry",),
    ),
    # hatchling. The version comes from the tag, and git ignores the compiled translations.
    RealProject(
        "humanize",
        "4.11.0",
        "4.12.0",
        tests="tests",
        setup="uv venv; uv pip install -e '.[tests]'",
        check=".venv/bin/pytest -q",
        tools=("uv",),
    ),
    # Flat layout. pytest is installed by hand: no dependency file names it.
    RealProject(
        "sqlparse",
        "0.5.1",
        "0.5.2",
        tests="tests",
        setup="python -m venv env; env/bin/pip install -e . pytest",
        check="env/bin/pytest -q tests/test_format.py && env/bin/sqlformat --version | grep 0.5.2",
    ),
    # setup.py, tests inside the package, and an environment as virtualenvwrapper keeps it.
    RealProject(
        "pyflakes",
        "3.3.2",
        "3.4.0",
        tests="pyflakes/test",
        setup="python -m venv ~/.virtualenvs/flakes; ~/.virtualenvs/flakes/bin/pip install -e .",
        check="python -m unittest discover pyflakes && pyflakes --version | grep ^3.4.0",
        active="~/.virtualenvs/flakes",
        same_dependency_files=True,
    ),
    # One module, which is not installed at all.
    RealProject(
        "inflection",
        "0.3.1",
        "0.4.0",
        tests="test_inflection.py",
        setup="python -m venv venv; venv/bin/pip install pytest",
        check="pytest -q test_inflection.py",
        active="venv",
    ),
    RealProject(
        "minimist",
        "1.2.5",
        "1.2.6",
        tests="test",
        setup="npm install",
        check="npx --no-install tape test/*.js",
        tools=("npm",),
        fetch=from_npm,
    ),
    # A pnpm workspace whose vitest watches unless CI is set.
    RealProject(
        "tanstack-query",
        "5.27.5",
        "5.28.0",
        tests="packages/query-core/src/tests",
        setup="pnpm install",
        check="pnpm test",
        tools=("pnpm",),
        fetch=tanstack_query,
    ),
]


@dataclass(frozen=True)
class Upgrade:
    """The next release, less its tests and what git ignores."""

    source: Path
    written: list[str]
    removed: list[str]

    @property
    def script(self):
        """For an agent. What it writes is new, as an editor's files are: no time is kept."""
        source = shlex.quote(str(self.source))
        lines = [f"rm -f {shlex.quote(name)}" for name in self.removed]
        for name in map(shlex.quote, self.written):
            lines.append(f'mkdir -p "$(dirname {name})"; cp {source}/{name} {name}')
        return "\n".join(lines)


def set_up(real, user, scratch):
    """Fill the user's empty project folder. The releases are kept in `scratch`."""
    old, new = scratch / real.release, scratch / real.next_release
    real.fetch(real.name, real.release, old)
    real.fetch(real.name, real.next_release, new)
    for release in (old, new):
        with (release / ".gitignore").open("a") as ignored:
            ignored.write(IGNORED)
    shutil.copytree(old, user.project, dirs_exist_ok=True)
    equip(user, *real.tools)
    shell(user, f"git init -qb main; git add -A; git commit -qm Release; git tag {real.release}")
    shell(user, real.setup)
    if real.active:
        activate(user, user.project / real.active.replace("~", user.env["HOME"]))
    shell(user, f"rm -r {real.tests}; cp -R {shlex.quote(str(new / real.tests))} {real.tests}")
    shell(user, "git add -A; git commit -qm 'Add the tests of the next release'")
    return _upgrade(real, user, old, new)


def _upgrade(real, user, old, new):
    before, after = _files(old), _files(new)
    _, different, one_sided = filecmp.cmpfiles(old, new, before | after, shallow=False)
    names = {name for name in different + one_sided if not Path(name).is_relative_to(real.tests)}
    names -= set(attempt(user, shlex.join(["git", "check-ignore", *names])).stdout.splitlines())
    return Upgrade(new, written=sorted(names & after), removed=sorted(names - after))


def _files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def _unpack(downloads, folder):
    (archive,) = downloads.iterdir()
    with tarfile.open(archive) as tar:
        tar.extractall(downloads, filter="data")
    archive.unlink()
    (top,) = downloads.iterdir()
    top.rename(folder)
    downloads.rmdir()


def _run(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
