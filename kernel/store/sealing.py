"""Keeps secrets out of the database, without changing what a run is resumed with.

A record with a secret in it, such as a Seed whose command has a token, is stored redacted. The
original goes with it, encrypted with a key that lies beside the database and not in it.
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


def seal(encoded: str, database: Path) -> str:
    """`encoded` is a JSON object."""
    if not may_hold_secret(encoded):
        return encoded
    record = json.loads(encoded)
    if (shown := redact_data(record)) == record:
        return encoded
    # A later process, in another environment, has to know these to hide them.
    known = [value for value, each in known_secrets().items() if any(s in encoded for s in each)]
    original = json.dumps({"record": record, "known": known}).encode()
    with suppress(FileExistsError):
        if not key_path(database).exists():
            from cryptography.fernet import Fernet

            write_atomically(key_path(database), Fernet.generate_key(), replace=False)
    sealed = _cipher(database).encrypt(original).decode()
    return json.dumps(shown | {SEALED: sealed}, separators=(",", ":"))


def unseal(encoded: str, database: Path) -> Any:
    stored = json.loads(encoded)
    if SEALED not in encoded:
        return stored
    from cryptography.fernet import InvalidToken

    try:
        original = json.loads(_cipher(database).decrypt(stored[SEALED]))
    except (InvalidToken, OSError, ValueError, LookupError, TypeError):
        return stored
    learn_secrets(original["known"])
    return original["record"]


def key_path(database: Path) -> Path:
    return database.with_suffix(".key")


def _cipher(database: Path) -> "Fernet":
    from cryptography.fernet import Fernet

    try:
        return Fernet(key_path(database).read_bytes())
    except ValueError:
        raise OSError(0, "it is damaged; restore or remove it", str(key_path(database))) from None
