"""The programs that ship with the release: found by their manifests, run in this process."""

import functools
import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..plugins.manifest import MANIFEST_FILE, NO_WAIT, Command, Manifest, Parameter, read_manifest

if TYPE_CHECKING:
    from ..kernel.context import Context, Result

_FOLDER = Path(__file__).parent.parent / "programs"


@functools.cache
def first_party_programs() -> Mapping[str, Manifest]:
    """By namespace."""
    paths = [*_FOLDER.glob(f"*/{MANIFEST_FILE}"), *_FOLDER.glob(f"*/*/{MANIFEST_FILE}")]
    manifests = {each.namespace: each for each in (read_manifest(path.parent) for path in paths)}
    return dict(sorted(manifests.items()))


async def call_program(
    manifest: Manifest, command: Command, arguments: Mapping[str, Any], context: "Context"
) -> "Result":
    """The entrypoint names a module, which has a coroutine named after each command."""
    module = importlib.import_module(manifest.entrypoint)
    parameters = (*command.arguments, *command.options)
    defaults = {parameter.keyword: _default(parameter) for parameter in parameters}
    defaults.pop(NO_WAIT.keyword, None)
    return await getattr(module, command.name.replace("-", "_"))(
        context, **defaults | {**arguments}
    )


def _default(parameter: Parameter) -> Any:
    """What the command line gives for one that is left out, so that every door gives the same."""
    if parameter.repeatable:
        return ()
    return False if parameter.type == "boolean" else parameter.default
