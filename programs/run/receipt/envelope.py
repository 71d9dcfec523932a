"""A receipt as a file: the statement itself, or a DSSE envelope around it."""

import json
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from ....kernel import keys
from ....kernel.errors import BadInput, Refused
from ....kernel.text import one_line
from .statement import PREDICATE_TYPE, STATEMENT_TYPE, Statement

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_BYTES = 200_000_000


class Opened(NamedTuple):
    statement: Statement
    signer: str | None
    """The public key whose signature it carries."""


def signed(statement: Statement, key: keys.PrivateKey) -> dict[str, Any]:
    payload, public = json.dumps(statement.document()).encode(), keys.public_key(key)
    signature = {
        "keyid": keys.fingerprint(public),
        "sig": b64encode(bytes.fromhex(keys.sign(key, _to_sign(payload)))).decode(),
        "publicKey": public,
    }
    return {
        "payloadType": PAYLOAD_TYPE,
        "payload": b64encode(payload).decode(),
        "signatures": [signature],
    }


def open_receipt(path: Path) -> Opened:
    """A signature that does not hold is refused, whether or not one was asked for."""
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        document, signer = json.loads(path.read_bytes()), None
        if "payload" in document:
            document, signer = _unwrapped(document, path)
        kinds = document["_type"], document["predicateType"]
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BadInput(f"{path} is not a receipt.", "`ooo receipt RUN` writes one.") from None
    if kinds != (STATEMENT_TYPE, PREDICATE_TYPE):
        message = f"{path} is of the type `{one_line(str(kinds[1]), 80)}`, not `{PREDICATE_TYPE}`."
        raise BadInput(message, "If a newer release wrote it, upgrade Ouroboros.")
    try:
        return Opened(Statement.model_validate(document), signer)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        pointer = "/".join(map(str, error["loc"]))
        raise BadInput(f"{path}: /{pointer}: {error['msg'].lower()}.") from None


def _unwrapped(envelope: dict[str, Any], path: Path) -> tuple[Any, str]:
    payload, signature = b64decode(envelope["payload"]), envelope["signatures"][0]
    try:
        keys.verify(signature["publicKey"], b64decode(signature["sig"]).hex(), _to_sign(payload))
    except Refused:
        raise Refused(f"{path} was changed after it was signed. Nothing was run.") from None
    return json.loads(payload), signature["publicKey"]


def _to_sign(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
