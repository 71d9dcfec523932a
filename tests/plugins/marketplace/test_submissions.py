"""Many authors and one marketplace, with the scaffolded workflows' own steps and real git."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from ouroboros.kernel import keys
from ouroboros.kernel.errors import Refused
from ouroboros.plugins.marketplace.site import read_site
from ouroboros.plugins.packaging.maintainers import MAINTAINERS_FILE
from ouroboros.plugins.stored import FORMAT
from support.web_server import serving


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", "-C", folder, *identity, *words], check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")


@pytest.fixture
def uploads(market):
    with serving(market.root) as server:
        yield server


@pytest.fixture
def submit(ooo, market, uploads):
    def run(name, version="1.0.0", *more, folder=market.folder, code=0, **packing):
        archive = market.pack(name, version, **packing)
        options = ("--url", f"{uploads.url}/{archive.name}", "--marketplace", folder)
        return ooo("plugin", "submit", archive, *options, *more, code=code)

    return run


def run_workflow(ooo, name, checkout, **variables):
    """Its last step. The others check out, and install Ouroboros."""
    workflow = yaml.safe_load((checkout / f".github/workflows/{name}.yml").read_text())
    step = workflow["jobs"][name]["steps"][-1]
    scratch = ooo.root / "runner"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    env = ooo.env | dict.fromkeys(step["env"], "") | variables | {"RUNNER_TEMP": str(scratch)}
    shell = ["bash", "-e", "-c", step["run"]]
    return subprocess.run(shell, cwd=checkout, env=env, capture_output=True, text=True)


def test_two_pull_requests_merge_and_ci_signs_both(ooo, market, user, submit):
    ooo("marketplace", "scaffold", market.folder)
    (market.folder / ".gitignore").write_text("*.oooplugin\n")
    origin = ooo.root / "origin.git"
    git(market.folder, "init", "-b", "main")
    commit(market.folder)
    git(ooo.root, "clone", "--bare", market.folder, origin)
    for name in ("first", "second", "ci"):
        git(ooo.root, "clone", origin, name)
    ci = ooo.root / "ci"
    for name in ("first", "second"):
        fork = ooo.root / name
        submit(name, "1.0.0", "--publisher", f"Team {name}", folder=fork, key=keys.generate())
        commit(fork)
        checked = run_workflow(ooo, "check", fork, BASE="main")
        assert checked.returncode == 0 and "This is a new plugin" in checked.stdout, checked
        git(ci, "pull", "--no-rebase", "--no-edit", fork, "main")
    (ci / "submissions/broken-1.0.0.toml").write_text("name = ")
    commit(ci)
    git(ci, "push")
    (key,) = (market.home.path / "marketplace-keys").glob("index-*.key")

    built = run_workflow(ooo, "build", ci, INDEX_KEY=key.read_text())

    assert built.returncode == 1 and "✗ submissions/broken-1.0.0.toml" in built.stdout, built
    user.add("acme", origin, market.fingerprint)
    assert user.find("second").publisher_name == "Team second"
    assert user.install("first").state == "trusted"

    run_workflow(ooo, "build", ci, INDEX_KEY=key.read_text(), REVOKE="first", REASON="$(Bad).")
    user.refresh()
    assert user.plugin("first").revocation.reason == "$(Bad)."
    assert not any(b"PRIVATE" in path.read_bytes() for path in ci.rglob("*.*") if path.is_file())


def test_each_bad_submission_is_named_and_the_good_one_is_built(ooo, market, submit):
    for name in ("good", "swapped", "gone", "renamed", "lying", "taken", "changed"):
        submit(name)
    folder = market.folder / "submissions"
    market.pack("swapped", description="Other files.")
    (market.root / "gone-1.0.0.oooplugin").unlink()
    (folder / "renamed-1.0.0.toml").rename(folder / "other-1.0.0.toml")
    lying = (folder / "lying-1.0.0.toml").read_text()
    stranger = keys.generate()
    (folder / "lying-1.0.0.toml").write_text(
        lying.replace(keys.public_key(market.author), keys.public_key(stranger))
    )
    (folder / "local-1.0.0.toml").write_text(
        lying.replace('"lying"', '"local"').replace("http://", "file://")
    )
    good = (folder / "good-1.0.0.toml").read_text()
    for name, text in {
        "port": re.sub(r":\d+/", ":99999/", good),
        "service": good.replace(".oooplugin", "/shutdown"),
        "typed": good.replace("format =", "#"),
    }.items():
        (folder / f"{name}-1.0.0.toml").write_text(text.replace('"good"', f'"{name}"'))
    (folder / "link-1.0.0.toml").symlink_to("good-1.0.0.toml")
    market.publish("taken", "0.1.0", key=stranger)
    market.publish("changed", description="Published before.")
    serial = read_site(market.folder).serial

    rows = ooo("marketplace", "check", market.folder, "--json", code=1).json

    errors = {row["file"].split("/")[1].split("-")[0]: row["error"] for row in rows}
    assert errors.pop("good") is None and read_site(market.folder).serial == serial
    expected = {
        "swapped": "SHA-256 differs",
        "gone": "answered 404",
        "other": "must be renamed-1.0.0.toml",
        "lying": "not what the submission says",
        "local": "https://",
        "port": "no port 99999",
        "service": "must end in .oooplugin",
        "typed": "lacks `format",
        "link": "no plain file",
        "taken": "belongs to",
        "changed": "published already",
    }
    assert {name: cause for name, cause in expected.items() if cause in errors[name]} == expected
    building = ("marketplace", "build", market.folder)
    assert "index key" in ooo(*building, code=1).err
    ooo(*building, "--keys", market.home.path / "marketplace-keys", code=1)
    plugins = read_site(market.folder).index.plugins
    assert plugins.keys() == {"good", "taken", "changed"} and list(plugins["taken"]) == ["0.1.0"]


def test_a_pull_request_holds_submissions_alone_and_yields_to_an_earlier_one(ooo, market, submit):
    submit("hello", "2.0.0")
    (market.folder / "submissions/old-1.0.0.toml").write_text("damaged")
    (market.folder / "notes.txt").write_text("")
    git(market.folder, "init", "-b", "main")
    commit(market.folder)
    checking = ("marketplace", "check", market.folder, "--since", "main")
    assert "No submission" in ooo(*checking).out

    submit("hello", "1.0.0", key=keys.generate())
    assert "belongs to" in ooo(*checking, code=1).out
    (market.folder / "notes.txt").write_text("changed")
    assert "also changes notes.txt" in ooo(*checking, code=1).err
    (market.folder / "index.html").write_text("changed")
    assert "only `ooo marketplace build` writes" in ooo(*checking, code=1).err


def test_an_address_with_a_login_is_not_written_down(ooo, market):
    for url in ("https://me:pw@a.test/x", "https://a.test/x?token=1", "http://a.test/x"):
        ooo("plugin", "submit", market.pack(), "--url", url, "--marketplace", market.folder, code=2)
    assert not (market.folder / "submissions").exists()


def test_text_that_no_index_can_hold_is_refused(market):
    listed = {"format": FORMAT, "maintainers": [{"identity": "\ud800", "issuer": "x"}]}
    with pytest.raises(Refused, match="cannot be listed"):
        market.publish(files={MAINTAINERS_FILE: json.dumps(listed)})
