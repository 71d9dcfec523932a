import json

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.plugins.packaging import keyless
from ouroboros.plugins.signer import Signer
from support.plugins import repack, write_plugin
from support.sigstore_services import identity_token, sigstore_services

BEACON = (
    "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon"
    "/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
)
GITHUB = "https://token.actions.githubusercontent.com"
AUTHOR, ISSUER = "author@example.test", "https://login.example.test"


@pytest.mark.parametrize(
    ("bundle", "root"),
    [("happy-path-v0.3", "production"), ("happy-path-v0.3", None), ("rekor2-happy-path", "rekor2")],
)
def test_public_bundles(shared_data, tmp_path, monkeypatch, bundle, root):
    for variable in ("XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    folder = shared_data / "sigstore"
    bundle = json.loads((folder / f"{bundle}.sigstore.json").read_text())
    trust = root and str(folder / f"trusted_root.{root}.json")
    content = (folder / "a.txt").read_bytes()

    keyless.verify(bundle, content, Signer(identity=BEACON, issuer=GITHUB), trust)
    for message, identity, issuer in [
        (b"x" + content[1:], BEACON, GITHUB),
        (content, BEACON + "2", GITHUB),
        (content, BEACON, ISSUER),
    ]:
        with pytest.raises(Refused):
            keyless.verify(bundle, message, Signer(identity=identity, issuer=issuer), trust)


def test_the_real_signer_signs_and_the_package_verifies_offline(ooo):
    trust = ooo.root / "trust.json"
    ooo("config", "set", "plugins.sigstore_trust", trust)
    with sigstore_services(trust):
        packing = ("plugin", "pack", write_plugin(ooo.root), "--sigstore", "-o", "p.oooplugin")
        assert "SIGSTORE_ID_TOKEN" in ooo(*packing, code=2).err
        ooo(*packing, env={"SIGSTORE_ID_TOKEN": identity_token(AUTHOR, ISSUER)})

    verifying = ("plugin", "verify", "p.oooplugin", "--identity", AUTHOR)
    ooo(*verifying, "--issuer", ISSUER)
    ooo(*verifying, "--issuer", GITHUB, code=1)
    ooo(*verifying, code=2)
    ooo("plugin", "publisher", "add", "author", "--identity", AUTHOR, "--issuer", ISSUER)
    installed = ooo("plugin", "install", "p.oooplugin", "--json").json
    assert installed["signer"] == {"identity": AUTHOR, "issuer": ISSUER}

    def claim_another_issuer(folder):
        envelope = folder / "oooplugin.json"
        envelope.write_text(envelope.read_text().replace(ISSUER, GITHUB))

    repack(ooo.project / "p.oooplugin", claim_another_issuer)
    assert "Sigstore rejects" in ooo("plugin", "verify", "p.oooplugin", code=1).err
