"""Written checks as files that the user can read and replace. They lie outside every copy."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from yaml import MappingNode, ScalarNode
from yaml import Node as YamlNode

from ...kernel.documents import DocumentError, compose, dump_yaml, entries, read_text
from ...kernel.evaluation.checks import path_problem
from ...kernel.evaluation.verdicts import WrittenCheck
from ...kernel.files import write_atomically
from ...kernel.seed.model import Check, CheckFile, Criterion
from ...kernel.seed.nodes import Fields, text
from ...kernel.text import one_line
from ...kernel.tree.nodes import Node
from ...kernel.tree.run import Run

_EXPLANATION = """\
# Edit this, and resume the run. The check must fail on the project as it was before the work.
# The agent is told `interface` alone. With no `command`, a judge decides.
"""


def save_check(folder: Path, criterion: Criterion, written: WrittenCheck) -> None:
    write_atomically(_path(folder, criterion), _as_text(criterion, written).encode())


def edited_checks(folder: Path, run: Run) -> Iterator[tuple[Node, Path, WrittenCheck]]:
    """Those whose file differs from what the run has recorded."""
    for node in run.tree.nodes.values():
        path = _path(folder, node.criterion)
        if node.source in ("model", "user") and path.exists():
            edited = _read(path)
            if (edited.check, edited.interface) != (node.check, node.interface):
                yield node, path, edited


def _path(folder: Path, criterion: Criterion) -> Path:
    return folder / f"{quote(criterion.id, safe='')[:200]}.yaml"


def _as_text(criterion: Criterion, written: WrittenCheck) -> str:
    check = written.check or Check()
    document = {
        "interface": written.interface,
        "command": check.command,
        "output_assertion": check.assertion,
        "files": {file.path: file.content for file in check.files},
    }
    heading = f"# Criterion {criterion.id}: {one_line(criterion.description, 500)}\n"
    return heading + _EXPLANATION + dump_yaml(document)


def _read(path: Path) -> WrittenCheck:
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
    return WrittenCheck(check=check if check.command else None, source="user", interface=interface)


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
