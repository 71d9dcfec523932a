"""Hands a Seed that was written to the user."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ....kernel.context import Context
from ....kernel.errors import BadInput
from ....kernel.files import given_path, write_atomically
from ....kernel.seed.model import Seed
from ....kernel.text import one_line
from ..drafting.findings import Finding, grade


def free_path(context: Context, output: str | None) -> Path | None:
    """Asked before anything is spent."""
    path = given_path(context.cwd, output) if output else None
    if path and os.path.lexists(path):
        raise BadInput(f"{path} exists, and a Seed is never overwritten.", "Name a new file.")
    return path


def deliver(
    seed: Seed, stored: Path, copy: Path | None, findings: Collection[Finding]
) -> tuple[dict[str, Any], str]:
    if copy:
        write_atomically(copy, stored.read_bytes(), 0o666, replace=False)
    path = copy or stored
    data = {"seed_id": seed.metadata.seed_id, "seed_path": str(path), "seed": seed.to_json()}
    lines = [f"{'?' if findings else '✓'} Grade {grade(findings)}: {path}"]
    lines += [listed_findings(findings)] if findings else []
    return data, "\n".join([*lines, f"  To run it: ooo run {shlex.quote(str(path))}"])


def listed_findings(findings: Collection[Finding]) -> str:
    return "\n".join(f"  - {one_line(finding.problem)}" for finding in findings)
