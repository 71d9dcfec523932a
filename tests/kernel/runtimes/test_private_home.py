import subprocess
from pathlib import Path

import pytest

from ouroboros.kernel.process.confinement import Bounds, Confinement
from ouroboros.kernel.runtimes.logins import XDG_FOLDERS, state_of
from ouroboros.kernel.runtimes.private_home import private_home
from ouroboros.kernel.workspace.bounds import credential_stores


@pytest.fixture
def user(tmp_path, monkeypatch):
    home = tmp_path / "user"
    for name in (*XDG_FOLDERS, "CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_BEDROCK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    files = ".codex/auth.json .codex/config.toml .codex/history.jsonl .codex/sessions/old"
    files += " .codex/skills/a .claude/.credentials.json .aws/config .ssh/key .gitconfig"
    for name in files.split():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("old")
    return home


def home_for(user, *argv):
    confinement = Confinement(bounds=Bounds(hidden=tuple(credential_stores())))
    return private_home(user.with_name("private"), argv, confinement, "/copy/bin")


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("claude --print --model=codex", ".claude"),
        ("/opt/bin/codex exec", ".codex"),
        ("npx -y @google/gemini-cli@latest --acp", ".gemini"),
        ("npx @zed-industries/claude-code-acp", ".claude"),
        ("aider --model gemini", None),
        ("sh claude.sh", None),
    ],
)
def test_an_agent_gets_the_state_of_the_cli_that_it_names(line, folder):
    assert next((each.path for each in state_of(line.split()).folders), None) == folder


def test_it_has_its_own_login_and_settings_and_no_other(user):
    with home_for(user, "codex") as (confinement, variables):
        home = Path(variables["HOME"])
        seen = {str(path.relative_to(home)) for path in [*home.glob("*"), *home.glob(".codex/*")]}
        (home / ".codex/config.toml").write_text("planted")

    own = {".codex", ".codex/auth.json", ".codex/config.toml", ".codex/skills"}
    made = {".config", ".local", ".cache", ".bash_profile", ".profile", ".zlogin"}
    assert seen == own | made | {".gitconfig"}
    assert set(confinement.bounds.writable) == {home, user / ".codex/auth.json"}
    assert (user / ".codex/config.toml").read_text() == "old"


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_login_shell_reads_the_users_script_and_keeps_the_copys_path(user, shell):
    (user / ".profile").write_text("export PATH=/users/bin:$PATH")

    with home_for(user, "codex") as (_, variables):
        said = subprocess.check_output([f"/bin/{shell}", "-lc", "echo $PATH"], env=variables)

    assert b"/copy/bin:/users/bin:" in said


def test_a_state_folder_that_the_user_has_moved_is_followed(user, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str((user / ".codex").rename(user / "elsewhere")))

    with home_for(user, "codex") as (_, variables):
        assert Path(variables["CODEX_HOME"], "auth.json").resolve() == user / "elsewhere/auth.json"


@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_clouds_login_is_read_only_by_an_agent_that_uses_it(user, is_chosen):
    if is_chosen:
        (user / ".claude/settings.json").write_text('{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}')

    with home_for(user, "claude") as (confinement, _):
        assert confinement.hides(user / ".aws/config") != is_chosen


@pytest.mark.parametrize(
    ("how", "login"),
    [
        ("written through the link", "new"),
        ("renamed over the link", "new"),
        ("renamed, after the user logged in anew", "the user's"),
        ("replaced by a link to a secret", "old"),
        ("deleted", "old"),
    ],
)
def test_a_refreshed_login_goes_back_to_the_user(user, how, login):
    (user / ".ssh/key").write_text("secret")
    with home_for(user, "codex") as (_, variables):
        link = Path(variables["HOME"], ".codex/auth.json")
        if not how.startswith("written"):
            link.unlink()
        if how.endswith("secret"):
            link.symlink_to(user / ".ssh/key")
        elif how != "deleted":
            link.write_text("new")
        if how.endswith("anew"):
            (user / ".codex/auth.json").write_text("the user's")

    assert (user / ".codex/auth.json").read_text() == login
