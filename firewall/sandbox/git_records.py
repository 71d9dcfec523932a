"""Git's settings and logs without their credentials. Git stops at settings that it cannot read."""

import re

from ...kernel.redaction import redact_text

_RECORD = r"(^|/)(config(\.[^/]*)?|FETCH_HEAD)$|^(modules/.*/|worktrees/[^/]+/)?(logs|remotes)/"
_LOGIN = r"(?i)(https?://|ftps?://|://(?=[^/\s@]*:))[^/\s]*@"
_QUERY = r"""(://[^\s"?]*)\?[^\s"]*"""
_SECRET_SETTING = (
    r"(?im)^([ \t]*(?:\[.*?\])?)[ \t]*"
    r"(?![\w-]*signingkey)[\w-]*(?:extraheader|helper|pass|token|secret|auth(?!or\b)|key|cookie)"
    r"[\w-]*[ \t]*=(?:.*\\\r?\n)*.*"
)
_LINE_WITH_LONG_WORD = r"(?m)^(?![0-9a-f]{40}|[ \t]*(?:\[|merge\b)).*[\w+/-]{20}.*"


def may_hold_credentials(path: str) -> bool:
    """`path` starts in a git folder."""
    return bool(re.search(_RECORD, path)) and not path.startswith("refs/")


def without_credentials(content: bytes) -> bytes:
    text = content.decode(errors="surrogateescape")
    for pattern in (_SECRET_SETTING, _LOGIN, _QUERY):
        text = re.sub(pattern, r"\1", text)
    text = re.sub(_LINE_WITH_LONG_WORD, lambda line: redact_text(line[0]), text)
    return text.encode(errors="surrogateescape")
