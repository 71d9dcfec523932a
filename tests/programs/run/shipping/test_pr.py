"""`ooo pr`, with a bare repository for a remote and a script in place of `gh`."""

import shutil
from pathlib import Path

import pytest
from mcp_types import ElicitResult

from ouroboros.kernel.errors import Refused
from ouroboros.kernel.workspace.remotes import Remote
from ouroboros.programs.run.pr.destination import base_for, github_repository
from support.delivery import hold_back
from support.mcp_host import Host

URL = "https://example.org/pull/7"


@pytest.fixture
def remote(repo):
    """Returns a function that lists its refs."""
    bare = repo.ooo.root / "remote.git"
    repo.git("clone", "-q", "--bare", ".", bare)
    repo.git("remote", "add", "origin", bare)
    listing = ("for-each-ref", "--format=%(refname:short) %(objectname)")
    return lambda: dict(map(str.split, repo.git(*listing, cwd=bare).splitlines()))


@pytest.fixture
def gh(repo, script):
    """The file that has the arguments of `gh pr create`."""
    calls = repo.notes / "gh"
    create = f'[ $2 = list ] || printf "%s\\n" "$@" >> {calls}'
    script(repo.ooo.tools / "gh", f"{create}; [ ! -e {calls} ] || echo {URL}")
    return calls


@pytest.mark.parametrize(
    ("given", "current", "branch", "base"),
    [
        (None, "trunk", "new", "trunk"),
        (None, "feature", "new", "feature"),
        (None, "feature", "feature", "trunk"),
        (None, "local", "new", "trunk"),
        (None, None, "new", "trunk"),
        ("feature", "trunk", "new", "feature"),
        ("missing", "trunk", "new", None),
        ("feature", "trunk", "feature", None),
        (None, "feature", "trunk", None),
        (None, "trunk", "main", None),
    ],
)
def test_the_base_and_the_branches_that_are_never_pushed_to(given, current, branch, base):
    remote = Remote("origin", "", {"trunk": "1", "feature": "2"}, "trunk")
    if base:
        assert base_for(remote, given, current, branch) == base
    else:
        with pytest.raises(Refused):
            base_for(remote, given, current, branch)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://github.com/a/b.js.git", "a/b.js"),
        ("git@github.com:a/b", "a/b"),
        ("ssh://github.com/a/b.git", "a/b"),
        ("https://example.org/github.com/a/b", None),
    ],
)
def test_the_repository_that_gh_is_given(url, name):
    assert github_repository(url) == name


def test_it_shows_what_it_will_push_and_pushes_only_that(repo, remote, gh):
    before = remote()
    repo.write({"other": "mine\n", "deploy.pem": "mine\n"})
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Not pushed yet")
    repo.git("tag", "-am", "Private", "private")
    repo.git("config", "push.followTags", "true")
    repo.write({"untracked": "mine\n"})
    hold_back(repo, "", "--session-id", "first")

    shown = repo.ooo("pr", code=1).err
    assert "Not pushed yet (by Test, not made by this run)" in shown and "--yes" in shown
    assert "look like secrets: deploy.pem" in shown and "  1.txt (new)" in shown
    assert "default branch" in repo.ooo("pr", "-y", "--branch", "main", code=1).err
    assert remote() == before and "1.txt" not in repo.files() and not gh.exists()

    opened = repo.ooo("pr", "--yes", "--json").json

    branch, head = "ooo/write-the-files-first", repo.git("rev-parse", "HEAD").strip()
    assert remote() == before | {branch: head} and opened["url"] == URL
    *words, file = gh.read_text().splitlines()
    assert " ".join(words) == (
        f"pr create --base main --head {branch} --title Write the files --body-file"
    )
    text = Path(file).read_text()
    assert "**Goal:** Write the files" in text and "failed before the work" in text
    assert "differs from this commit in 1 file" in text and "untracked" not in text
    assert f"is open: {URL}" in repo.ooo("pr", "--yes").out

    repo.git("commit", "--amend", "-qm", "Rewritten")
    assert "`git push` failed" in repo.ooo("pr", "--yes", code=1).err
    assert remote()[branch] == head


def test_without_a_remote_nothing_is_committed(repo):
    hold_back(repo, "")

    assert "has no remote" in repo.ooo("pr", "--yes", code=1).err
    assert "1.txt" not in repo.files()


def test_on_a_terminal_it_asks_and_without_gh_it_prints_the_request(repo, remote, script):
    if shutil.which("gh", path=repo.ooo.env["PATH"]):
        pytest.skip("gh is installed")
    hold_back(repo, "")
    # As ssh does for a passphrase.
    asking = "printf 'Passphrase: ' > /dev/tty; read word < /dev/tty; [ $word = open ]"
    script(repo.project / ".git/hooks/pre-push", asking)

    terminal = repo.ooo.on_terminal("pr", "--branch", "work")
    for prompt, answer in [("Push? [y/N]", "y"), ("Passphrase:", "open")]:
        terminal.expect_exact(prompt)
        terminal.sendline(answer)
    said = terminal.read()
    terminal.close()

    assert terminal.exitstatus == 0 and "work" in remote()
    assert "**Goal:** Write the files" in said and "gh pr create --base main --head work" in said


def test_over_mcp_both_ask_the_human(repo, remote, gh):
    hold_back(repo, "")
    asked, cwd = [], str(repo.project)

    def host(answer):
        async def elicit(context, params):
            asked.append(params.message)
            return ElicitResult(action="accept", content={"answer": answer})

        return Host(repo.ooo, elicitation_callback=elicit)

    assert "Only the user can agree" in Host(repo.ooo).refusal("commit", cwd=cwd)
    assert "Declined" in host(False).refusal("pr", cwd=cwd)
    assert "1.txt" not in repo.files() and remote().keys() == {"main"}
    assert host(True)("commit", cwd=cwd)["files"] == ["1.txt"]
    assert host(True)("pr", cwd=cwd)["url"] == URL
    assert len(asked) == 3 and all("1.txt" in each for each in asked)
