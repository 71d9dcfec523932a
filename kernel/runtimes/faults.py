"""Why a call failed, whether that is the world's fault, and what the user can do about it."""

import re
import time
from dataclasses import dataclass
from typing import Literal

from ..errors import EXIT_PAUSED, OuroborosError
from ..text import one_line
from .resets import FURTHEST_SECONDS, describe_time, reset_in_words

FaultKind = Literal[
    # These may pass by themselves.
    "rate_limited",
    "unreachable",
    # These last until the user acts.
    "not_installed",
    "not_granted",
    "not_logged_in",
    "forbidden",
    "no_credit",
    "unknown_model",
    "too_long",
    "rejected",
    # These are the agent's or the model's own.
    "crashed",
    "timed_out",
    "declined",
]

_OUTAGES: dict[FaultKind, tuple[str, str]] = {
    "rate_limited": ("is rate limited", "Wait until the limit resets."),
    "unreachable": (
        "is unavailable",
        "Check your connection and the provider's status, and go on when it is back.",
    ),
    "not_installed": ("is not installed", "Install it, or choose another with --runtime."),
    "not_granted": ("cannot work as it is granted", ""),
    "not_logged_in": ("is not logged in", "Log in, or set its API key."),
    "forbidden": ("is denied access", "Check that your login or key may use this model."),
    "no_credit": ("has no credit or quota left", "Add credit, or raise the account's limit."),
    "unknown_model": (
        "cannot find its model",
        "Check the provider's URL and the model's name "
        "(OUROBOROS_EXECUTION_MODEL for the work, OUROBOROS_MODEL for questions).",
    ),
    "too_long": (
        "cannot take a prompt of this length",
        "Choose a model with a larger context window. For Ollama, raise OLLAMA_CONTEXT_LENGTH.",
    ),
    "rejected": ("had its request rejected", "Check its settings, or choose another model."),
}
_BY_STATUS: dict[int, FaultKind] = {
    401: "not_logged_in",
    402: "no_credit",
    403: "forbidden",
    404: "unknown_model",
    408: "unreachable",
    413: "too_long",
    429: "rate_limited",
}
# Providers give these under a status that says too little, such as 400 or 429.
_WHATEVER_THE_STATUS: dict[FaultKind, str] = {
    "no_credit": r"credit balance|out of credits|credits exhausted|spend cap"
    r"|insufficient[ _](credits|quota|balance)|exceeded your current quota|quota exceeded\. check",
    "too_long": r"context_length_exceeded|exceed_context_size|prompt is (too long|longer than)"
    r"|maximum context length|context length exceeded|exceeds the (available )?context"
    r"|ran out of room in the model|request too large|input token count.{0,20} exceeds",
    "unknown_model": r"model_not_found|not a valid model"
    r"|\bmodel\b.{0,80} (not found|does not exist)",
    "not_logged_in": r"api key not valid",
    "declined": r"content_(policy|filter)|usage polic(y|ies)",
}
# For the CLIs that leave the status out.
_WITHOUT_A_STATUS: dict[FaultKind, str] = {
    "rate_limited": r"rate.?limit|usage limit|hit your .{0,20}limit|too many requests",
    "unreachable": r"overloaded|at capacity|high demand|(service|temporarily) unavailable"
    r"|stream disconnected|error sending request|error while reading the server response"
    r"|fetch failed|(cannot|unable to) connect|request timed out|econn(reset|refused)|enotfound"
    r"|connection (error|failed|closed|reset|refused)",
}
_STATUS_IN_WORDS = re.compile(r"(?i)\b(?:status|error code|HTTP|API Error)\W{1,3}([45]\d\d)\b")
_READ_CHARACTERS = 4000


class Unavailable(OuroborosError):
    """The agent or model cannot serve the call for now. That is no attempt and no verdict."""

    exit_code = EXIT_PAUSED


class PromptTooLong(Unavailable):
    """A caller that can ask about less at a time may do so."""


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    resets_at: float | None = None
    """When the provider will serve again, if it said so, in seconds since the epoch."""
    was_retried: bool = False
    """The CLI has itself kept trying for minutes."""

    @property
    def may_pass(self) -> bool:
        return self.kind in ("rate_limited", "unreachable")

    def outage(self, who: str) -> Unavailable | None:
        """None if the fault is the agent's or the model's own."""
        if self.kind not in _OUTAGES:
            return None
        problem, remedy = _OUTAGES[self.kind]
        if self.resets_at and self.resets_at > (now := time.time()):
            remedy = f"It resets at {describe_time(self.resets_at, now)}. Go on then."
        error = PromptTooLong if self.kind == "too_long" else Unavailable
        said = one_line(self.message, 500)
        return error(f"{who} {problem}: {said}{'' if said.endswith(('.', '…')) else '.'}", remedy)

    def raise_if_outage(self, who: str) -> None:
        if outage := self.outage(who):
            raise outage


def provider_fault(
    message: str,
    status: int | None = None,
    *,
    code: str = "",
    resets_at: float | None = None,
    otherwise: FaultKind = "crashed",
) -> Fault:
    """`message` is a CLI's or a provider's own error, never what an agent or its tools printed.

    `code` is the provider's name for the error. `otherwise` holds if nothing tells what it is.
    """
    words, now = f"{code} {message[:_READ_CHARACTERS]}", time.time()
    if status is None or not 400 <= status < 600:
        found = _STATUS_IN_WORDS.search(words)
        status = int(found[1]) if found else None
    resets_at = resets_at or reset_in_words(words, now)
    if resets_at and not now - FURTHEST_SECONDS < resets_at < now + FURTHEST_SECONDS:
        resets_at = None
    kind = _kind(words, status) or ("rate_limited" if resets_at else otherwise)
    # Google words its limit per minute as OpenAI words an empty account.
    if kind == "no_credit" and resets_at and status in (429, None):
        kind = "rate_limited"
    return Fault(kind, message, resets_at if Fault(kind, message).may_pass else None)


def _kind(words: str, status: int | None) -> FaultKind | None:
    if kind := _first_match(_WHATEVER_THE_STATUS, words):
        return kind
    if status is None:
        return _first_match(_WITHOUT_A_STATUS, words)
    return "unreachable" if status >= 500 else _BY_STATUS.get(status, "rejected")


def _first_match(patterns: dict[FaultKind, str], words: str) -> FaultKind | None:
    return next((kind for kind, each in patterns.items() if re.search(each, words, re.I)), None)
