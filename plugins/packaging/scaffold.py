"""`ooo plugin new`: a working plugin to start from."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ... import __version__
from ...kernel.errors import BadInput, Refused
from ...kernel.text import one_line
from ..manifest import HOME_PLACEHOLDER, MANIFEST_FILE
from ..reserved_names import check_not_reserved
from ..validation import SCHEMA_FILE

_TEMPLATES = Path(__file__).with_name("templates")


class _Language(NamedTuple):
    program: str
    main_file: str
    test_file: str
    test_command: str


_LANGUAGES = {
    "python": _Language("python", "main.py", "test_main.py", "python3 -m unittest"),
    "node": _Language("node", "main.mjs", "main.test.mjs", "node --test"),
}
# For editors. Packing leaves that folder out.
_SCHEMA_COPY = f".ouroboros/{SCHEMA_FILE.name}"


class Scaffold(NamedTuple):
    files: dict[str, str]
    """Their text, by path."""
    to_try: list[str]
    """Commands, for once it is installed."""


def create_plugin(folder: Path, role: str | None, language: str) -> Scaffold:
    """The folder's name is the plugin's. Without a role, it has one ordinary command."""
    name = folder.resolve().name
    # It names the skill too, and a skill's name has no double hyphen.
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or not 2 <= len(name) <= 64:
        raise BadInput(
            f"`{one_line(name, 80)}` cannot be the name of a plugin.",
            "Use 2 to 64 lower-case letters, digits and single inner hyphens.",
        )
    check_not_reserved({name})
    if folder.exists() and (folder.is_file() or {x.name for x in folder.iterdir()} - {".git"}):
        raise Refused(f"{folder} exists and is not empty.", "Choose another name.")

    scaffold = _scaffold(name, role, language)
    for path, text in scaffold.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return scaffold


def _scaffold(name: str, role: str | None, language: str) -> Scaffold:
    def template(path: str) -> str:
        return (_TEMPLATES / path).read_text().replace("__NAME__", name)

    kind, tools = json.loads(template("kinds.json"))[role or "command"], _LANGUAGES[language]
    readme = template("readme.template").replace("__TRY__", "\n".join(kind["try"]))
    steps = template(f"{language}/test_steps.template")
    files = {
        MANIFEST_FILE: _as_json(_manifest(name, kind, tools)),
        tools.main_file: template(f"{language}/{role or 'command'}.template"),
        tools.test_file: template(f"{language}/{'role' if role else 'command'}_test.template"),
        ".github/workflows/release.yml": template("workflow.template").replace(
            "__TEST_STEPS__", steps
        ),
        ".gitignore": template("gitignore.template"),
        "README.md": readme.replace("__TEST__", tools.test_command),
        _SCHEMA_COPY: SCHEMA_FILE.read_text(),
    }
    if role:
        files["example.json"] = _as_json(kind["example"])
    else:
        files[f"skills/{name}/SKILL.md"] = template("skill.template")
    return Scaffold(files, kind["try"])


def _manifest(name: str, kind: dict[str, Any], language: _Language) -> dict[str, object]:
    line = f"{language.program} {HOME_PLACEHOLDER}/{language.main_file}"
    return {
        "$schema": f"./{_SCHEMA_COPY}",
        "schema_version": "1.1",
        "name": name,
        "version": "0.1.0",
        "description": kind["description"],
        "min_kernel_version": __version__,
        "source": {"type": "local_path", "path": "."},
        "entrypoint": {"type": "command", "command": line},
        "capabilities": [],
        "permissions": [],
        **({"dependencies": []} if language.program == "python" else {}),
        **({} if "role" in kind["command"] else {"skills": [f"skills/{name}"]}),
        "commands": [{"namespace": name, **kind["command"]}],
    }


def _as_json(data: object) -> str:
    return json.dumps(data, indent=2) + "\n"
