import gzip
import io
import json
import os
import tarfile
import zipfile
from contextlib import suppress

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.plugins.digest import tree_digest
from ouroboros.plugins.packaging.archives import extract
from ouroboros.plugins.packaging.package import pack, unpack, with_key
from ouroboros.plugins.signer import Signer
from support.plugins import MANIFEST, manifest, repack, write_plugin

KEY = keys.generate()


@pytest.fixture
def source(tmp_path):
    folder = write_plugin(tmp_path, files={"bin/run": "#!/bin/sh\n", "dätä/x y": "1"})
    (folder / "link").symlink_to("./bin/run")
    return folder


@pytest.fixture
def packed(source, tmp_path):
    pack(source, tmp_path / "p.oooplugin", with_key(KEY))
    return tmp_path / "p.oooplugin"


def test_what_is_packed_is_what_is_unpacked(source, packed, tmp_path):
    package = unpack(packed, tmp_path / "out")
    assert package.digest == tree_digest(source) == tree_digest(tmp_path / "out")
    assert package.signer == Signer(key=keys.public_key(KEY))
    assert Signer.from_json(json.loads(json.dumps(package.signer.to_json()))) == package.signer


def test_times_modes_clutter_and_secrets_leave_no_trace(source, packed, tmp_path):
    os.utime(source / "main.py", (1, 1))
    (source / "main.py").chmod(0o600)
    for name in (".git/HEAD", "bin/__pycache__/a.pyc", "env/pyvenv.cfg", ".env", "old.oooplugin"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("x")
    (source / ".env.production").write_text("x")
    (source / "env/python").symlink_to("/usr/bin/python3")
    keys.save_private(source / "notes.txt", KEY)
    keys.save_private(source / "bin/me.key", KEY, "secret")
    pack(source, tmp_path / "again", with_key(KEY))
    assert (tmp_path / "again").read_bytes() == packed.read_bytes()


def edit_envelope(**changes):
    def edit(folder):
        path = folder / "oooplugin.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def change_and_rehash(folder):
    (folder / "plugin/main.py").write_text("print('other')")
    edit_envelope(digest=tree_digest(folder / "plugin"))(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda folder: (folder / "plugin/main.py").write_text("x"), "digest differs"),
        (lambda folder: (folder / "plugin/main.py").chmod(0o755), "digest differs"),
        (lambda folder: (folder / "plugin/extra").touch(), "digest differs"),
        (lambda folder: (folder / "extra").touch(), "and no more"),
        (change_and_rehash, "signature does not match"),
        (edit_envelope(name="other"), "signature does not match"),
        (edit_envelope(version="2.0.0"), "signature does not match"),
        (edit_envelope(signer={"key": "1" * 64}), "signature does not match"),
        (edit_envelope(signature=None), "signature does not match"),
        (edit_envelope(signer=None), "malformed"),
        (edit_envelope(signer={"identity": "a@b.test", "issuer": ""}), "malformed"),
        (edit_envelope(format="ouroboros-os/2"), "this release reads"),
        (edit_envelope(signer=None, signature=None, name="other"), "another name or version"),
    ],
)
def test_a_changed_package_is_refused(packed, tmp_path, edit, message):
    repack(packed, edit)
    with pytest.raises(Refused, match=message):
        unpack(packed, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_changed_or_missing_byte_yields_other_files(source, packed, tmp_path):
    whole = packed.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, 700, 7)]
    for number, content in enumerate([*flipped, whole[:-1], whole[:300], whole[:1], b""]):
        packed.write_bytes(content)
        with suppress(Refused):
            assert unpack(packed, tmp_path / f"out-{number}").digest == tree_digest(source)
            # Some of gzip's own bits mean nothing. Any other change is refused.
            assert gzip.decompress(content) == gzip.decompress(whole)


def member(name, kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for key, value in fields.items():
        setattr(info, key, value)
    return info


def link(name, target):
    return member(name, tarfile.SYMTYPE, linkname=target)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([member("../escaped")], "leads out"),
        ([member("a/../../escaped")], "leads out"),
        ([member("{outside}/escaped")], "leads out"),
        ([link("a", "..")], "leads out"),
        ([link("a", "{outside}")], "leads out"),
        ([link("d/up", ".."), link("b", "d/up/..")], "leads out"),
        ([link("a", ".."), member("a/escaped")], "same path"),
        ([link("a", ".."), link("a/escaped", "x")], "same path"),
        ([member("a"), member("a")], "same path"),
        ([member("a"), member("b", tarfile.LNKTYPE, linkname="a")], "not a plain file"),
        ([member("a", tarfile.FIFOTYPE)], "not a plain file"),
        ([member("a", size=1_000_000_001)], "1 GB"),
        ([member("a/" * 65 + "b")], "64 folders"),
        ([member("a", pax_headers={"comment": "x" * 100_000})], "overlong header"),
        ([member("d", tarfile.DIRTYPE)] * 50_003, "50,000 files"),
    ],
)
def test_unsafe_tar_files(tmp_path, members, message):
    headers = {}
    for each in set(members):
        each.name = each.name.format(outside=tmp_path)
        each.linkname = each.linkname.format(outside=tmp_path)
        headers[each] = each.tobuf()
    (tmp_path / "a.tar").write_bytes(b"".join(map(headers.get, members)) + bytes(1024))
    with pytest.raises(Refused, match=message):
        extract(tmp_path / "a.tar", tmp_path / "out", "a.tar")
    assert {path.name for path in tmp_path.iterdir()} == {"a.tar", "out"}


@pytest.mark.parametrize(
    ("name", "mode", "content"), [("../escaped", 0o100644, ""), ("link", 0o120777, "../..")]
)
def test_unsafe_zip_files(tmp_path, name, mode, content):
    info = zipfile.ZipInfo(name)
    info.external_attr = mode << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(info, content)
    with pytest.raises(Refused, match="leads out"):
        extract(tmp_path / "a.zip", tmp_path / "out", "a.zip")
    assert not (tmp_path / "escaped").exists()


def test_an_archive_without_an_envelope_is_no_package(tmp_path):
    text = json.dumps(manifest()).encode()
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tar:
        tar.addfile(member(MANIFEST, size=len(text)), io.BytesIO(text))
    with pytest.raises(BadInput, match="no plugin package"):
        unpack(tmp_path / "a.tgz", tmp_path / "out")
