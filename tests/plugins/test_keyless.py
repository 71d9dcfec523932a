import json

import pytest
from sigstore import models
from sigstore._internal import tuf

from ouroboros.kernel.errors import Refused
from ouroboros.plugins.manage.admission import Allowances
from ouroboros.plugins.manage.install import Installer
from ouroboros.plugins.packaging import keyless
from ouroboros.plugins.packaging.fetching import no_bar
from ouroboros.plugins.packaging.package import pack, unpack
from ouroboros.plugins.signer import Signer
from support.marketplace import Person
from support.plugins import repack, write_plugin
from support.sigstore_services import (
    Services,
    identity_token,
    sigstore_services,
    write_trust_repository,
)
from support.web_server import serving

BEACON = (
    "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon"
    "/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
)
GITHUB = "https://token.actions.githubusercontent.com"
AUTHOR, ISSUER = "author@example.test", "https://login.example.test"


@pytest.fixture(autouse=True)
def _own_cache_and_no_public_service(tmp_path, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    updater = tuf.Updater

    def on_loopback_only(**options):
        if not options["metadata_base_url"].startswith("http://127.0.0.1:"):
            pytest.fail("this would have gone to the public Sigstore")
        return updater(**options)

    monkeypatch.setattr(tuf, "Updater", on_loopback_only)


@pytest.mark.parametrize(
    ("bundle", "root"),
    [("happy-path-v0.3", "production"), ("happy-path-v0.3", None), ("rekor2-happy-path", "rekor2")],
)
def test_public_bundles(shared_data, bundle, root):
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


def test_an_install_refreshes_the_public_keys_and_falls_back_on_them(tmp_path, monkeypatch):
    trust, archive = tmp_path / "trust.json", tmp_path / "p.oooplugin"
    with sigstore_services(trust):
        token = identity_token(AUTHOR, ISSUER)
        pack(
            write_plugin(tmp_path),
            archive,
            lambda message: keyless.sign(message, str(trust), token, may_log_in=False),
        )
    earlier = Services().trust_configuration("http://127.0.0.1")
    shipped = {
        "root.json": write_trust_repository(tmp_path / "tuf", json.loads(trust.read_text())),
        "trusted_root.json": json.dumps(earlier["trustedRoot"]).encode(),
        "signing_config.v0.2.json": json.dumps(earlier["signingConfig"]).encode(),
    }
    monkeypatch.setattr(tuf, "read_embedded", lambda name, url: shipped[name])

    async def install(caller):
        installer = Installer(caller, Allowances(), no_bar)
        [plugin] = await installer.install_from(await installer.find(str(archive)), [])
        return plugin.entry.signer.identity

    with serving(tmp_path / "tuf") as server:
        monkeypatch.setattr(models, "DEFAULT_TUF_URL", server.url)
        with pytest.raises(Refused, match="Sigstore rejects") as refusal:
            unpack(archive, tmp_path / "verified")
        assert "out of date" in refusal.value.hint and server.requested == []

        assert Person(tmp_path / "online").do(install) == AUTHOR

        server.routes["/timestamp.json"] = lambda request: request.send_error(503)
        assert Person(tmp_path / "in-an-outage").do(install) == AUTHOR
