"""Tells a check that wants its tests to pass from one that lists them or looks for a failure."""

import re

from ..seed.model import Check
from .rule_files import STARTS_TESTS

_BETWEEN_PIPELINES = re.compile(r"&&|\|\||[;\n]")
_LISTS_TESTS = re.compile(r"--(collect-only|co|listTests|list|no-run)(?![\w-])|\s-list\s")
_IS_NEGATED = re.compile(r"[\s(]*!\s+(?!grep|test|\[)")
_PIPES_TO_A_SEARCH = re.compile(r"\|\s*grep\b(?! -\w*v)[^|]*(?<!0 )(?i:fail|error|skip)")
_WANTS_AN_ERROR_CODE = re.compile(r"""\$\?"? *((-ne|-gt|!=) *0|(-eq|==?) *[1-9])""")
_NAMES_A_FAILURE = re.compile(r"(?i)(?<!0 )\b(fail(ed|ures?)?|skipped)\b(?!\W+0)")
_IS_A_SEARCH = re.compile(r"\s*grep\b(?! -\w*v)")


def wants_tests_to_pass(check: Check) -> bool:
    """If not, the tests' own results say nothing, and the exit code decides."""
    pipelines = [each for each in _BETWEEN_PIPELINES.split(check.command or "") if each.strip()]
    with_runner = [each for each in pipelines if STARTS_TESTS.search(each)] or pipelines
    if not pipelines:
        return True
    if _NAMES_A_FAILURE.search(check.assertion or "") or any(map(_expects_no_pass, with_runner)):
        return False
    last = pipelines[-1]
    searches_a_log = ">" in with_runner[-1] and _IS_A_SEARCH.match(last)
    looks_for_failure = searches_a_log and _NAMES_A_FAILURE.search(last)
    return not (looks_for_failure or _WANTS_AN_ERROR_CODE.search(last))


def _expects_no_pass(pipeline: str) -> bool:
    is_searched = _PIPES_TO_A_SEARCH.search(pipeline)
    # `! pytest | grep failed` wants no failure.
    is_inverted = bool(_IS_NEGATED.match(pipeline)) != bool(is_searched)
    return is_inverted or bool(_LISTS_TESTS.search(pipeline))
