"""Written checks as files that the user can read and replace. They lie outside every copy."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from yaml import MappingNode, ScalarNode
from yaml import Node as YamlNode

from ...kernel.documents import DocumentError, compose, dump_yaml, entries, read_text
from ...kernel.errors import BadInput
from ...kernel.evaluation.checks import path_problem
from ...kernel.evaluation.verdicts import Baseline
from ...kernel.files import write_atomically
from ...kernel.frozen import Frozen
from ...kernel.seed.model import Check, CheckFile
from ...kernel.seed.nodes import Fields, text
from ...kernel.text import one_line
from ...kernel.tree.nodes import Node
from .workbench import Workbench

_EXPLANATION = """\
# Edit this, and resume the run. The check must fail on the project as it was before the work.
# The agent is told `interface` alone. With no `command`, a judge decides.
"""


class Written(Frozen):
    check: Check | None
    source: Literal["model", "user"]
    interface: str = ""
    note: str = ""


async def record_written(
    bench: Workbench, node: Node, written: Written, baseline: Baseline
) -> None:
    # The file first: on a resume, one that differs from the record is taken for the user's.
    write_atomically(_path(bench, node), _as_text(node, written).encode())
    await bench.journal.record(
        "criterion.baselined", criterion=node.id, baseline=baseline, written=written
    )
    await bench.evaluator.memory.remember_written_check(node.criterion, written.to_json())


async def adopt_edited_checks(bench: Workbench) -> None:
    for node in list(bench.run.tree.nodes.values()):
        path = _path(bench, node)
        if node.source not in ("model", "user") or not path.exists():
            continue
        edited = _read(path)
        if (edited.check, edited.interface) == (node.check, node.interface):
            continue
        baseline = await bench.evaluator.baseline(node.but(check=edited.check))
        if edited.check and baseline.outcome != "failed":
            message = f"{path}: this check does not fail on the project as it was before the work."
            raise BadInput(message, "It could prove nothing. Mend it, or empty its `command`.")
        bench.user.tell(f"Using your check for {node.id}, from {path}")
        await record_written(bench, node, edited, baseline)


def _path(bench: Workbench, node: Node) -> Path:
    return bench.checks_folder / f"{quote(node.id, safe='')[:200]}.yaml"


def _as_text(node: Node, written: Written) -> str:
    check = written.check or Check()
    document = {
        "interface": written.interface,
        "command": check.command,
        "output_assertion": check.assertion,
        "files": {file.path: file.content for file in check.files},
    }
    heading = f"# Criterion {node.id}: {one_line(node.criterion.description, 500)}\n"
    return heading + _EXPLANATION + dump_yaml(document)


def _read(path: Path) -> Written:
    readers = {"command": _exact, "output_assertion": text, "interface": _exact, "files": _files}
    try:
        fields = Fields(compose(read_text(path), str(path)), readers)
        for name, (key, _) in fields.unknown.items():
            raise DocumentError(key, f"there is no key `{name}`.")
        values = fields.read()
    except DocumentError as error:
        raise error.in_file(str(path)) from None
    check = Check(
        command=values.get("command"),
        assertion=values.get("output_assertion") or None,
        files=values.get("files", ()),
    )
    interface = values.get("interface", "")
    return Written(check=check if check.command else None, source="user", interface=interface)


def _exact(node: YamlNode) -> str:
    if not isinstance(node, ScalarNode):
        raise DocumentError(node, "one text is expected here.", "Put it in quotes, or under `|`.")
    return node.value


def _files(node: YamlNode) -> tuple[CheckFile, ...]:
    if not isinstance(node, MappingNode):
        raise DocumentError(node, "`files` maps each path to its content.")
    for name, (key, _) in entries(node).items():
        if path_problem(name):
            raise DocumentError(key, f"`{name}` is not a path inside the project.")
    files = entries(node).items()
    return tuple(CheckFile(path=name, content=_exact(value)) for name, (_, value) in files)
