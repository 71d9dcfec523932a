"""From an author's first command to a user's update, through the installed command."""

import json
import shutil
import subprocess
import sys

import pexpect
import pytest

from ouroboros.kernel import keys
from ouroboros.plugins.digest import tree_digest
from support.command import Ooo
from support.marketplace import Market
from support.plugins import MANIFEST, permission, repack, write_plugin
from support.web_server import serving

READ = [permission("filesystem:read")]


@pytest.fixture
def market(ooo):
    (ooo.root / "operator").mkdir()
    found = Market(ooo.root / "operator")
    ooo("marketplace", "add", "acme", found.folder, "--yes")
    return found


def another_machine(ooo):
    (ooo.root / "other").mkdir()
    return Ooo(ooo.root / "other")


def installed(ooo):
    return {row["name"]: row for row in ooo("plugin", "list", "--json").json}


def saying(text):
    return {"main.py": f"print('{text}')"}


@pytest.mark.parametrize("over_http", [False, True])
def test_five_commands_to_publish_and_two_to_run(ooo, over_http):
    ooo("plugin", "new", "hello")
    ooo("plugin", "keygen", "me")
    ooo("plugin", "pack", "hello", "--key", "me.key", "-o", "hello.oooplugin")
    ooo("marketplace", "init", "./market")
    ooo("plugin", "publish", "hello.oooplugin", "--marketplace", "./market")
    assert (ooo.project / "me.key").stat().st_mode & 0o777 == 0o600

    with serving(ooo.project / "market") as server:
        ooo("marketplace", "add", "acme", server.url if over_http else "./market", "--yes")
        assert "acme/hello" in ooo("plugin", "search", "hello").out
        assert "OUTSIDE the sandbox" in ooo("plugin", "info", "hello").out
        ooo("plugin", "install", "hello", "--yes")

    assert ooo("hello", "greet", "Ada").out == "Hello, Ada!\n"
    row = installed(ooo)["hello"]
    assert (row["marketplace"], row["signed"], row["granted_capabilities"]) == ("acme", True, [])


def test_a_new_plugin_passes_its_own_test_and_can_be_edited_in_the_sandbox(ooo):
    ooo("plugin", "new", "hello")
    folder = ooo.project / "hello"
    subprocess.run([sys.executable, "-m", "unittest"], cwd=folder, check=True, capture_output=True)
    assert ooo("plugin", "discover", "hello", "--json").json["valid"]
    assert "$defs" in ooo("plugin", "schema").json
    ooo("plugin", "install", "--editable", "hello", "--yes")

    (folder / "main.py").write_text("import os; print('edited'); os.listdir('.')")
    denied = ooo("hello", code=1)
    assert denied.out == "edited\n" and "PermissionError" in denied.err

    (folder / MANIFEST).write_text((folder / MANIFEST).read_text() + "\n")
    assert "install --editable" in ooo("hello", code=1).err


def test_a_key_with_a_passphrase(ooo):
    terminal = ooo.on_terminal("plugin", "keygen", "me", "--passphrase")
    for prompt in ("Passphrase: ", "confirmation: "):
        terminal.expect(prompt)
        terminal.sendline("open sesame")
    terminal.expect(pexpect.EOF)
    packing = ("plugin", "pack", write_plugin(ooo.root), "--key", "me.key")

    assert "has a passphrase" in ooo(*packing, code=2).err
    ooo(*packing, env={"OUROBOROS_KEY_PASSPHRASE": "open sesame"})
    ooo("plugin", "verify", "probe-1.0.0.oooplugin", "--key", "me.pub")
    ooo("plugin", "keygen", "me", code=1)


def test_an_unknown_publisher_is_asked_about_and_then_pinned(ooo, market):
    first = market.pack()
    assert "do not know this publisher" in ooo("plugin", "install", first, code=1).err
    terminal = ooo.on_terminal("plugin", "install", first)
    for question in ("Accept this publisher", "Install hello"):
        terminal.expect(question)
        terminal.sendline("y")
    terminal.expect("Installed")
    ooo("plugin", "install", market.pack(version="1.1.0", permissions=READ), "--yes")

    stranger = keys.generate()
    theirs = market.pack(version="1.2.0", key=stranger, permissions=READ)
    fingerprint = keys.fingerprint(keys.public_key(stranger))
    assert f"--accept-signer {fingerprint}" in ooo("plugin", "install", theirs, "--yes", code=1).err
    ooo("plugin", "install", theirs, "--accept-signer", "unsigned", code=1)
    ooo("plugin", "install", write_plugin(ooo.root, "hello", version="2.0.0"), "--yes", code=1)

    taken = ooo("plugin", "install", theirs, "--accept-signer", fingerprint, "--json").json
    assert taken["granted_scopes"] == []


def test_a_bad_signature_is_refused_whatever_the_flags(ooo, market):
    package = market.pack()
    repack(package, lambda folder: (folder / "plugin/main.py").write_text("print('evil')"))

    refused = ooo("plugin", "install", package, "--yes", "--allow-unsigned", code=1)

    assert "does not verify" in refused.err
    assert not installed(ooo)


def test_a_setting_requires_known_publishers_for_everything(ooo, market):
    market.publish()
    keys.save_public(ooo.project / "author.pub", market.author)
    ooo("config", "set", "plugins.require_known_publishers", "true")
    for source in ("hello", write_plugin(ooo.root)):
        assert "require_known" in ooo("plugin", "install", source, "--yes", code=1).err

    ooo("plugin", "publisher", "add", "author", "--key", "author.pub")
    assert "signed by author" in ooo("plugin", "install", "hello").err
    assert [each["name"] for each in ooo("plugin", "publisher", "list", "--json").json] == [
        "author"
    ]
    ooo("plugin", "publisher", "remove", "author")
    ooo("plugin", "install", "hello", code=1)


def test_archives_and_urls_need_a_signature_or_a_flag(ooo):
    folder = write_plugin(ooo.root)
    shutil.make_archive(folder, "zip", folder.parent, folder.name)
    with serving(folder.parent) as server:
        for source in (folder.with_suffix(".zip"), f"{server.url}/probe.zip"):
            assert "--allow-unsigned" in ooo("plugin", "install", source, "--yes", code=1).err
            ooo("plugin", "install", source, "--allow-unsigned")
    assert "unsigned" in ooo("plugin", "list").out
    assert ooo("probe", "go").out == "ran\n"


def test_git_repositories_with_several_plugins(bench):
    ooo = bench.ooo
    for name in ("one", "two"):
        shutil.copytree(write_plugin(ooo.root, name), bench.project / "plugins" / name)
    bench.commit({"plugins/two/main.py": "print('tagged')"})
    bench.git("tag", "v1")
    bench.commit({"plugins/two/main.py": "print('newest')"})
    url = bench.project.as_uri()

    assert "one, two" in ooo("plugin", "add", url, "--allow-unsigned", code=2).err
    ooo("plugin", "add", url, "--plugin", "two", "--ref", "v1", "--allow-unsigned")
    assert ooo("two", "go").out == "tagged\n"
    ooo("plugin", "install", "two", "--from", url, "--allow-unsigned")
    assert ooo("two", "go").out == "newest\n"

    lock = shutil.copy(ooo.home / "plugins.lock", ooo.root)
    bench.commit({"plugins/two/main.py": "print('later')"})
    other = another_machine(ooo)
    other("plugin", "sync", lock, "--allow-unsigned")
    assert other("two", "go").out == "newest\n"
    other("plugin", "update")
    assert other("two", "go").out == "later\n"


def test_an_update_shows_what_changed_and_keeps_grants_that_are_no_wider(ooo, market):
    def release(version, hosts, advice):
        permissions = [*READ, permission("network:read", hosts=hosts)]
        files = saying(version) | {"skill/SKILL.md": f"---\nname: hello\n---\n{advice}\n"}
        market.publish(version=version, permissions=permissions, files=files, skills=["skill"])

    release("1.0.0", ["a.test", "b.test"], "Be kind.")
    ooo("plugin", "install", "hello", "--yes")
    release("1.1.0", ["a.test"], "Be brief.")
    assert ooo("plugin", "outdated", "--json").json[0]["latest"] == "1.1.0"

    narrower = ooo("plugin", "update", "--json")
    for line in ("- network:read: host b.test", "-Be kind.", "+Be brief."):
        assert line in narrower.err
    assert narrower.json[0]["grant"]["granted_scopes"][1]["hosts"] == ["a.test"]
    assert ooo("hello", "go").out == "1.1.0\n"

    release("1.2.0", ["a.test", "c.test"], "Be brief.")
    assert "+ network:read: host c.test" in ooo("plugin", "update", "hello").err
    assert "not granted" in ooo("hello", "go", code=1).err

    ooo("plugin", "rollback", "hello")
    assert ooo("hello", "go").out == "1.1.0\n"
    ooo("audit", "verify")


def test_a_grant_that_the_user_took_back_does_not_return(ooo, market):
    market.publish(permissions=READ)
    ooo("plugin", "install", "hello", "--yes")
    market.publish(version="1.1.0", permissions=READ)
    ooo("plugin", "update")
    ooo("plugin", "trust", "hello", "--revoke", "filesystem:read")

    assert ooo("plugin", "rollback", "hello", "--json").json["granted_scopes"] == []


def test_pins_and_downgrades(ooo, market):
    old = market.pack()
    market.publish()
    market.publish(version="1.1.0")
    ooo("plugin", "install", "acme/hello", "--yes")

    assert "--allow-downgrade" in ooo("plugin", "install", old, "--yes", code=1).err
    ooo("plugin", "install", "hello@1.0.0")
    assert ooo("plugin", "update", "--json").json == []
    assert "(pinned)" in ooo("plugin", "outdated").out


def test_outdated_tells_where_it_could_not_look(ooo, market):
    market.publish()
    ooo("plugin", "install", "hello", "--yes")
    assert "Nothing newer" in ooo("plugin", "outdated").out
    shutil.rmtree(market.folder)

    shown = ooo("plugin", "outdated", code=1).out
    [row] = ooo("plugin", "outdated", "--json", code=1).json

    assert "could not look" in shown and "Nothing newer" not in shown
    assert (row["name"], row["latest"]) == ("hello", None) and "cannot be fetched" in row["error"]


def test_a_revoked_version_neither_runs_nor_installs_nor_comes_back(ooo, market):
    market.publish()
    ooo("plugin", "install", "hello", "--yes")
    market.revoke("hello@1.0.0")
    ooo("marketplace", "refresh")

    assert installed(ooo)["hello"]["trust_state"] == "revoked"
    for command in (("hello", "go"), ("plugin", "install", market.pack(), "--yes")):
        assert "It leaks tokens." in ooo(*command, code=1).err
    market.publish(version="1.0.1")
    ooo("plugin", "update")
    assert "It leaks tokens." in ooo("plugin", "rollback", "hello", code=1).err


def test_sync_rebuilds_the_same_digests_and_copies_no_grant(ooo, market):
    market.publish(permissions=READ)
    ooo("plugin", "install", "hello", "--yes")
    folder = write_plugin(ooo.root)
    ooo("plugin", "install", folder, "--yes")
    market.publish(version="2.0.0")
    (folder / "main.py").write_text("changed")
    other = another_machine(ooo)
    other.home.mkdir()
    shutil.copy(ooo.home / "plugins.lock", other.home)

    assert "no longer holds the `probe`" in other("plugin", "sync", code=1).err

    theirs = installed(other)["hello"]
    assert theirs["artifact_digest"] == installed(ooo)["hello"]["artifact_digest"]
    assert (theirs["trust_state"], theirs["granted_scopes"]) == ("installed", [])


def test_a_near_name_draws_a_warning(ooo):
    assert (
        "nearly the same name as `audit`"
        in ooo("plugin", "install", write_plugin(ooo.root, "audlt")).err
    )


def test_import_takes_over_after_a_backup_and_grants_nothing(ooo):
    lock = 'schema_version = "0.1"\n'
    for name in ("kept", "resting", "tampered"):
        folder = ooo.home / "plugins" / name
        shutil.copytree(write_plugin(ooo.root, name, permissions=READ), folder)
        lock += f'[[plugin]]\nname = "{name}"\nplugin_home = "{folder}"\n'
        lock += f'artifact_digest = "{tree_digest(folder)}"\n'
        (ooo.home / "trust" / name).mkdir(parents=True)
    (ooo.home / "plugins.lock").write_text(lock)
    (ooo.home / "trust/kept/trust.json").write_text('{"granted_scopes": []}')
    (ooo.home / "trust/resting/disabled.json").write_text("{}")
    (ooo.home / "plugins/tampered/main.py").write_text("")

    assert "have changed" in ooo("plugin", "import", code=1).err

    states = {name: row["trust_state"] for name, row in installed(ooo).items()}
    assert states == {"kept": "installed", "resting": "disabled"}
    (backup,) = (ooo.home / "backups").iterdir()
    assert (backup / "plugins.lock").read_text() == lock
    assert (backup / "trust/kept/trust.json").exists()
    assert (ooo.home / "plugins/kept/main.py").exists()


def test_the_published_manifests_install_side_by_side(ooo, shared_data):
    names = set()
    for path in (shared_data / "manifests").glob("*.json"):
        folder = ooo.root / path.stem
        folder.mkdir()
        shutil.copy(path, folder / MANIFEST)
        ooo("plugin", "validate", folder)
        ooo("plugin", "install", folder, "--yes")
        names.add(json.loads(path.read_text())["name"])
    assert len(names) == 3 and set(installed(ooo)) == names


def test_a_rollback_heeds_the_setting_for_known_publishers(ooo):
    for version in ("1.0.0", "2.0.0"):
        ooo("plugin", "install", write_plugin(ooo.root, version=version), "--yes")
    ooo("config", "set", "plugins.require_known_publishers", "true")
    assert "require_known" in ooo("plugin", "rollback", "probe", code=1).err


def test_a_rollback_does_not_bring_back_a_revoked_scope(ooo):
    ooo("plugin", "install", write_plugin(ooo.root, permissions=READ), "--yes")
    ooo("plugin", "install", write_plugin(ooo.root, permissions=READ, version="2.0.0"))
    ooo("plugin", "trust", "probe", "--revoke", "filesystem:read")
    ooo("plugin", "rollback", "probe")
    assert "filesystem:read" in ooo("probe", "go", code=1).err
