"""The rules of granting, as tables. tests/firewall/test_grants_hold.py sees them enforced."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from ouroboros.firewall.plugin.policy import Folders, check_reach, policy_for
from ouroboros.firewall.sandbox.policy import Guard
from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.kernel.home import Home
from ouroboros.plugins import grants
from ouroboros.plugins.grants import Grant, Tools, items_of
from ouroboros.plugins.lock import LockEntry
from ouroboros.plugins.manage.admission import Allowances, check_admissible, check_signer
from ouroboros.plugins.manage.grant_changes import GrantChange, changed_grant
from ouroboros.plugins.manage.version_changes import carried_over
from ouroboros.plugins.manifest import Reach, parse_manifest
from ouroboros.plugins.signer import Signer
from ouroboros.plugins.trust import Subject, Trust, read_trust, write_trust
from support.plugins import command, manifest, permission

READ, WRITE, SHELL = "filesystem:read", "filesystem:write", "shell:execute"
NETWORK = "network:read"
BEYOND_A_NAMED_HOST = (
    *("*.com", "*.CO.UK.:443", "*.github.io", "*.amazonaws.com", "*.a.ck", "*.xn--55qx5d.cn"),
    *("localhost", "LOCALHOST.:80", "a.localhost", "localhost.localdomain", "127.1.2.3", "[::1]"),
    *("0.0.0.0", "[::]", "[::ffff:127.0.0.1]", "10.0.0.1", "169.254.0.1", "[fe80::1]"),
)


def asking(*permissions, capabilities=(), **more):
    pairs = (each.split(":") for each in capabilities)
    declared = [{"name": name, "access": access} for name, access in pairs]
    return parse_manifest(manifest(permissions=permissions, capabilities=declared, **more))


def whole_grant(asked, **allowed):
    permissions, reach = asked.permissions.values(), Reach(**allowed)
    return grants.widened(Grant(), permissions, asked.capabilities, reach, at="now", by="me")


@pytest.fixture
def caller(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (home := Home.locate()).create()
    return SimpleNamespace(cwd=tmp_path, home=home)


@pytest.mark.parametrize(
    ("asked", "is_granted"),
    [
        (permission(READ), True),
        (permission(WRITE), True),
        (permission(SHELL), True),
        (permission("github:read"), True),
        (permission(NETWORK, hosts=["a.test"]), True),
        (permission("docs:write", write=["docs/out"]), True),
        (permission(READ, required=False), False),
        (permission(NETWORK), False),
        (permission("network:write"), False),
        (permission("token:use", env=["TOKEN"]), False),
        (permission("keys:read", read=["~/.ssh"]), False),
        (permission("logs:write", write=["logs", "/var/log"]), False),
        (permission(READ, risk="destructive"), False),
        (permission("network:listen"), False),
        (permission("a:b", read=[".", ".git"], write=["."]), True),
        (permission("a:b", write=["./.git/"]), False),
        (permission("a:b", read=["config/.env"]), False),
        (permission(NETWORK, hosts=["*.example.com", "*.bbc.co.uk", "8.8.8.8"]), True),
        *((permission(NETWORK, hosts=["a.test", host]), False) for host in BEYOND_A_NAMED_HOST),
    ],
)
def test_the_scopes_that_yes_grants(asked, is_granted):
    assert grants.granted_by_yes(asking(asked)) == [asked["scope"]] * is_granted


def test_yes_grants_no_capability_that_leaves_the_sandbox():
    inside = ["state:write", "seed:write", "runtime:read"]
    outside = ["runtime:execute", "mcp:read", "mcp:execute"]
    assert grants.granted_by_yes(asking(capabilities=inside + outside, skills=["s"])) == inside


@pytest.mark.parametrize(
    ("asked", "is_listed", "is_needed"),
    [
        (permission(READ), False, True),
        (permission(READ, False), False, False),
        (permission(READ, False), True, False),
        (permission("a:b", False, hosts=["a.test"]), True, False),
        (permission("a:label", False), False, False),
        (permission("a:label", False), True, True),
        (permission(WRITE, False, "destructive"), False, False),
        (permission(WRITE, False, "destructive"), True, True),
    ],
)
def test_the_scopes_that_a_command_cannot_run_without(asked, is_listed, is_needed):
    plugin = asking(asked, commands=[command(permissions=[asked["scope"]] * is_listed)])
    (go,) = plugin.commands
    assert grants.missing_scopes(plugin, Grant(), go) == [asked["scope"]] * is_needed
    assert grants.missing_scopes(plugin, whole_grant(plugin), go) == []


@pytest.mark.parametrize(
    ("listing", "items"),
    [
        ({}, [READ, WRITE, NETWORK, "host=a.test", "env=A"]),
        ({"permissions": []}, ["env=A"]),
        ({"permissions": [READ]}, [READ, "env=A"]),
        ({"permissions": [NETWORK]}, [NETWORK, "host=a.test", "env=A"]),
    ],
)
def test_the_part_of_a_grant_that_a_command_gets(listing, items):
    plugin = asking(*map(permission, (READ, WRITE, NETWORK)), commands=[command(**listing)])
    grant = whole_grant(plugin, hosts=("a.test",), env=("A",))
    assert items_of(grants.for_command(grant, plugin.commands[0])) == items


def test_taking_away_the_last_host_does_not_open_them_all(caller):
    plugin, grant, subject = asking(permission(NETWORK)), Grant(), Subject(*"abcde")
    for change, any_host, hosts in [
        (GrantChange(grant=[NETWORK]), [True], ()),
        (GrantChange(allow=Reach(hosts=("a.test",))), [False], ("a.test",)),
        (GrantChange(revoke=["a.test"]), [False], ()),
        (GrantChange(allow=Reach(hosts=("b.test",))), [False], ("b.test",)),
        (GrantChange(revoke=[NETWORK]), [], ()),
    ]:
        changed = changed_grant(grant, plugin, change, caller)
        write_trust(caller.home, "probe", Trust({subject: changed}))
        grant = read_trust(caller.home, "probe").grants[subject]
        assert [each.any_host for each in grant.scopes.values()] == any_host
        assert grant.allowed.hosts == hosts


@pytest.mark.parametrize(
    ("change", "error", "said"),
    [
        (GrantChange(grant=["filesystem:raed"]), BadInput, "Did you mean `filesystem:read`?"),
        (GrantChange(revoke=["nothing"]), BadInput, "does not declare"),
        (GrantChange(allow=Reach(hosts=("https://a.test/",))), BadInput, "not a host"),
        (GrantChange(allow=Reach(env=("A=hunter2",))), BadInput, "without a value"),
        (GrantChange(allow=Reach(read=("absent",))), BadInput, "does not exist"),
        (GrantChange(allow=Reach(read=("",))), BadInput, "empty"),
        (GrantChange(allow=Reach(read=("~",))), Refused, "No plugin may reach"),
        (GrantChange(allow=Reach(write=("~/.ouroboros/trust",))), Refused, "No plugin may reach"),
    ],
)
def test_a_change_that_is_refused(caller, change, error, said):
    with pytest.raises(error) as refusal:
        changed_grant(Grant(), asking(permission(READ, False)), change, caller)
    assert said in f"{refusal.value.message} {refusal.value.hint}"


LISTED = permission(NETWORK, hosts=["a.test", "b.test"])


@pytest.mark.parametrize(
    ("new", "items"),
    [
        (asking(permission(READ), LISTED), [READ, NETWORK, "host=a.test", "host=b.test"]),
        (asking(permission(NETWORK, hosts=["a.test"])), [NETWORK, "host=a.test"]),
        (asking(), []),
        (asking(permission(NETWORK, hosts=["c.test"])), None),
        (asking(permission(NETWORK)), None),
        (asking(permission(WRITE, False)), None),
        (asking(permission(READ, risk="destructive")), None),
        (asking(permission(READ, env=["A"])), None),
        (asking(capabilities=["state:read"]), None),
        (asking(programs=["git"]), None),
        (asking(skills=["s"]), None),
    ],
)
def test_a_grant_passes_to_a_version_that_asks_for_no_more(new, items):
    old = asking(permission(READ), LISTED)
    grant = carried_over(whole_grant(old), old, new, Tools())
    assert (grant and items_of(grant)) == items
    assert carried_over(whole_grant(old), old, new, Tools(readable=("/opt/new",))) is None


@pytest.mark.parametrize(
    ("asked", "readable", "writable", "hosts"),
    [
        (permission("a:label"), [], [], ()),
        (permission("a:b", read=["/notes", ".env"]), ["/notes", "/work/.env"], [], ()),
        (permission(NETWORK), [], [], "any"),
        (LISTED, [], [], ("a.test", "b.test")),
        (permission(SHELL), [], [], ()),
    ],
)
def test_what_a_scope_adds_to_the_sandboxs_policy(asked, readable, writable, hosts):
    folders = Folders(*map(Path, ("/plugin", "/work", "/data", "/temporary", "/output")))
    bare, policy = policy_for(Grant(), folders), policy_for(whole_grant(asking(asked)), folders)
    assert policy == bare._replace(
        readable=(*bare.readable, *map(Path, readable)),
        writable=(*bare.writable, *map(Path, writable)),
        may_start_programs=asked["scope"] == SHELL,
        hosts=hosts,
    )


@pytest.mark.parametrize(
    ("asked", "guard"),
    [
        (permission(READ), {"readable": ["/copy"]}),
        (permission(WRITE), {"writable": ["/copy"]}),
        (
            permission("a:b", read=[".git"], write=["out"]),
            {"readable": ["/copy/.git"], "writable": ["/copy/out"]},
        ),
        (permission("a:b", read=["/work"]), {"readable": ["/work"]}),
    ],
)
def test_the_folders_that_are_granted_without_their_protected_paths(asked, guard):
    places = map(Path, ("/plugin", "/copy", "/data", "/temporary", "/output"))
    folders = Folders(*places, original=Path("/work"))
    grant = whole_grant(asking(asked))._replace(denied=Reach(read=("/work/private",)))
    bare, policy = policy_for(Grant(), folders), policy_for(grant, folders)
    paths = {kind: tuple(map(Path, each)) for kind, each in guard.items()}
    no_read = (Path("/work/private"), Path("/copy/private"))
    expected = Guard(Path("/copy"), no_read=no_read, original=Path("/work"), **paths)
    assert policy == bare._replace(guard=expected)


@pytest.mark.parametrize(
    ("asked", "folder", "is_refused"),
    [
        (permission(READ), "home/project", False),
        (permission(READ), "home", True),
        (permission(WRITE), ".", True),
        (permission(READ), "home/.ouroboros/trust", True),
        (permission("a:b", read=["notes"]), "home", True),
        (permission("a:b", read=["trust"]), "home/.ouroboros", True),
        (permission("a:label"), "home", False),
    ],
)
def test_the_folders_from_which_a_grant_may_be_used(caller, asked, folder, is_refused):
    try:
        check_reach(whole_grant(asking(asked)), caller.cwd / folder, caller.home)
    except Refused:
        assert is_refused
    else:
        assert not is_refused


ADA, BOB = Signer("a" * 64), Signer("b" * 64)


def entry(signer, kind="archive", version="1.0.0"):
    digest = "sha256:" + "0" * 64
    return LockEntry("probe", "probe", version, kind, "", "", "", digest, "", signer=signer)


@pytest.mark.parametrize(
    ("new", "installed", "allowed", "hint"),
    [
        (entry(ADA), None, Allowances(), None),
        (entry(None, "local"), None, Allowances(), None),
        (entry(None, "git"), None, Allowances(), "--allow-unsigned"),
        (entry(None, "git"), None, Allowances(unsigned=True), None),
        (entry(ADA), entry(None), Allowances(), None),
        (entry(BOB), entry(ADA), Allowances(), "--accept-signer"),
        (entry(BOB), entry(ADA), Allowances(signer="unsigned"), "--accept-signer"),
        (entry(BOB), entry(ADA), Allowances(signer=BOB.name), None),
        (entry(BOB), entry(ADA), Allowances(signer="bob"), None),
        (entry(None), entry(ADA), Allowances(unsigned=True), "--accept-signer unsigned"),
        (entry(None, "local"), entry(ADA), Allowances(signer="unsigned"), None),
        (entry(ADA, version="1.9.0"), entry(ADA, version="1.10.0"), Allowances(), "downgrade"),
        (entry(ADA), entry(ADA, version="2.0.0"), Allowances(downgrade=True), None),
    ],
)
def test_what_may_be_installed(new, installed, allowed, hint):
    try:
        check_signer(new, [installed] if installed else [], (), allowed, {"bob": BOB})
        check_admissible(new, installed, allowed, {"bob": BOB}, only_known=False)
    except Refused as refusal:
        assert hint and hint in refusal.hint
    else:
        assert hint is None
