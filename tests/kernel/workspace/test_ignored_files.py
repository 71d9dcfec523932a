"""Which ignored files are lent to a copy, and which are built there anew."""

import json

import pytest

from ouroboros.kernel.workspace.copies.builds import plan_builds
from ouroboros.kernel.workspace.copies.ignored import kind_of, sort_ignored
from ouroboros.kernel.workspace.copies.node_packages import NodePackages
from ouroboros.kernel.workspace.copies.setup_steps import is_sample
from ouroboros.kernel.workspace.paths import folder_of

ELF = "\x7fELF"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("file", "content", "path", "kind"),
    [
        ("anything/pyvenv.cfg", "", "anything", "venv"),
        ("a/node_modules/b", "", "a/node_modules", "node_modules"),
        ("a/__pycache__/b.pyc", "", "a/__pycache__", "cache"),
        ("tsconfig.tsbuildinfo", "", None, "cache"),
        (".env", "A=1", None, "secret"),
        ("dist/a.js", "", "dist", "output"),
        ("src/a.o", ELF, None, "output"),
        ("src/fast.so", ELF, None, "compiled"),
        ("vendor/a/fast.so", ELF, None, "plain"),
        ("bower_components/a/dist/a.js", "", "bower_components/a/dist", "plain"),
        ("src/_version.py", "", None, "plain"),
        ("build", "a file, and no folder", None, "plain"),
    ],
)
def test_kinds(tmp_path, file, content, path, kind):
    write(tmp_path, {file: content})
    assert kind_of(tmp_path, path or file) == kind


@pytest.mark.parametrize(
    ("folder", "prefix", "expected"),
    [
        ("packages/a/", "", False),
        ("tests/fixtures/a/", "", True),
        ("examples/a/", "examples/a/", False),
        ("", "apps/web/", False),
        ("apps/api/", "apps/web/", True),
    ],
)
def test_projects_that_are_not_set_up(folder, prefix, expected):
    assert is_sample(folder, prefix) == expected


def package(name="a", needs=(), **scripts):
    return {"name": name, "dependencies": dict.fromkeys(needs, "*"), "scripts": scripts}


NODE = {"package.json": package(build="tsc"), "src/a.ts": ""}
BUILD = ["npm run build"]


@pytest.mark.parametrize(
    ("tracked", "ignored", "steps", "not_lent"),
    [
        (NODE, {}, [], []),
        (NODE, {"dist/a.js": ""}, BUILD, ["dist"]),
        (NODE, {"lib/b.js": "", "lib/b.json": ""}, BUILD, ["lib"]),
        (NODE, {"src/a.js": "", "src/a.d.ts": ""}, BUILD, ["src/a.d.ts", "src/a.js"]),
        (NODE, {"src/generated/b.js": "", "app.config.js": ""}, [], []),
        (NODE, {"public/bundle.js": ""}, BUILD, []),
        (NODE, {"coverage/a.js": "", "playwright-report/b.js": ""}, [], []),
        (NODE, {"next-env.d.ts": "", "config.js": ""}, [], []),
        (
            {"package.json": package(install="node-gyp rebuild")},
            {"build/Release/a.node": ELF},
            ["npm run install"],
            ["build"],
        ),
        ({"package.json": package(prepare="husky")}, {"dist/a.js": ""}, [], []),
        (
            {
                "a/package.json": package("a", ["z"], build="x"),
                "z/package.json": package("z", build="x"),
            },
            {"a/dist/a.js": "", "z/dist/z.js": ""},
            ["npm run build (in z/)", "npm run build (in a/)"],
            ["a/dist", "z/dist"],
        ),
        ({"Makefile": "app: a.c\n\tcc a.c"}, {"app": ELF, "a.o": ELF}, ["make app"], []),
        ({"Makefile": "all:\n\tcc -o app"}, {"app": ELF}, ["make all && make app"], []),
        ({"Makefile": "deploy:\n\tship\nclean:\n\trm notes.txt"}, {"notes.txt": ""}, [], []),
        ({"Makefile": "%: Makefile\n\tsphinx build"}, {"build/a.html": ""}, [], []),
        ({"Cargo.toml": ""}, {"target/release/app": ELF}, ["cargo build --release"], []),
        ({"Cargo.toml": ""}, {"target/debug/deps/app-1": ELF}, [], []),
    ],
)
def test_only_what_the_user_has_built_is_built(
    tmp_path, monkeypatch, tracked, ignored, steps, not_lent
):
    write(tmp_path, tracked | ignored | {"tools/make": ""})
    (tmp_path / "tools/make").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    packages = NodePackages(tmp_path, "", [folder_of(p) for p in tracked if p.endswith(".json")])
    found = sort_ignored(tmp_path, {top_without_tracked(path, tracked) for path in ignored})

    builds = plan_builds(tmp_path, found, packages, tracked, declared="")

    assert [step.describe() for step in builds.steps] == steps
    assert sorted(builds.replaced) == not_lent


def top_without_tracked(path, tracked):
    parent = path.rpartition("/")[0]
    if not parent or any(each.startswith(f"{parent}/") for each in tracked):
        return path
    return top_without_tracked(parent, tracked)
