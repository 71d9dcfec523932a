"""The one redactor. docs/secrets.md lists the exits that call it, and what it finds.

Nearly every command loads this package, so its patterns stay text until they are needed.
"""

from .arguments import redact_argv
from .findings import MARKER, Certainty
from .hiding import Verbatim, may_hold_secret, redact_data, redact_prompt, redact_text
from .known import known_secrets, learn_secrets
from .stream import RedactingStream

__all__ = [
    "MARKER",
    "Certainty",
    "RedactingStream",
    "Verbatim",
    "known_secrets",
    "learn_secrets",
    "may_hold_secret",
    "redact_argv",
    "redact_data",
    "redact_prompt",
    "redact_text",
]
