"""Sigstore's signatures, which rest on an identity in place of a key. Slow to import.

`trust` names a trusted root, or a client trust configuration, of another Sigstore instance.
Without it, the public one is meant.
"""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography import x509
from sigstore.errors import Error as SigstoreError
from sigstore.models import Bundle, ClientTrustConfig, TrustedRoot
from sigstore.oidc import IdentityToken, Issuer, detect_credential
from sigstore.sign import SigningContext
from sigstore.verify import Verifier, policy

from ...kernel.errors import BadInput, OuroborosError, Refused
from ...kernel.text import one_line
from ..signer import Signer

_ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_MAY_BE_STALE = (
    "The stored copy of Sigstore's keys was used, and may be out of date. "
    "`ooo plugin info` and `install` refresh it when they can reach Sigstore."
)

# It warns of working offline, which is what we ask of it.
logging.getLogger("sigstore").addHandler(logging.NullHandler())


def verify(
    bundle: Any, message: bytes, signer: Signer, trust: str | None, *, refresh: bool = False
) -> None:
    """Raises Refused. Its only network call is that for the public root, with `refresh`."""
    current = _named_root(trust) if trust else _refreshed_root() if refresh else None
    root = current or ClientTrustConfig.production(offline=True).trusted_root
    try:
        Verifier(trusted_root=root).verify_artifact(
            message,
            Bundle.from_json(json.dumps(bundle)),
            policy.Identity(identity=signer.identity, issuer=signer.issuer),
        )
    except Exception as error:  # A malformed bundle raises all kinds.
        hint = "" if current else _MAY_BE_STALE
        raise Refused(f"Sigstore rejects the signature: {_reason(error)}", hint) from None


def sign(
    message: bytes, trust: str | None, token: str | None, *, may_log_in: bool
) -> tuple[Signer, Any]:
    """The signer and the bundle. The identity is `token`'s, else the CI job's, else a login's."""
    try:
        config = _configuration(trust) if trust else ClientTrustConfig.production()
        identity = _identity(config, token, may_log_in)
        with SigningContext.from_trust_config(config).signer(identity) as session:
            bundle = session.sign_artifact(message)
    except OuroborosError:
        raise
    except Exception as error:  # Its clients share no base class.
        raise OuroborosError(f"Sigstore did not sign: {_reason(error)}") from None
    return _certified(bundle.signing_certificate), json.loads(bundle.to_json())


def _identity(config: ClientTrustConfig, token: str | None, may_log_in: bool) -> IdentityToken:
    if token := token or detect_credential():
        return IdentityToken(token.strip())
    if not may_log_in:
        raise BadInput(
            "There is no identity to sign with, and no terminal to log in from.",
            "In GitHub Actions, give the job `id-token: write`. Elsewhere, set SIGSTORE_ID_TOKEN.",
        )
    return Issuer(config.signing_config.get_oidc_url()).identity_token()


def _certified(certificate: x509.Certificate) -> Signer:
    """Not from the token: only the certificate of a CI job names its workflow."""
    extensions = certificate.extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    identities = [
        *names.get_values_for_type(x509.RFC822Name),
        *names.get_values_for_type(x509.UniformResourceIdentifier),
    ]
    if not identities:
        raise Refused("Sigstore's certificate names neither an email address nor a URI.")
    issuer = extensions.get_extension_for_oid(_ISSUER_EXTENSION).value.public_bytes()
    return Signer(identity=identities[0], issuer=issuer.decode())


def _refreshed_root() -> TrustedRoot | None:
    """Sigstore changes its keys from time to time. The library verifies and stores the new ones."""
    with suppress(SigstoreError):
        return ClientTrustConfig.production().trusted_root
    return None


def _named_root(trust: str) -> TrustedRoot:
    try:
        return TrustedRoot.from_file(str(Path(trust).expanduser()))
    except (ValueError, SigstoreError):
        return _configuration(trust).trusted_root


def _configuration(trust: str) -> ClientTrustConfig:
    try:
        return ClientTrustConfig.from_json(Path(trust).expanduser().read_text("utf-8-sig"))
    except (ValueError, SigstoreError):
        raise BadInput(
            f"{trust}, which `plugins.sigstore_trust` names, is no Sigstore trust configuration.",
            "A trusted root will do for verifying, but not for signing.",
        ) from None


def _reason(error: Exception) -> str:
    return one_line(str(error) or str(error.__cause__ or type(error).__name__), 300)
