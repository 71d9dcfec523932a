"""Puts evidence into the format that was asked for, and into a file or onto stdout."""

from pathlib import Path
from typing import NamedTuple

from ....kernel.context import MARKS, Context, Result
from ....kernel.files import given_path, write_atomically
from ....kernel.redaction import Verbatim, redact_text
from ....kernel.runtimes.usage import Usage
from ....kernel.text import printable
from ....kernel.tree.run import Run
from ..summary import TONES
from .diffs import FileDiff
from .evidence import Evidence
from .junit import as_junit
from .markdown import as_markdown
from .timeline import Timeline

_BY_SUFFIX = {".md": "markdown", ".xml": "junit"}


class RunDetails(NamedTuple):
    """What the page shows of a run, and an evaluation lacks."""

    run: Run
    timeline: Timeline
    diffs: list[FileDiff] | None


def format_for(format: str | None, output: str | None) -> str:
    return format or _BY_SUFFIX.get(Path(output or "").suffix.lower(), "html")


def write_report(
    context: Context,
    evidence: Evidence,
    format: str,
    output: str | None,
    usage: Usage,
    details: RunDetails | None = None,
) -> Result:
    """The result has the file's `path`, or else the `report` itself."""
    if format == "html":
        text = _as_html(evidence, usage, details)
    else:
        text = as_junit(evidence) if format == "junit" else as_markdown(evidence)
    if format != "html" and not output:
        # Each value was redacted before it was escaped. A second pass could break the markup.
        return Result({"report": Verbatim(text)}, Verbatim(text.rstrip("\n")))
    # Not in the project by default, where it would become a part of the next run.
    default = context.home.path / "reports" / f"{evidence.id}.html"
    path = given_path(context.cwd, output) if output else default
    write_atomically(path, printable(text).encode(), 0o666)
    return Result({"path": str(path)}, str(path))


def _as_html(evidence: Evidence, usage: Usage, details: RunDetails | None) -> str:
    import jinja2  # Most evaluations write no page.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_redacted,
    )
    template = environment.get_template("report.html", globals={"MARKS": MARKS, "TONES": TONES})
    of_run = details._asdict() if details else {"run": None}
    return template.render(of_run, evidence=evidence, usage=usage)


def _redacted(value: object) -> object:
    """Whatever the page prints, before it is escaped. A macro's markup is made of such values."""
    is_markup = hasattr(value, "__html__")
    return redact_text(value) if isinstance(value, str) and not is_markup else value
