"""`ooo report`."""

from pathlib import Path

import jinja2

from ....kernel.context import MARKS, Context, Result
from ....kernel.files import given_path, write_atomically
from ....kernel.redaction import redact_text
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import printable
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import observe_run, report_run
from ..delivery.finding import find_run
from ..delivery.storage import repository_of
from ..summary import TONES, tally
from .diffs import file_diffs
from .timeline import timeline_of


async def page(context: Context, *, run: str, output: str | None) -> Result:
    state = await observe_run(context.store, await find_run(context, run))
    learn_project_secrets(state.project.root)
    report = report_run(state)
    repository = repository_of(context.home, state.id)
    html = _template().render(
        run=state,
        report=report,
        summary=tally(report.criteria, report.mechanical),
        timeline=timeline_of(await context.store.replay(RUNS.stream(state.id))),
        diffs=None if state.cleaned else await file_diffs(repository, state.base, state.head),
    )
    # Not in the project by default, where it would become a part of the next run.
    path = (
        given_path(context.cwd, output)
        if output
        else context.home.path / "reports" / f"{state.id}.html"
    )
    write_atomically(path, printable(html).encode(), 0o666)
    return Result({"session_id": state.id, "path": str(path)}, str(path))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_redacted,
    )
    return environment.get_template("report.html", globals={"MARKS": MARKS, "TONES": TONES})


def _redacted(value: object) -> object:
    """Whatever the page prints, before it is escaped. A macro's markup is made of such values."""
    is_markup = hasattr(value, "__html__")
    return redact_text(value) if isinstance(value, str) and not is_markup else value
