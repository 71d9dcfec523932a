"""The rules that a machine's administrator sets for every user's plugins.

Every call reads them, so this uses the standard library alone. docs/teams.md has the format.
"""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..kernel.errors import Refused
from ..kernel.text import did_you_mean, one_line, syntax_hint
from .lock import LockEntry
from .manifest import version_key
from .signer import BUILTIN, Signer
from .stored import FORMAT, Unreadable

# No setting, variable or flag names this path: whoever could move the file could lift it.
POLICY_FILE = Path("/etc/ouroboros/policy.toml")

_KEYS = (
    *("format", "allowed_marketplaces", "allowed_publishers", "allow_unsandboxed"),
    *("required_checks", "sigstore_trust"),
)
_ASK = "Ask whoever manages this machine."


class RequiredCheck(NamedTuple):
    publishers: frozenset[str]
    min_version: str


class Policy(NamedTuple):
    """None allows all. Marketplaces go by their root's fingerprint, publishers by `Signer.id`."""

    marketplaces: frozenset[str] | None = None
    publishers: frozenset[str] | None = None
    allow_unsandboxed: bool = True
    required_checks: Mapping[str, RequiredCheck] = {}
    """By the plugin's name."""
    sigstore_trust: str | None = None

    def allows_marketplace(self, fingerprint: str) -> bool:
        return self.marketplaces is None or fingerprint in self.marketplaces

    def trust_for(self, users_choice: str | None) -> str | None:
        """A Sigstore instance of the user's own could certify any identity that is named here."""
        binds = self.publishers is not None or self.required_checks or self.sigstore_trust
        return self.sigstore_trust if binds else users_choice

    def refusal(self, entry: LockEntry, *, sandboxed: bool = True) -> Refused | None:
        """Why this plugin may be neither installed nor run."""
        if reason := self._fault_of(entry):
            return forbidden(f"`{entry.name}` {entry.version}", reason)
        if not (sandboxed or self.allow_unsandboxed):
            hint = f"To confine it: ooo plugin trust {entry.name} --sandbox"
            return forbidden(f"`{entry.name}`", "no plugin may run outside the sandbox", hint)
        return None

    def _fault_of(self, entry: LockEntry) -> str | None:
        origin = BUILTIN if entry.source_kind == BUILTIN else entry.marketplace_root
        publisher = entry.signer.id if entry.signer else ""
        if not self.allows_marketplace(origin):
            return "it does not come from an allowed marketplace"
        if self.publishers is not None and publisher not in self.publishers:
            return "it is not signed by an allowed publisher"
        if entry.namespace != entry.name and entry.namespace in self.required_checks:
            return f"`ooo {entry.namespace}` is kept for a required check"
        if required := self.required_checks.get(entry.name):
            if publisher not in required.publishers:
                return "a required check has that name, and another publisher"
            if version_key(entry.version) < version_key(required.min_version):
                return f"the required check must be {required.min_version} or later"
        return None


def forbidden(what: str, reason: str, hint: str = _ASK) -> Refused:
    return Refused(f"{POLICY_FILE} forbids {what}: {reason}.", hint)


def read_policy() -> Policy:
    """Raises Unreadable, so that a damaged policy allows nothing."""
    text = ""
    try:
        text = POLICY_FILE.read_text("utf-8-sig")
        if not text.strip():
            raise ValueError("it is empty")
        return _policy(tomllib.loads(text))
    except FileNotFoundError:
        if not any(_is_broken_link(each) for each in (POLICY_FILE, POLICY_FILE.parent)):
            return Policy()
        cause = "it is a link to nothing"
    except OSError as error:
        cause = error.strerror or str(error)
    except ValueError as error:
        cause = str(error)
    raise Unreadable(
        f"The policy in {POLICY_FILE} cannot be used: {one_line(cause, 300).rstrip('.')}.",
        f"{syntax_hint(text, '') if text.strip() else ''} No plugin runs until it is mended. "
        f"{_ASK}".lstrip(),
    )


def _is_broken_link(path: Path) -> bool:
    return os.path.lexists(path) and not path.exists()


def _policy(document: dict[str, Any]) -> Policy:
    if document.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format `{document['format']}`, and this release reads `{FORMAT}`")
    _check_keys(document, _KEYS)
    marketplaces = _value(document, "allowed_marketplaces", list, None)
    publishers = _value(document, "allowed_publishers", list, None)
    checks = _value(document, "required_checks", dict, {})
    trust = _value(document, "sigstore_trust", str, None)
    if trust is not None and not trust.startswith("/"):
        raise ValueError("`sigstore_trust` must be an absolute path")
    return Policy(
        None if marketplaces is None else frozenset(map(_fingerprint, marketplaces)),
        None if publishers is None else frozenset(map(_publisher, publishers)),
        _value(document, "allow_unsandboxed", bool, True),
        {name: _required_check(name, _value(checks, name, dict, {})) for name in checks},
        trust,
    )


def _required_check(name: str, table: dict[str, Any]) -> RequiredCheck:
    _check_keys(table, ("publishers", "min_version"))
    if not re.fullmatch(r"[a-z0-9-]+", name):
        raise ValueError(f"the required check `{name}` is not the name of a plugin")
    if not (publishers := _value(table, "publishers", list, None)):
        raise ValueError(
            f"the required check `{name}` needs `publishers`, or any plugin could be it"
        )
    version = _value(table, "min_version", str, "0.0.0")
    if not re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20}){2}", version):
        raise ValueError(f"`min_version` of `{name}` must be like 1.2.0")
    return RequiredCheck(frozenset(map(_publisher, publishers)), version)


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    """A mistyped key would otherwise be a rule that is silently missing."""
    for key in table:
        if key not in known:
            raise ValueError(f"`{key}` is an unknown key. {did_you_mean(key, known)}".strip())


def _value(table: Mapping[str, Any], key: str, kind: type, default: Any) -> Any:
    if key in table and type(table[key]) is not kind:
        kinds: dict[type, str] = {list: "a list", dict: "a table", bool: "true or false"}
        raise ValueError(f"`{key}` must be {kinds.get(kind, 'text')}")
    return table.get(key, default)


def _fingerprint(value: Any) -> str:
    text = str(value).strip().lower()
    if text != BUILTIN and not re.fullmatch(r"sha256:[0-9a-f]{64}", text):
        raise ValueError(f"`{value}` is neither `{BUILTIN}` nor a fingerprint like sha256:HEX")
    return text


def _publisher(value: Any) -> str:
    if isinstance(value, str):
        return _fingerprint(value)
    try:
        return Signer.from_json(value).id
    except TypeError:
        raise ValueError("a publisher is a fingerprint, or has `identity` and `issuer`") from None
