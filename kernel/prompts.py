"""Prompts are Jinja files, named `*.prompt.md`, beside the code that sends them."""

import functools
import hashlib
from pathlib import Path

import jinja2

from .redaction import redact_prompt, redact_text


def render_prompt(beside: str, name: str, /, **values: object) -> str:
    """`beside` is the caller's `__file__`."""
    template = _environment(Path(beside).parent).get_template(f"{name}.prompt.md")
    # A file's name need not be UTF-8, but a prompt must.
    return template.render(values).strip().encode(errors="replace").decode() + "\n"


def quoted(material: str, as_written: bool = False) -> str:
    """Set text apart between two marks that it cannot contain, for they derive from its hash.

    `as_written` is for the user's demands and for checks, in which an example password stays.
    """
    material = redact_prompt(material) if as_written else redact_text(material)
    mark = hashlib.sha256(material.encode(errors="replace")).hexdigest()[:12]
    return f"<material-{mark}>\n{material.strip()}\n</material-{mark}>"


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        # A prompt includes one beside it by name, and any other by its path in the package.
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parents[1]]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["quoted"] = quoted
    return environment
