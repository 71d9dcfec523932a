"""The machine's policy. Its path is a constant, which these tests replace within a process."""

import subprocess
import sys

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import Refused
from ouroboros.plugins import policy
from ouroboros.plugins.lock import LockEntry
from ouroboros.plugins.policy import Policy, read_policy
from ouroboros.plugins.signer import THIS_RELEASE, Signer
from ouroboros.plugins.stored import Unreadable
from support.marketplace import Market, Person, signer_of
from support.plugins import events, write_plugin
from support.runs import HONEST, numbered

OURS, THEIRS = (f"sha256:{digit * 64}" for digit in "12")
AUTHOR, STRANGER = Signer(key="a" * 64), Signer(key="b" * 64)
KEYLESS = Signer(identity="ci@example.test", issuer="https://issuer.test")
REQUIRED = f'[required_checks.scan]\npublishers = ["{AUTHOR.name}"]\nmin_version = "1.2.0"'
BY_IDENTITY = (
    'allowed_publishers = [{identity = "ci@example.test", issuer = "https://issuer.test"}]'
)
BUILT_IN = {"source_kind": "builtin", "marketplace_root": "", "signer": THIS_RELEASE}
UNDER_POLICY = """
import pathlib, sys
from ouroboros.plugins import policy
policy.POLICY_FILE = pathlib.Path(sys.argv.pop(1))
from ouroboros.shell.cli import main
main()
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "POLICY_FILE", tmp_path / "policy.toml")
    return policy.POLICY_FILE


@pytest.fixture
def governed(ooo, file):
    def run(*words, code=0):
        argv = [sys.executable, "-c", UNDER_POLICY, file, *words]
        done = subprocess.run(argv, env=ooo.env, cwd=ooo.project, capture_output=True, text=True)
        assert code in (None, done.returncode), done.stderr
        return done.stdout + done.stderr

    return run


def entry(**changes):
    fields = {"name": "scan", "namespace": "scan", "version": "1.10.0", "signer": AUTHOR}
    fields |= {"source_kind": "marketplace", "marketplace_root": OURS, "artifact_digest": OURS}
    unused = dict.fromkeys(("source_type", "source_identity", "manifest_checksum"), "")
    return LockEntry(**fields | unused | changes)


@pytest.mark.parametrize(
    ("text", "changes", "fault"),
    [
        ("# No rules.", {"signer": None}, None),
        (f'\ufeffallowed_marketplaces = ["{OURS.upper()}"]\r\n', {}, None),
        (f'allowed_marketplaces = ["{THEIRS}"]', {}, "allowed marketplace"),
        (f'allowed_marketplaces = ["{OURS}"]', {"marketplace_root": ""}, "allowed marketplace"),
        (f'allowed_marketplaces = ["{OURS}"]', BUILT_IN, "allowed marketplace"),
        ('allowed_marketplaces = ["builtin"]', BUILT_IN, None),
        ("allowed_marketplaces = []", {}, "allowed marketplace"),
        (f'allowed_publishers = ["{AUTHOR.name}"]', {}, None),
        (f'allowed_publishers = ["{AUTHOR.name}"]', {"signer": STRANGER}, "allowed publisher"),
        (f'allowed_publishers = ["{AUTHOR.name}"]', {"signer": None}, "allowed publisher"),
        (f'allowed_publishers = ["{AUTHOR.name}"]', BUILT_IN, "allowed publisher"),
        ('allowed_publishers = ["builtin"]', BUILT_IN, None),
        ('allowed_publishers = ["builtin"]', {"signer": Signer("", "builtin", "x")}, "publisher"),
        (BY_IDENTITY, {"signer": KEYLESS}, None),
        (BY_IDENTITY, {"signer": Signer("", KEYLESS.identity, "https://x.test")}, "publisher"),
        (REQUIRED, {}, None),
        (REQUIRED, {"name": "other", "namespace": "other", "signer": None}, None),
        (REQUIRED, {"signer": STRANGER}, "another publisher"),
        (REQUIRED, {"signer": None}, "another publisher"),
        (REQUIRED, {"name": "other"}, "kept for a required check"),
        (REQUIRED, {"version": "1.1.9"}, "1.2.0 or later"),
    ],
)
def test_what_a_policy_allows(file, text, changes, fault):
    file.write_text(text)
    refusal = read_policy().refusal(entry(**changes))
    assert fault in refusal.message if fault else refusal is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("allowed_publishers = [", "cannot be used"),
        ("allowed_publisher = []", "Did you mean `allowed_publishers`"),
        ('allow_unsandboxed = "false"', "true or false"),
        ('allowed_marketplaces = ["https://plugins.test"]', "fingerprint"),
        ('allowed_publishers = [{identity = "a@b.test"}]', "with its issuer"),
        ("allowed_publishers = [1]", "a publisher is"),
        ('required_checks = ["scan"]', "a table"),
        ("[required_checks.scan]", "needs `publishers`"),
        (f"{REQUIRED}\nallow_unsandboxed = false", "unknown key"),
        ('format = "ouroboros-os/2"', "this release reads"),
    ],
)
def test_a_damaged_policy_is_no_policy_without_rules(file, text, cause):
    file.write_text(text)
    with pytest.raises(Unreadable, match=cause):
        read_policy()


def test_only_a_missing_file_allows_all(file):
    assert read_policy() == Policy()
    file.symlink_to("gone")
    with pytest.raises(Unreadable, match="link to nothing"):
        read_policy()
    file.with_name("gone").mkdir()
    with pytest.raises(Unreadable, match="directory"):
        read_policy()


def test_a_users_own_sigstore_counts_only_where_no_publisher_is_named(file):
    for text, trust in [
        ("allow_unsandboxed = false", "/mine"),
        (BY_IDENTITY, None),
        (REQUIRED, None),
        (f'sigstore_trust = "/ours"\n{BY_IDENTITY}', "/ours"),
    ]:
        file.write_text(text)
        assert read_policy().trust_for("/mine") == trust


def test_no_flag_installs_what_it_forbids(file, tmp_path):
    market, other, user = (Market(tmp_path / "a"), Market(tmp_path / "b"), Person(tmp_path / "u"))
    market.publish()
    market.publish("theirs", key=keys.generate())
    file.write_text(
        f'allowed_marketplaces = ["{market.fingerprint}"]\n'
        f'allowed_publishers = ["{signer_of(market.author).name}"]'
    )
    with pytest.raises(Refused, match="forbids this marketplace"):
        user.add("other", other.folder)
    user.add("acme", market.folder)
    for source in ("theirs", "github-issue", market.pack(), write_plugin(tmp_path)):
        with pytest.raises(Refused, match="forbids"):
            user.install(source, unsigned=True, downgrade=True, signer="unsigned")
    assert user.install("hello").state == "trusted"


def test_it_holds_for_what_was_installed_before(ooo, file, governed):
    Person(ooo.home).install(write_plugin(ooo.root))
    ooo("plugin", "trust", "probe", "--no-sandbox")

    file.write_text("allow_unsandboxed = false")
    assert "ooo plugin trust probe --sandbox" in governed("probe", "go", code=1)
    assert events(ooo)[-1]["provenance"]["reason"] == "forbidden"
    governed("plugin", "trust", "probe", "--sandbox")
    assert "forbids --no-sandbox" in governed("plugin", "trust", "probe", "--no-sandbox", code=1)
    assert governed("probe", "go") == "ran\n"

    file.write_text(f'allowed_publishers = ["builtin"]\n{REQUIRED}')
    assert "forbidden" in governed("plugin", "list")
    diagnosis = governed("doctor", code=1)
    assert "allowed publisher" in diagnosis and "ooo plugin install scan" in diagnosis

    file.write_text("allow_unsandboxed = ")
    assert "No plugin runs" in governed("probe", "go", code=1)
    assert "plugin_probe" not in governed("mcp", "info")
    governed("plugin", "remove", "probe")


def test_no_flag_or_setting_gets_work_past_a_required_check(bench, file, governed):
    token = "ghp_" + "x7Qm2Lp9Zr4T" * 3
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; echo {token} > app.py")
    bench.run("--no-apply")
    file.write_text('[required_checks.secret-scan]\npublishers = ["builtin"]')
    bench.ooo.env["OUROBOROS_STAGE1_ENABLED"] = "false"
    run = ("run", bench.seed_file, "--retries", "0")

    assert "ooo plugin install secret-scan" in governed(*run, code=1)
    governed("plugin", "install", "secret-scan", "--yes")
    assert "the required check `secret-scan`" in governed("apply", "--force", code=1)
    assert "@plugin:secret-scan" in governed(*run, code=1)
    assert "work in place" in governed(*run, "--in-place", code=2)
    bench.ooo("plugin", "trust", "secret-scan", "--deny-read", "app.py")
    assert "ooo plugin trust secret-scan --revoke" in governed(*run, code=1)
    bench.ooo("plugin", "disable", "secret-scan")
    assert "requires the check `secret-scan`" in governed(*run, code=1)
    assert bench.files() == {}
