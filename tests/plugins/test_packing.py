"""What `pack` and an install from a folder take, leave out and refuse."""

import subprocess
from pathlib import Path

import pytest

from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.plugins.packaging.package import pack
from support.plugins import entrypoint, write_plugin

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" * 2
HOME = "${OUROBOROS_PLUGIN_HOME}"
KEPT = {"main.py", "ouroboros.plugin.json"}


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def packed_files(ooo, folder, *more):
    return set(ooo("plugin", "pack", folder, "--json", *more).json["files"])


@pytest.mark.parametrize("repository", ["none", "own", "outer", "ignores it"])
def test_what_git_ignores_is_left_out(ooo, repository):
    files = {".gitignore": "\ufeff.npmrc\r\n*.log\r\nout/\r\n", ".npmrc": f"_authToken={TOKEN}"}
    files |= {"out/a.js": "", "lib/b.py": "", "lib/b c.log": "", "lib/.gitignore": "x", "lib/x": ""}
    folder = write_plugin(ooo.root, files=files)
    (folder / "out/link").symlink_to("/")
    if repository != "none":
        git(folder if repository == "own" else folder.parent, "init")
    if repository == "ignores it":
        (folder.parent / ".gitignore").write_text("*\n")

    done = ooo("plugin", "pack", folder)

    listed = {line.split(maxsplit=1)[1] for line in done.out.splitlines()[:-1]}
    assert listed == KEPT | {".gitignore", "lib/.gitignore", "lib/b.py"}
    assert "as git ignores them: .npmrc, lib/b c.log, lib/x, out" in done.err


def test_each_of_gits_rules_counts_and_the_include_file_overrules_them(ooo):
    names = ["above", "excluded", "global", "tracked", "sub/inner", "dist/a/b.js", "dist/c.js"]
    folder = write_plugin(ooo.root, files=dict.fromkeys(names, ""))
    git(folder.parent, "init")
    git(folder / "sub", "init")
    (folder.parent / ".gitignore").write_text("above\ntracked\ndist\n")
    (folder.parent / ".git/info/exclude").write_text("excluded\n")
    (folder / "sub/.git/info/exclude").write_text("inner\n")
    (ooo.user_home / ".config/git").mkdir(parents=True)
    (ooo.user_home / ".config/git/ignore").write_text("global\n")
    git(folder, "add", "--force", "tracked")
    assert packed_files(ooo, folder) == KEPT | {"tracked"}

    (folder / "ouroboros.include").write_text("\ufeff# Built.\r\n./dist/a/\r\n")
    assert packed_files(ooo, folder) == KEPT | {"tracked", "dist/a/b.js", "ouroboros.include"}


def test_an_install_keeps_what_was_built_but_no_ignored_secret(ooo):
    built = ["dist/a.js", "node_modules/.bin/tool", "node_modules/a/token.json"]
    hidden = [".npmrc", "dist/credentials.json"]
    files = dict.fromkeys([*built, *hidden], "x") | {".gitignore": ".npmrc\ndist\nnode_modules"}
    done = ooo("plugin", "install", write_plugin(ooo.root, files=files), "--yes", "--json")
    home = Path(done.json["plugin_home"])
    assert [name for name in (*built, *hidden) if (home / name).exists()] == built
    assert ".npmrc" in done.err


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (".npmrc", "//registry.test/:_authToken=abc", ".npmrc, a kind of file"),
        (".npmrc", 'ca="-----BEGIN CERTIFICATE-----"\n_password=abc', ".npmrc, a kind of file"),
        ("conf/credentials.json", "{}", "conf/credentials.json, a kind of file"),
        ("a.py", f"import os\nTOKEN = '{TOKEN}'\n", "a.py, line 2"),
        ("big.js", "x = 1;\n" * 142_855 + f"t = '{TOKEN}'", "big.js, line 142856"),
        ("node_modules/a/b.js", f"'{TOKEN}'", "b.js, line 1"),
    ],
    ids=lambda each: each[:20],
)
def test_a_secret_is_refused_and_not_shown(tmp_path, name, text, said):
    folder, output = write_plugin(tmp_path, files={name: text}), tmp_path / "out"
    with pytest.raises(Refused, match=said) as caught:
        pack(folder, output, None)
    assert TOKEN not in caught.value.message and not output.exists()
    pack(folder, output, None, allowed_secrets=[f"./{name}"])


def test_a_secret_is_found_in_text_as_powershell_saves_it(tmp_path):
    folder = write_plugin(tmp_path)
    (folder / "notes.txt").write_text(f"Mine:\r\n{TOKEN}\r\n", "utf-16")
    with pytest.raises(Refused, match=r"notes\.txt, line 2"):
        pack(folder, tmp_path / "out", None)


def test_what_only_speaks_of_secrets_is_packed(tmp_path):
    files = {
        ".env.example": "API_KEY=your-key-here",
        "credentials.py": "import os\ndef token():\n    return os.environ['GITHUB_TOKEN']\n",
        "ca.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n",
        "README.md": "Set password = 'changeme' and send `Authorization: Bearer $TOKEN`.",
    }
    _, contents = pack(write_plugin(tmp_path, files=files), tmp_path / "out", None)
    assert {name for name, _ in contents.entries} == KEPT | set(files)


@pytest.mark.parametrize(
    ("schema", "line", "fault"),
    [
        ("1.0", f"python {HOME}/gone.py", "`gone.py` is not among"),
        ("1.0", f"python -u {HOME}/.cache/a.py", "is not among"),
        ("1.0", f"python {HOME}/../main.py", "is not among"),
        ("1.0", f"sh -c 'exec python {HOME}/gone.py \"$@\"'", "`gone.py`"),
        ("1.0", "python gone.py", "`gone.py`"),
        ("1.0", f"{HOME}/main.py", "not executable"),
        ("1.0", "python -m gone", "the module `gone`"),
        ("0.1", "./gone", "`./gone`"),
        ("0.1", "python main.py --log out.py", None),
        ("1.0", "python -m main", None),
        ("1.0", "python -m http.server", None),
        ("1.0", f"node {HOME}/index", None),
        ("1.0", f"'{HOME}/my tool' --data={HOME}/index.js", None),
        ("1.0", "ruff check", None),
    ],
)
def test_the_entrypoint_must_be_packed(tmp_path, schema, line, fault):
    files = {".cache/a.py": "", "index.js": "", "my tool": "#!/bin/sh\n"}
    folder = write_plugin(tmp_path, files=files, schema_version=schema, entrypoint=entrypoint(line))
    if fault is None:
        assert pack(folder, tmp_path / "out", None)[0].manifest.entrypoint == line
    else:
        with pytest.raises(BadInput, match=fault):
            pack(folder, tmp_path / "out", None)


def test_an_ignored_entrypoint_is_refused(ooo):
    folder = write_plugin(ooo.root, files={".gitignore": "main.py"})
    assert "ouroboros.include" in ooo("plugin", "pack", folder, code=2).err
    assert not list(ooo.project.iterdir())
