"""`--workspace-root`: refuses a call that names a place outside it, by a path or by an id."""

from collections.abc import Sequence
from pathlib import Path

from ...firewall.call import Call
from ...kernel.errors import BadInput, Refused
from ...kernel.store import EventStore
from ...kernel.store.ids import resolve_id
from ...kernel.text import one_line
from ...kernel.workspace.history import folder_of, ids_in_project

# For each program whose sessions belong to a project: the kind of record that its ids name.
_KINDS = {"run": "run", "auto": "auto", **dict.fromkeys(("evolve", "ralph", "lineage"), "lineage")}
_OWN_IDS = ("resume", "session_id", "target", "lineage", "lineage_id")


def within(roots: Sequence[Path], path: Path) -> Path:
    real = path.resolve()
    if roots and not any(real.is_relative_to(root) for root in roots):
        raise Refused(f"{one_line(str(path))} is outside this server's --workspace-root.")
    return real


async def check_named_projects(
    roots: Sequence[Path], call: Call, store: EventStore, cwd: Path
) -> None:
    kinds = dict.fromkeys(_OWN_IDS, _KINDS.get(call.namespace)) | {"run": "run", "from_run": "run"}
    for keyword, kind in kinds.items():
        if roots and kind and (given := call.arguments.get(keyword)):
            if given == "latest":
                given = await anext(ids_in_project(store, kind, cwd), given)
            try:
                id = resolve_id(str(given), await store.ids(f"{kind}.started"), kind, "")
            except BadInput:
                continue  # It is new, or the program will say what is wrong with it.
            within(roots, await folder_of(store, kind, id))
