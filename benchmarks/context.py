"""What models are sent: how much, and whether it holds the code that has to change."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ouroboros.programs.survey import Survey
from support.developer import shell
from support.model_server import ModelServer
from support.runs import PLAIN_ANSWERS
from support.todo_goal import draft, interview

from .measuring import Row
from .real_changes import RealChange, fetched
from .real_packages import user_with_system_tools

KB = 1000
CONTEXT = 40 * KB
GOAL = "Add `unique=True` to `fields.List`, which rejects a list with repeated items"
CHECK = """PYTHONPATH=src python -c "from marshmallow import Schema, fields
s = Schema.from_dict({'a': fields.List(fields.Int(), unique=True)})()
assert s.validate({'a': [1, 1]}) and not s.validate({'a': [1, 2]})" """
AGENT = """cat > /dev/null; echo called >> {calls}
sed -i '/^class List(/,/^class Tuple(/ {{
s/^        super().__init__(\\*\\*kwargs)$/        self.unique = kwargs.pop("unique", False)\\n&/
s/^        return result$/        if self.unique and len(set(result)) < len(result):\\
            raise self.make_error("invalid")\\n&/
}}' src/marshmallow/fields.py"""


def rows(scratch: Path) -> Iterator[Row]:
    changes = fetched()
    yield _one_feature(scratch, next(each for each in changes if each.name == "marshmallow 4.2.2"))
    results = [(each, _holds(each, _first_context(each, scratch))) for each in changes]
    for kind, chosen in [
        ("one function", [each for each in results if len(each[0].changed) == 1]),
        ("one to five functions", results),
    ]:
        ours = sum(is_held for _, is_held in chosen) / len(chosen)
        plain = sum(_holds(each, _shallow_first(each)) for each, _ in chosen) / len(chosen)
        work = f"The first context holds all that changed, in {len(chosen)} releases of {kind}"
        yield Row(work, f"{ours:.0%}", f"shallow files first: {plain:.0%}", "80%", ours >= 0.8)


def _write(change: RealChange, folder: Path) -> None:
    for path, content in change.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _first_context(change: RealChange, scratch: Path) -> str:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        _write(change, folder := Path(name))
        return Survey(folder, change.files, change.goal).describe()


def _shallow_first(change: RealChange) -> str:
    """For comparison: 8,000 characters of each guide and source file, from the top down."""
    paths = sorted(change.files, key=lambda path: (path.count("/"), path))
    guides = filter(re.compile(r"(README|CONTRIBUTING)\.\w+|pyproject.toml").fullmatch, paths)
    wanted = dict.fromkeys([*guides, *(p for p in paths if p.endswith((".py", ".md")))])
    return "\n".join(change.files[path].decode(errors="replace")[:8000] for path in wanted)


def _holds(change: RealChange, context: str) -> bool:
    shown = set(context.encode()[:CONTEXT].decode(errors="ignore").splitlines())
    return all(line in shown for each in change.changed for line in each.lines if line.strip())


def _one_feature(scratch: Path, marshmallow: RealChange) -> Row:
    user, model = user_with_system_tools(scratch), ModelServer()
    _write(marshmallow, user.project)
    (user.project / ".gitignore").write_text("__pycache__/\n")
    shell(user, "git init -q; git add -A; git commit -qm Start")
    calls = user.root / "calls"
    calls.touch()
    agent = user.script("agent", AGENT.format(calls=calls))
    wanted = draft(
        description=GOAL, verify_command=CHECK, expected_artifacts=[], output_assertion=None
    )
    model.answers |= PLAIN_ANSWERS | {"Draft": wanted, "Review": {"faults": []}}
    model.answers["InterviewRound"] = interview(0.9)
    user.env |= model.openai_env | {"OUROBOROS_RUNTIME": "command"}
    user.env |= {"OUROBOROS_AGENT_COMMAND": str(agent), "OUROBOROS_ALLOW_WRITE": str(calls)}
    try:
        user("auto", GOAL)
    finally:
        model.close()
    sessions, asked = len(calls.read_text().split()), len(model.requests)
    sent = sum(len(json.dumps(each, ensure_ascii=False).encode()) for each in model.requests) / KB
    return Row(
        "`ooo auto` adds a one-file feature to marshmallow",
        f"{sessions} agent session, {asked} model calls, {sent:.0f} KB",
        "",
        "1, 5 and 120 KB",
        sessions == 1 and asked <= 5 and sent <= 120,
    )
