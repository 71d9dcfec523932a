"""What workers are told of a run."""

import hashlib
import os
import socket

from ....kernel.errors import BadInput
from ....kernel.home import Home
from ....kernel.redaction import redact_text
from ....kernel.settings import Settings
from ....kernel.tree.run import Run
from ....kernel.workspace.exchange import without_login
from ....kernel.workspace.git import Git
from .messages import SETTINGS_OF_THE_RUN, RunFacts


def key_of(run: Run) -> str:
    return f"{run.id}-{run.options.workers_key}"


async def facts_of(run: Run, home: Home, settings: Settings, base: str) -> RunFacts:
    """`base` is the snapshot's stand-in."""
    assert settings.work_remote
    project, host = run.project, socket.gethostname()
    for command in filter(None, [run.setup, run.mechanical.build]):
        if redact_text(command) != command:
            raise BadInput(
                f"`{redact_text(command)}` holds a secret, which Temporal would store.",
                "Give the workers a variable that holds it, and name that in the command.",
            )
    command = settings.agent_command if run.options.runtime in ("command", "acp") else None
    chosen = {name: getattr(settings, name) for name in SETTINGS_OF_THE_RUN}
    return RunFacts.model_validate(
        {
            "key": key_of(run),
            "turn": os.urandom(6).hex(),
            "project": hashlib.sha256(f"{host} {project.key}".encode()).hexdigest()[:16],
            "remote": without_login(os.path.expanduser(settings.work_remote)),  # noqa: PTH111
            "base": base,
            "root": project.root,
            "prefix": project.prefix,
            "object_format": project.object_format,
            "branch": (run.origin and run.origin.branch) or "main",
            "tag": await _latest_tag(run),
            "host": host,
            "private": list(
                filter(None, [project.root, project.git_dir, home.path, run.seed_file])
            ),
            "setup": run.setup,
            "build": run.mechanical.build,
            "agent_command": command if command and redact_text(command) == command else None,
            "settings": chosen | {"runtime": run.options.runtime},
        }
    )


async def _latest_tag(run: Run) -> str | None:
    if not (run.origin and run.origin.commit):
        return None
    found = await Git(run.project.root).attempt(
        "describe", "--tags", "--abbrev=0", run.origin.commit
    )
    return os.fsdecode(found.stdout).strip() or None
