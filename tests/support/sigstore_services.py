"""Stand-ins on loopback for Fulcio, Rekor and the TUF repository, for the real Sigstore client."""

import base64
import hashlib
import json
import struct
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from securesystemslib.signer import CryptoSigner
from tuf.api import metadata as tuf

from support.web_server import serving

SINCE = {"start": "2020-01-01T00:00:00Z"}
SHA256 = hashes.SHA256()


def b64(data):
    return base64.b64encode(data).decode()


def compact(data):
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def sized(data):
    return struct.pack("!H", len(data)) + data


def identity_token(subject, issuer):
    now = int(time.time())
    claims = {"aud": "sigstore", "sub": subject, "iss": issuer, "iat": now - 5, "exp": now + 600}
    parts = (compact({"alg": "HS256"}), compact(claims), b"unchecked")
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Key:
    def __init__(self):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.public = self.private.public_key()
        self.der = self.public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = hashlib.sha256(self.der).digest()

    def sign(self, data):
        return self.private.sign(data, ec.ECDSA(SHA256))

    def as_log(self, url):
        key = {"rawBytes": b64(self.der), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
        return {
            "baseUrl": url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": key | {"validFor": SINCE},
            "logId": {"keyId": b64(self.id)},
        }


def key_usage(*allowed):
    names = "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
    names += " key_cert_sign crl_sign encipher_only decipher_only"
    return x509.KeyUsage(**{name: name in allowed for name in names.split()})


def private_extension(number, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(f"1.3.6.1.4.1.{number}"), value)


class Services:
    NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test authority")])

    def __init__(self):
        self.ca, self.certificate_log, self.log = Key(), Key(), Key()
        self.root = (
            self._certificate(self.NAME, self.ca.public)
            .add_extension(x509.BasicConstraints(True, None), True)
            .add_extension(key_usage("key_cert_sign", "crl_sign"), True)
            .sign(self.ca.private, SHA256)
        )

    def _certificate(self, subject, public):
        now, serial = datetime.now(UTC), x509.random_serial_number()
        validity = (now - timedelta(minutes=1), now + timedelta(minutes=10))
        builder = x509.CertificateBuilder(self.NAME, subject, public, serial, *validity)
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)

    def certify(self, headers, body):
        claims = json.loads(base64.urlsafe_b64decode(headers["Authorization"].split(".")[1] + "=="))
        request = x509.load_pem_x509_csr(base64.b64decode(body["certificateSigningRequest"]))
        leaf = (
            self._certificate(x509.Name([]), request.public_key())
            .add_extension(x509.SubjectAlternativeName([x509.RFC822Name(claims["sub"])]), True)
            .add_extension(key_usage("digital_signature"), True)
            .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self.ca.public), False
            )
            .add_extension(private_extension("57264.1.1", claims["iss"].encode()), False)
        )
        stamp = self._timestamp(leaf.sign(self.ca.private, SHA256).tbs_certificate_bytes)
        leaf = leaf.add_extension(private_extension("11129.2.4.2", stamp), False)
        chain = (leaf.sign(self.ca.private, SHA256), self.root)
        pems = [each.public_bytes(Encoding.PEM).decode() for each in chain]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": pems}}}

    def _timestamp(self, certificate):
        """RFC 6962's list of signed certificate timestamps, as a DER octet string."""
        now, log = int(time.time() * 1000), self.certificate_log
        entry = self.ca.id + len(certificate).to_bytes(3) + certificate
        signature = log.sign(struct.pack("!BBQH", 0, 0, now, 1) + entry + b"\0\0")
        stamps = sized(
            sized(b"\0" + log.id + struct.pack("!QHBB", now, 0, 4, 3) + sized(signature))
        )
        return b"\x04" + bytes([len(stamps)]) + stamps

    def record(self, _headers, body):
        root = hashlib.sha256(b"\0" + compact(body)).digest()
        entry = {"body": b64(compact(body)), "integratedTime": int(time.time())}
        entry |= {"logID": self.log.id.hex(), "logIndex": 0}
        note = f"localhost - 1\n1\n{b64(root)}\n"
        signature = b64(self.log.id[:4] + self.log.sign(note.encode()))
        proof = {"hashes": [], "logIndex": 0, "rootHash": root.hex(), "treeSize": 1}
        verification = {
            "signedEntryTimestamp": b64(self.log.sign(compact(entry))),
            "inclusionProof": proof | {"checkpoint": f"{note}\n\u2014 localhost {signature}\n"},
        }
        return {root.hex(): entry | {"verification": verification}}

    def trust_configuration(self, url):
        media = "application/vnd.dev.sigstore."
        service = [{"url": url, "majorApiVersion": 1, "validFor": SINCE, "operator": "test"}]
        chain = {"certificates": [{"rawBytes": b64(self.root.public_bytes(Encoding.DER))}]}
        subject = {"organization": "test", "commonName": "test"}
        return {
            "mediaType": media + "clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": media + "trustedroot+json;version=0.1",
                "tlogs": [self.log.as_log(url)],
                "ctlogs": [self.certificate_log.as_log(url)],
                "certificateAuthorities": [
                    {"subject": subject, "uri": url, "certChain": chain, "validFor": SINCE}
                ],
                "timestampAuthorities": [],
            },
            "signingConfig": {
                "mediaType": media + "signingconfig.v0.2+json",
                **dict.fromkeys(("caUrls", "oidcUrls", "rekorTlogUrls"), service),
                "tsaUrls": [],
                **{key: {"selector": "ANY"} for key in ("rekorTlogConfig", "tsaConfig")},
            },
        }


def _route(answer):
    def handle(request):
        body = json.loads(request.rfile.read(int(request.headers["content-length"])))
        content = compact(answer(request.headers, body))
        request.send_response(201)
        request.send_header("content-length", str(len(content)))
        request.end_headers()
        request.wfile.write(content)

    return handle


@contextmanager
def sigstore_services(trust_file):
    """Serve, and write the configuration that names these services to `trust_file`."""
    services = Services()
    with serving(trust_file.parent) as server:
        server.routes["/api/v2/signingCert"] = _route(services.certify)
        for path in ("/api/v1/log/entries", "/api/v1/log/entries/"):
            server.routes[path] = _route(services.record)
        trust_file.write_text(json.dumps(services.trust_configuration(server.url)))
        yield


def write_trust_repository(folder, configuration):
    """The files by which Sigstore hands out its current keys. Returns the first root's content."""
    signer, expires = CryptoSigner.generate_ed25519(), datetime.now(UTC) + timedelta(days=1)
    root = tuf.Root(expires=expires, consistent_snapshot=False)
    for role in root.roles:
        root.add_key(signer.public_key, role)
    targets = tuf.Targets(expires=expires)
    (folder / "targets").mkdir(parents=True)
    files = {"trusted_root.json": "trustedRoot", "signing_config.v0.2.json": "signingConfig"}
    for name, key in files.items():
        (folder / "targets" / name).write_bytes(content := compact(configuration[key]))
        targets.targets[name] = tuf.TargetFile.from_data(name, content)
    for role in (root, targets, tuf.Snapshot(expires=expires), tuf.Timestamp(expires=expires)):
        signed = tuf.Metadata(role)
        signed.sign(signer)
        signed.to_file(str(folder / f"{role.type}.json"))
    return (folder / "root.json").read_bytes()
