"""The plugins in examples/plugins, installed and run in the sandbox."""

import subprocess
from pathlib import Path

from support.saved_seeds import descriptions, only_seed

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"


def test_todo_comments_become_a_seed(ooo):
    ooo("plugin", "install", EXAMPLES / "todo-seed", "--yes")
    assert "no TODO" in ooo("todo-seed").out
    files = {
        "a.py": "\ufeff# TODO: 한글도 된다\r\nTODOS = 1\r\nx = 1  # FIXME(ada): round up\r\n",
        "web/b.css": "/* TODO dark mode */\n",
        "node_modules/c.js": "// TODO: not ours\n",
        ".env": "# TODO: a secret\n",
        "d.bin": "\0 # TODO: no text\n",
    }
    for name, text in files.items():
        (ooo.project / name).parent.mkdir(exist_ok=True)
        (ooo.project / name).write_text(text)
    (ooo.root / "outside.py").write_text("# TODO: private\n")

    done = ooo("todo-seed", "scan", "--check", "make test")

    assert done.out == "a.py:1: 한글도 된다\na.py:3: round up\nweb/b.css:1: dark mode\n"
    assert "sandbox" not in done.err
    seed = only_seed(ooo)
    assert descriptions(seed)[1] == "Done, and its comment removed (a.py, line 3): round up"
    assert seed["acceptance_criteria"][3]["verify_command"] == "make test"
    assert seed["metadata"]["origin"] == "plugin:todo-seed"
    denied = ooo("todo-seed", "../outside.py", code=1)
    assert "Permission denied" in denied.err and "private" not in denied.out


def test_a_bash_plugin_drafts_release_notes(ooo):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
        subprocess.run(["git", *identity, *words], cwd=ooo.project, env=ooo.env, check=True)

    ooo("plugin", "install", EXAMPLES / "release-notes", "--yes")
    assert "top of a git repository" in ooo("release-notes", code=2).err
    git("init", "-q")
    for subject in ("Begin", 'fix(cli): quote "$(x)" \\n', "feat!: drop v1", "Tidy up"):
        git("commit", "-q", "--allow-empty", "-m", subject)
    git("tag", "v1", "HEAD~3")

    notes = ooo("release-notes").out

    assert notes == (
        "# Changes since v1\n\n## Breaking changes\n\n- drop v1\n\n"
        '## Fixes\n\n- quote "$(x)" \\n\n\n## Other changes\n\n- Tidy up\n'
    )
    (handed,) = (ooo.home / "handoffs").rglob("*.md")
    assert handed.read_text() == notes
    assert "no tag or commit" in ooo("release-notes", "draft", "--all", code=2).err
