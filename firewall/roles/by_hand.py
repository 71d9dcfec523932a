"""A plugin's check, typed as a command: it looks at the changes since the last commit."""

import tempfile
from pathlib import Path

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK
from ...kernel.evaluation.plugin_checks import findings_of, shown
from ...kernel.extensions import Placement
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.workspace.project import last_commit, locate_project
from ...kernel.workspace.repository import Repository
from ...kernel.workspace.shown_work import visible_part
from ...kernel.workspace.snapshots import take_snapshot


async def check_by_hand(context: Context, words: list[str]) -> Result:
    """Every finding counts, since nothing is run on the last commit to compare with."""
    project = await locate_project(context.cwd, context.home)
    learn_project_secrets(project.root)
    extensions = context.extensions(project.folder)
    check = extensions.named(words)
    assert check
    with tempfile.TemporaryDirectory(prefix="check-", dir=context.home.path) as scratch:
        repository = Repository(Path(scratch, "work.git"))
        now = await take_snapshot(project, repository, context.home, ())
        base = await last_commit(project) or await repository.empty_tree()
        visible = await visible_part(repository, project.prefix, base, now, check.is_denied)
        findings = await findings_of(extensions, check, Placement(project.folder), visible)
    text = "\n".join(map(shown, findings)) or f"✓ {check.plugin} finds nothing."
    return Result(text=text, exit_code=EXIT_NOT_PASSED if findings else EXIT_OK)
