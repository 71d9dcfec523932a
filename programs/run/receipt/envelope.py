"""A receipt as a file: the statement itself, or a DSSE envelope around it."""

# The library documents the names used here, but does not list them as exports or type its dicts.
# pyright: reportPrivateImportUsage=false, reportUnknownMemberType=false

import json
from pathlib import Path
from typing import NamedTuple, cast

from pydantic import ValidationError
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

from ....kernel import keys
from ....kernel.errors import BadInput, Refused
from ....kernel.text import one_line
from .statement import PREDICATE_TYPE, STATEMENT_TYPE, JsonObject, Statement

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_BYTES = 200_000_000


class ReceiptFile(NamedTuple):
    statement: Statement
    signer: str | None
    """The public key whose signature the file carries."""


def sign_receipt(statement: Statement, key: keys.PrivateKey) -> JsonObject:
    public = keys.public_key(key)
    envelope = Envelope(json.dumps(statement.document()).encode(), PAYLOAD_TYPE, {})
    signature = envelope.sign(CryptoSigner(key, _library_key(keys.fingerprint(public), public)))
    # DSSE only names the key. We add the key itself, so that anyone can detect an edit.
    signature.unrecognized_fields["publicKey"] = public
    return cast(JsonObject, envelope.to_dict())


def open_receipt(path: Path) -> ReceiptFile:
    """Refuses a wrong signature, even if the caller does not insist on a signer."""
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        document, signer = json.loads(path.read_bytes()), None
        if "payload" in document:
            payload, signer = _verified_payload(document, path)
            document = json.loads(payload)
        kinds = document["_type"], document["predicateType"]
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path} is not a receipt.", "`ooo receipt RUN` writes one.") from None
    if kinds != (STATEMENT_TYPE, PREDICATE_TYPE):
        message = f"{path} is of the type `{one_line(str(kinds[1]), 80)}`, not `{PREDICATE_TYPE}`."
        raise BadInput(message, "If a newer release wrote it, upgrade Ouroboros.")
    try:
        return ReceiptFile(Statement.model_validate(document), signer)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        pointer = "/".join(map(str, error["loc"]))
        raise BadInput(f"{path}: /{pointer}: {error['msg'].lower()}.") from None


def _verified_payload(document: JsonObject, path: Path) -> tuple[bytes, str]:
    """The envelope's payload, and the public key that signed it."""
    envelope = Envelope.from_dict(document)
    # The library accepts any type that was signed. A signature made for another use is no receipt.
    if envelope.payload_type != PAYLOAD_TYPE:
        raise ValueError(envelope.payload_type)
    signature, *_ = envelope.signatures.values()
    public = signature.unrecognized_fields["publicKey"]
    try:
        envelope.verify([_library_key(signature.keyid, public)], threshold=1)
    except VerificationError:
        raise Refused(f"{path} was changed after it was signed. Nothing was run.") from None
    return envelope.payload, public


def _library_key(key_id: str, public: str) -> SSlibKey:
    return SSlibKey(key_id, "ed25519", "ed25519", {"public": public})
