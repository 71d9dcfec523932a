"""Who signed a package. Reading the lock needs this, so it loads no cryptography."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..kernel.text import one_line
from .digest import checksum

BUILTIN = "builtin"
"""The marketplace, the source and the publisher of the plugins that ship with Ouroboros."""


@dataclass(frozen=True)
class Signer:
    """An Ed25519 public key, or else a Sigstore identity together with its issuer."""

    key: str = ""
    identity: str = ""
    issuer: str = ""

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) for value in vars(self).values()):
            raise ValueError("a signer has a value that is not text")
        # Sigstore skips the issuer's check when it is empty, and any issuer can claim any identity.
        is_keyless = self.identity and self.issuer and not self.key
        is_key = re.fullmatch(r"[0-9a-f]{64}", self.key) and not (self.identity or self.issuer)
        if not (is_key or is_keyless):
            raise ValueError("a signer is a key, or an identity with its issuer")

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Signer":
        """Raises ValueError or TypeError."""
        return cls(**data)

    def to_json(self) -> dict[str, str]:
        from ..kernel.redaction import Verbatim

        # A public key looks like a secret one.
        return (
            {"key": Verbatim(self.key)}
            if self.key
            else {"identity": self.identity, "issuer": self.issuer}
        )

    @property
    def name(self) -> str:
        """The key's fingerprint, or the identity."""
        return checksum(bytes.fromhex(self.key)) if self.key else self.identity

    @property
    def id(self) -> str:
        """Unlike `name`, no other signer has it."""
        if self == THIS_RELEASE:
            return BUILTIN
        return self.name if self.key else f"{self.identity}\n{self.issuer}"

    def __str__(self) -> str:
        if self.key:
            return f"key {self.name}"
        if self == THIS_RELEASE:
            return self.identity
        return f"{one_line(self.identity, 300)} (issuer {one_line(self.issuer, 200)})"


# A built-in plugin has no signature: it is as genuine as the code that would check one. This
# stands in, so that it is pinned and updated like a signed one. No package may claim it.
THIS_RELEASE = Signer(identity="Ouroboros", issuer=BUILTIN)
