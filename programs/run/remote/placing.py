"""Where a check runs, and whose result counts. No I/O.

A worker lacks the user's ignored files, variables, services and undeclared packages. So wherever
its result could be due to that, this machine runs the check too.
"""

import json
import re
from collections.abc import Collection

from ....kernel.evaluation.evidence import why_it_cannot_start
from ....kernel.evaluation.plugin_commands import plugin_words
from ....kernel.evaluation.verdicts import Checked, CheckResult, Subject
from ....kernel.redaction import redact_data
from ....kernel.seed.model import Check
from ....kernel.text import listed, one_line
from .messages import LARGEST_MESSAGE

# A worker has neither the user's history and index, nor the project's neighbours.
_LOOKS_BEYOND_THE_FILES = re.compile(r"(?<![\w./-])(git\s|\.\./)")


def why_it_stays(check: Check, secret_files: Collection[str]) -> str:
    """Empty if it can be sent."""
    if plugin_words(check):
        return "Plugins check the work here, since their grants are yours."
    if secret_files:
        names = listed(map(one_line, sorted(secret_files)))
        return f"Checks run here, since no worker gets what looks like a secret: {names}."
    if _LOOKS_BEYOND_THE_FILES.search(check.command or ""):
        return "A check that calls git or names `../` runs here, where it finds all of yours."
    fields = check.to_json()
    if redact_data(fields) != fields or len(json.dumps(fields)) > LARGEST_MESSAGE:
        return "A check that holds a secret, or a megabyte of files, runs here."
    return ""


def clears(here: Checked, there: Checked) -> bool:
    """Whether the failure on a worker was not the work's. An excuse here must not cover it."""
    if here.result.outcome != "held":
        return False
    if not here.is_excused:
        return True
    if not (here.tests and there.tests):
        return False
    return set(there.tests.failing).isdisjoint(here.tests.failed_before)


def is_partial_pass(
    subject: Subject, there: Checked, skipped: Collection[str], *, lacks_files: bool
) -> bool:
    """Whether the worker may have left a part of the check out. Without a runner, nothing says."""
    is_blind_guard = subject.is_guard and lacks_files and there.tests is None
    return bool(skipped) or there.is_excused or is_blind_guard


def sees_more(before_here: CheckResult, there: Checked, skipped: Collection[str]) -> bool:
    """Of a partial pass: whether this machine can run the rest, going by its own baseline."""
    if why_it_cannot_start(before_here):
        return False
    if there.is_excused:
        return True
    if skipped:
        tests = before_here.tests
        return tests is not None and not set(skipped) <= set(tests.skipped)
    return before_here.outcome == "held"
