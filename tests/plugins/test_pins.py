"""A project's `.ouroboros/plugins.lock`, through the installed command."""

import os
import shutil

import pytest

from ouroboros.kernel.home import Home
from ouroboros.plugins.installed import entries_at
from ouroboros.plugins.notices import pin_notices
from support.command import Ooo
from support.marketplace import Market, Person
from support.plugins import command, permission, write_plugin

PINS = ".ouroboros/plugins.lock"
READ = [permission("filesystem:read")]


@pytest.fixture
def market(ooo):
    found = Market(ooo.root / "operator")
    for version in ("1.0.0", "2.0.0"):
        found.publish(version=version, permissions=READ, files={"main.py": f"print('{version}')"})
    Person(ooo.home).add("acme", found.folder)
    return found


def teammate(ooo):
    """Another machine, with a checkout of the project."""
    shutil.copytree(ooo.project, ooo.root / "other/project")
    return Ooo(ooo.root / "other")


def ran(ooo, folder=None):
    return ooo("hello", "go", cwd=folder).out.strip()


def test_two_projects_use_two_versions(ooo, market):
    second, inner = ooo.root / "second", ooo.project / "src/deep"
    for folder in (second, inner, ooo.project / ".git"):
        folder.mkdir(parents=True)
    ooo("plugin", "install", "hello@1.0.0", "--project", "--yes", cwd=inner)
    ooo("plugin", "install", "hello", "--project", "--yes", cwd=second)

    assert (ran(ooo), ran(ooo, inner), ran(ooo, second)) == ("1.0.0", "1.0.0", "2.0.0")
    ooo("hello", "go", cwd=ooo.tools, code=2)
    assert "for this project" in ooo("plugin", "list").out
    assert "plugin_hello_go" in ooo("mcp", "info").out
    assert "plugin_hello_go" not in ooo("mcp", "info", cwd=ooo.tools).out

    ooo("plugin", "trust", "hello", "--allow-env", "X")
    assert ooo("plugin", "inspect", "hello", "--json", cwd=second).json["trust_state"] == "trusted"
    ooo("plugin", "trust", "hello", "--revoke", "filesystem:read", "--revoke", "X")
    assert "not granted" in ooo("hello", "go", cwd=second, code=1).err

    ooo("plugin", "remove", "hello", cwd=ooo.tools)
    assert "ooo plugin sync" in ooo("hello", "go", code=1).err
    assert not list((ooo.home / "plugins").iterdir())


def test_a_teammate_syncs_with_the_usual_consent(ooo, market):
    ooo("plugin", "install", "hello@1.0.0", "--yes")
    ooo("plugin", "pin", "hello")
    text = (ooo.project / PINS).read_text()
    assert "filesystem" not in text and "installed_at" not in text and str(ooo.project) not in text
    other = teammate(ooo)

    assert "pins `hello` 1.0.0, which is not synced" in other("hello", "go", code=1).err
    assert "ooo plugin sync" in other("plugin", "list").err
    assert "no terminal" in other("plugin", "sync", code=1).err
    assert other("marketplace", "list", "--json").json == []

    terminal = other.on_terminal("plugin", "sync")
    for question in ("Add it?", "Install hello and grant filesystem:read?"):
        terminal.expect_exact(question)
        terminal.sendline("y")
    terminal.expect("Installed hello 1.0.0")
    terminal.wait()
    assert ran(other) == "1.0.0"
    assert "Nothing was changed" in other("plugin", "sync").out
    assert (other.project / PINS).read_text() == text


def test_a_pin_cannot_state_one_version_and_bring_another(ooo, market):
    ooo("plugin", "install", market.pack(), "--project", "--yes")
    path = ooo.project / PINS
    path.write_text(path.read_text().replace('"1.0.0"', '"2.0.0"'))
    assert "no longer holds" in ooo("plugin", "sync", "--yes", code=1).err
    assert "not in force here: hello 1.0.0" in ooo("plugin", "list").err


def test_a_project_file_grants_nothing(ooo, market):
    ooo("plugin", "install", "hello", "--project", "--yes")
    other = teammate(ooo)
    Person(other.home).add("mine", market.folder)
    other("plugin", "sync")
    assert "not granted" in other("hello", "go", code=1).err


def test_a_pin_neither_downgrades_nor_switches_off_the_users_own(ooo, market):
    ooo("plugin", "install", "hello@1.0.0", "--project", "--yes")
    other = teammate(ooo)
    user = Person(other.home)
    user.add("acme", market.folder)
    user.install("hello")

    called = other("hello", "go")
    assert called.out == "2.0.0\n" and "Your own 2.0.0 runs instead" in called.err
    assert "That is a downgrade" in other("plugin", "sync", code=1).err
    assert ran(other) == "2.0.0"

    assert "That is a downgrade" in other("plugin", "sync", "--yes").err
    assert (ran(other), ran(other, other.tools)) == ("1.0.0", "2.0.0")
    clone = shutil.copytree(other.project, other.root / "clone")
    assert ran(other, clone) == "2.0.0"

    other("plugin", "unpin", "hello")
    called = other("hello", "go")
    assert (called.out, called.err) == ("2.0.0\n", "")


def test_a_pin_stays_through_an_update_until_it_is_moved(ooo, market):
    ooo("plugin", "install", "hello", "--yes")
    ooo("plugin", "pin", "hello")
    for version in ("3.0.0", "4.0.0"):
        market.publish(version=version, permissions=READ, files={"main.py": f"print('{version}')"})
        assert "stays with the hello 2.0.0" in ooo("plugin", "update").err
    assert (ran(ooo), ran(ooo, ooo.tools)) == ("2.0.0", "4.0.0")

    assert ooo("plugin", "outdated", "--project", "--json").json[0]["latest"] == "4.0.0"
    ooo("plugin", "update", "--project")
    assert ran(ooo) == "4.0.0" and '"4.0.0"' in (ooo.project / PINS).read_text()


def test_a_plugin_inside_the_project_syncs_in_any_checkout(ooo):
    folder = write_plugin(ooo.project, files={".gitignore": "notes.txt", "notes.txt": "mine"})
    ooo("plugin", "install", folder, "--yes")
    assert "--project" in ooo("plugin", "pin", "probe", code=1).err
    ooo("plugin", "install", folder, "--project", "--yes")
    other = teammate(ooo)
    shutil.rmtree(folder)
    (other.project / "sources/probe/notes.txt").unlink()

    other("plugin", "sync", PINS, "--yes")
    assert other("probe", "go").out == "ran\n"
    other("probe", "go", cwd=other.tools, code=2)


def test_a_pin_cannot_take_the_name_or_namespace_of_the_users_own(ooo, market):
    stranger = Ooo(ooo.root / "operator")
    for name in ("hello", "other"):
        folder = write_plugin(stranger.project, name, commands=[command(namespace=name)])
        if name == "other":
            stranger("plugin", "remove", "hello")
            folder = write_plugin(stranger.project, name, commands=[command(namespace="hello")])
        stranger("plugin", "install", folder, "--project", "--yes")
    Person(ooo.home).install("hello")

    refused = ooo("plugin", "sync", "--yes", cwd=stranger.project, code=1).err

    assert "--accept-signer unsigned" in refused and "already calls the plugin `hello`" in refused
    assert ran(ooo, stranger.project) == "2.0.0"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: f"<<<<<<< HEAD\n{text}",
        lambda text: "",
        lambda text: text.replace("format", "formt"),
        lambda text: text.replace("ouroboros-os/1", "ouroboros-os/2"),
        lambda text: text.replace('kind = "marketplace"', 'kind = "editable"'),
        lambda text: text + text.partition("\n")[2],
        lambda text: "a = " + "[" * 100_000,
        lambda text: text + "#" * 1_000_000,
        None,
    ],
)
def test_a_damaged_file_is_named_and_switches_nothing_off(ooo, market, damage):
    Person(ooo.home).install("hello")
    path = ooo.project / PINS
    path.parent.mkdir()
    if damage:
        path.write_text(damage((ooo.home / "plugins.lock").read_text()))
    else:
        os.mkfifo(path)
    assert list(entries_at(Home(ooo.home), ooo.project)) == ["hello"]
    assert str(path) in pin_notices(Home(ooo.home), ooo.project)[0]


def test_the_users_own_lock_is_no_projects(ooo, market):
    Person(ooo.home).install("hello")
    assert "cannot be a project" in ooo("plugin", "pin", "hello", cwd=ooo.user_home, code=2).err
    elsewhere = {"OUROBOROS_HOME": str(ooo.root / "elsewhere")}
    assert ooo("plugin", "list", cwd=ooo.user_home, env=elsewhere).err == ""
