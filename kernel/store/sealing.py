"""Keeps secrets out of the database, without changing what a run is resumed with.

A record with a secret in it, such as a Seed whose command has a token, is stored redacted. The
original goes with it, encrypted with a key that lies in the home and not in the database.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import write_atomically
from ..redaction import known_secrets, learn_secrets, may_hold_secret, redact_data

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

SEALED = "$sealed"
"""A payload still has this key after reading only if it could not be decrypted."""


class Sealer:
    """The key never leaves the home, so other machines of a shared store read the redacted form."""

    def __init__(self, database: Path) -> None:
        self._key = key_path(database)

    def seal(self, encoded: str) -> str:
        """`encoded` is a JSON object."""
        if not may_hold_secret(encoded):
            return encoded
        record = json.loads(encoded)
        if (shown := redact_data(record)) == record:
            return encoded
        # A later process, in another environment, has to know these to hide them.
        known = [v for v, each in known_secrets().items() if any(s in encoded for s in each)]
        original = json.dumps({"record": record, "known": known}).encode()
        with suppress(FileExistsError):
            if not self._key.exists():
                from cryptography.fernet import Fernet

                write_atomically(self._key, Fernet.generate_key(), replace=False)
        sealed = self._cipher().encrypt(original).decode()
        return json.dumps(shown | {SEALED: sealed}, separators=(",", ":"))

    def unseal(self, encoded: str) -> Any:
        stored = json.loads(encoded)
        if SEALED not in encoded:
            return stored
        from cryptography.fernet import InvalidToken

        try:
            original = json.loads(self._cipher().decrypt(stored[SEALED]))
        except (InvalidToken, OSError, ValueError, LookupError, TypeError):
            return stored
        learn_secrets(original["known"])
        return original["record"]

    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        try:
            return Fernet(self._key.read_bytes())
        except ValueError:
            raise OSError(0, "it is damaged; restore or remove it", str(self._key)) from None


def key_path(database: Path) -> Path:
    return database.with_suffix(".key")
