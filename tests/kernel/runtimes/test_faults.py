"""Which faults are the world's, when a limit ends, and how long it is waited for.

The messages are those that the tested CLIs print, or that their source holds.
"""

import time
from datetime import UTC, datetime

import pytest

from ouroboros.kernel.runtimes.faults import Fault, provider_fault
from ouroboros.kernel.runtimes.opencode import fault_of_retry
from ouroboros.kernel.runtimes.patience import Patience, seconds_to_wait
from ouroboros.kernel.runtimes.resets import describe_time, reset_in_headers, reset_in_words

NOW = datetime(2026, 12, 31, 9, 30, tzinfo=UTC).timestamp()
HOUR = 3600


@pytest.fixture
def _in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (401, "Whatever it says", "not_logged_in"),
        (402, "Whatever it says", "no_credit"),
        (403, "Whatever it says", "forbidden"),
        (404, "Whatever it says", "unknown_model"),
        (429, "Whatever it says", "rate_limited"),
        (529, "Whatever it says", "unreachable"),
        (400, "Whatever it says, even overloaded or HTTP 500", "rejected"),
        (400, "Credit balance is too low", "no_credit"),
        (400, "Prompt is too long · the request is ~300000 tokens", "too_long"),
        (400, "acme/nope is not a valid model ID", "unknown_model"),
        (429, "You exceeded your current quota, please check your plan", "no_credit"),
        (429, "You exceeded your current quota. Please retry in 20.5s.", "rate_limited"),
        (429, "Quota exceeded for requests per minute", "rate_limited"),
        (None, "Quota exceeded. Check your plan and billing details.", "no_credit"),
        (None, "Your workspace is out of credits. Add credits to continue.", "no_credit"),
        (None, "You hit your spend cap set in your workspace.", "no_credit"),
        (None, "You've hit your usage limit. Visit x to purchase more credits", "rate_limited"),
        (None, "stream disconnected before completion: Rate limit reached", "rate_limited"),
        (None, "stream disconnected before completion: error sending request", "unreachable"),
        (None, "Selected model is at capacity. Please try a different model.", "unreachable"),
        (None, "We're currently experiencing high demand", "unreachable"),
        (None, "unexpected status 503 Service Unavailable: x", "unreachable"),
        (None, "exceeded retry limit, last status: 429 Too Many Requests", "rate_limited"),
        (None, "Codex ran out of room in the model's context window.", "too_long"),
        (None, "API call failed after 3 retries: HTTP 502: x", "unreachable"),
        (-32603, "Internal error: HTTP 429: slow down", "rate_limited"),
        (-32603, "Internal error: 500 tests failed, exit code 502", "crashed"),
        (None, "it read 529 files", "crashed"),
    ],
)
def test_the_kind_of_a_fault(status, message, kind):
    assert provider_fault(message, status).kind == kind


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Please try again in 11.5s. Visit", 11.5),
        ("Please try again in 1m30s", 90),
        ("try again in 250ms", 0.25),
        ("Please retry in 7200.5s.", 7200.5),
        ("It will reset in 2 hours 5 minutes. To continue", 2 * HOUR + 300),
        ("or try again in 4 days 3 hours 1 minute.", 99 * HOUR + 60),
        ("or try again at 11:30 AM.", 2 * HOUR + 60),
        ("Try again at 12:00 PM.", 2.5 * HOUR + 60),
        ("Try again at 9:29 AM.", 0),
        ("Try again at Jan 1st, 2027 9:30 AM.", 24 * HOUR + 60),
        ("You've hit your 5-hour limit · resets 11:30am (UTC)", 2 * HOUR + 60),
        ("limit · resets 12am (Europe/Berlin)", 13.5 * HOUR + 60),
        ("limit · resets Jan 2, 9:30am (UTC)", 48 * HOUR + 60),
        (f"Claude AI usage limit reached|{NOW + 5:.0f}", 5),
        ("resets 3pm (No/Where)", None),
        ("Try again in a moment.", None),
        ("retry in 5 steps", None),
        ("Try again later.", None),
    ],
)
@pytest.mark.usefixtures("_in_utc")
def test_a_reset_in_words(message, seconds):
    assert reset_in_words(message, NOW) == (None if seconds is None else NOW + seconds)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7200"}, 7200),
        ({"retry-after": "9", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Thu, 31 Dec 2026 10:30:00 GMT"}, HOUR),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_a_reset_in_headers(headers, seconds):
    assert reset_in_headers(headers, NOW) == (seconds and NOW + seconds)


@pytest.mark.parametrize("absurd", [float("inf"), float("nan"), 1e30, -5.0])
def test_an_absurd_reset_is_none(absurd):
    assert provider_fault("x", 429, resets_at=absurd).resets_at is None


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (4, "09:30 UTC, in 4 s"),
        (600, "09:40 UTC, in 10 min"),
        (20 * HOUR, "05:30 UTC on 2027-01-01, in 20 h 0 min"),
    ],
)
@pytest.mark.usefixtures("_in_utc")
def test_a_time_in_words(seconds, words):
    assert describe_time(NOW + seconds, NOW) == words


@pytest.mark.parametrize(
    ("fault", "failures", "lasted", "wait"),
    [
        (Fault("unreachable", ""), 1, 0, 1),
        (Fault("rate_limited", ""), 4, 7, 8),
        (Fault("unreachable", ""), 5, 15, None),
        pytest.param(Fault("unreachable", ""), 2, 60, None, id="the CLI's own retries count"),
        (Fault("unreachable", "", was_retried=True), 1, 0, None),
        (Fault("rate_limited", "", NOW + HOUR), 1, 0, HOUR),
        (Fault("rate_limited", "", NOW + 13 * HOUR), 1, 0, None),
        pytest.param(Fault("rate_limited", "", NOW - 5), 2, 1, 2, id="a reset that has passed"),
        pytest.param(Fault("rate_limited", "", NOW + 9), 6, 45, None, id="put off again and again"),
        (Fault("no_credit", ""), 1, 0, None),
        (Fault("crashed", ""), 1, 0, None),
    ],
)
def test_how_long_is_waited(fault, failures, lasted, wait):
    assert seconds_to_wait(fault, failures, lasted, Patience(30, 12 * HOUR), NOW) == wait


@pytest.mark.parametrize(
    ("message", "attempt", "delay", "kind", "has_reset"),
    [
        ("Provider is overloaded", 1, 2.5, None, False),
        ("Provider is overloaded", 2, 5, None, False),
        ("Whatever it says", 3, 10, "unreachable", False),
        ("Whatever it says", 1, 7200, "rate_limited", True),
        ("You exceeded your current quota", 1, 2, "no_credit", False),
    ],
)
def test_when_opencode_is_stopped_from_retrying(message, attempt, delay, kind, has_reset):
    fault = fault_of_retry(message, attempt, time.time() + delay)
    assert (fault and fault.kind, bool(fault and fault.resets_at)) == (kind, has_reset)
