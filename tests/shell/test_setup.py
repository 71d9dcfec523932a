"""`ooo setup`, its hooks and `ooo doctor`, with hosts that are only names on PATH."""

import json
import tomllib

import pytest
import skills_ref
import tomlkit
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.kernel.runtimes.factory import AGENT_CLIS
from ouroboros.shell.hosts import jsonc
from ouroboros.shell.hosts.forms import with_block
from ouroboros.shell.hosts.registries import Registry
from support.agent_clis import INSTALLED
from support.command import wait_until
from support.mcp_host import Host
from support.runs import HONEST, numbered

OWN_FILES = {
    ".claude.json": '{"theme": "dark", "mcpServers": {"mine": {"command": "x"}}}',
    ".claude/CLAUDE.md": "# Mine\r\n\r\nBe brief.",
    ".claude/skills/mine/SKILL.md": "Mine",
    ".codex/config.toml": '# why\nmodel = "m"  # this one\n\n[mcp_servers.mine]\ncommand = "x"\n',
    ".config/opencode/opencode.jsonc": '{\n  // why\n  "model": "a//b", /* too */\n}\n',
    ".gemini/settings.json": '\ufeff{\r\n  "mcpServers": {\r\n    "a": {} // why\r\n  }\r\n}\r\n',
    ".hermes/config.yaml": "# why\nmcp_servers:  # these\n    mine:\n      url: x\n# end\na: 1\n",
}


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in paths}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def pretend(ooo, name, version="0.0.1"):
    path = ooo.tools / AGENT_CLIS[name].executable
    path.write_text(f"#!/bin/sh\necho {name} {version}\n")
    path.chmod(0o755)


@pytest.fixture
def hosts(ooo):
    for name in AGENT_CLIS:
        pretend(ooo, name)


@pytest.mark.parametrize("own", [{}, OWN_FILES])
def test_twice_changes_nothing_and_remove_leaves_what_was_there(ooo, hosts, own):
    write(ooo.user_home, own)
    planned = ooo("setup", "--dry-run", "--json").json
    assert files_in(ooo.user_home) == own

    done = ooo("setup", "--json").json
    after = files_in(ooo.user_home)

    assert (planned["hosts"], len(done["hosts"])) == (done["hosts"], 7)
    assert "mcp" in tomllib.loads(after[".codex/config.toml"])["mcp_servers"]["ouroboros"]["args"]
    assert (
        yaml.safe_load(after[".hermes/config.yaml"])["mcp_servers"]["ouroboros"]["command"]
        == ooo.executable
    )
    assert "`ooo cancel`, `ooo kill`, `ooo abort`" in after[".claude/CLAUDE.md"]
    assert "dispatch --dry-run --json" in after[".codex/AGENTS.md"]
    assert tomllib.loads(after[".gemini/commands/ouroboros/run.toml"])["prompt"].startswith(
        "ooo run {{args}}"
    )
    assert ooo("setup").out.count("up to date") == 7
    assert files_in(ooo.user_home) == after
    ooo("setup", "--remove")
    assert files_in(ooo.user_home) == own


def test_every_copy_of_a_skill_passes_the_validator(ooo, hosts):
    ooo("setup")
    folders = [path.parent for path in ooo.user_home.rglob("SKILL.md")]
    assert len(folders) == 7 * 21 + 1
    assert [fault for folder in folders for fault in skills_ref.validate(folder)] == []


def test_another_ouroboros_is_replaced_only_on_request_and_with_a_backup(ooo):
    theirs = {".codex/config.toml": '[mcp_servers.ouroboros]\ncommand = "uvx"\n'}
    write(ooo.user_home, theirs)

    assert "--force" in ooo("setup", "-r", "codex", code=1).out
    ooo("setup", "--remove")
    assert files_in(ooo.user_home) == theirs

    ooo("setup", "-r", "codex", "--force")
    after = files_in(ooo.user_home)
    assert after[".codex/config.toml.before-ouroboros-os"] == theirs[".codex/config.toml"]
    assert "uvx" not in after[".codex/config.toml"]


def test_broken_settings_are_left_alone_and_the_other_hosts_are_set_up(ooo, hosts):
    write(ooo.user_home, {".gemini/settings.json": '{\n"a": oops}'})
    said = ooo("setup", code=1).out
    assert "settings.json cannot be changed: Expecting value: line 2" in said
    assert said.count("✓") == 6
    assert list(files_in(ooo.user_home / ".gemini")) == ["settings.json"]


def test_a_linked_file_stays_linked_and_a_later_comment_stays(ooo):
    write(ooo.root, {"dotfiles/config.toml": 'model = "m"\n'})
    link = ooo.user_home / ".codex/config.toml"
    link.parent.mkdir()
    link.symlink_to(ooo.root / "dotfiles/config.toml")
    ooo("setup", "-r", "codex")
    link.write_text(link.read_text() + "\n# why\n[tui]\nx = 1\n")

    ooo("setup", "--remove")

    assert link.is_symlink()
    assert link.read_text().split() == ["model", "=", '"m"', "#", "why", "[tui]", "x", "=", "1"]


def test_opencodes_mode_stays_until_it_is_changed(ooo):
    bridge = ooo.user_home / ".config/opencode/plugins/ouroboros.js"
    ooo("setup", "-r", "opencode", "--opencode-mode", "plugin")
    assert "up to date" in ooo("setup", "-r", "opencode").out
    assert bridge.exists()
    ooo("setup", "-r", "opencode", "--opencode-mode", "subprocess")
    assert not bridge.exists()


TEXT = st.text(st.sampled_from('a/*"\\,{}:é '), max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
)


@given(
    st.dictionaries(TEXT, VALUES, max_size=3),
    st.dictionaries(TEXT, VALUES, max_size=2),
    st.booleans(),
)
def test_any_json_keeps_its_values_and_comments(others, servers, commented):
    document = others | ({"mcp": servers} if servers else {})
    text = json.dumps(document, indent=2).replace("\n", ' // "x", }\n' if commented else "\n")
    registry = Registry("json", "mcp")

    added = registry.changed(registry.changed(text, {"old": 1}), {"new": [2]})
    removed = registry.changed(added, None)

    assert jsonc.loads(added) == others | {"mcp": servers | {"ouroboros": {"new": [2]}}}
    assert jsonc.loads(removed) == document
    assert removed.count('// "x"') == text.count('// "x"')


def hook(ooo, event, env=None, **given):
    said = ooo("hook", event, input=json.dumps({"cwd": str(ooo.project), **given}), env=env).out
    return said and json.loads(said)["hookSpecificOutput"]["additionalContext"]


def test_the_prompt_hook_routes_commands_and_is_silent_otherwise(ooo):
    assert '"seed_path": "a.yaml"' in hook(ooo, "prompt", prompt="Ooo run a.yaml")
    assert "`welcome`" in hook(ooo, "prompt", prompt="ooo")
    assert [hook(ooo, "prompt", prompt=each) for each in ("run it", "oooh", "ooo nice", 5)] == [
        ""
    ] * 4
    assert hook(ooo, "prompt", {"OUROBOROS_AGENT": "1"}, prompt="ooo run a.yaml") == ""
    assert ooo("hook", "prompt", input="not json").out == ""


def test_the_other_hooks_speak_of_this_projects_unfinished_runs(bench):
    ooo = bench.ooo
    assert (hook(ooo, "session-start"), hook(ooo, "edit")) == ("", "")
    bench.seed(*numbered(1))
    bench.agent("await never")
    running = ooo.start("run", bench.seed_file)
    wait_until(lambda: bench.calls)

    assert "ooo drift" in hook(ooo, "edit")
    assert hook(ooo, "edit", cwd=str(bench.notes)) == ""
    running.kill()
    wait_until(lambda: "is paused" in hook(ooo, "session-start"))
    assert hook(ooo, "edit") == ""


def checks(ooo, **options):
    found = ooo("doctor", "--json", **options).json["checks"]
    return {(each["area"], each["name"]): each for each in found}


def test_doctor_names_each_problem_with_its_fix(ooo):
    assert "npm install" in checks(ooo, code=1)["settings", "settings"]["fix"]
    pretend(ooo, "codex", AGENT_CLIS["codex"].tested)
    pretend(ooo, "gemini")
    ooo("setup", "-r", "gemini")

    found = checks(ooo)

    assert [found["runtime", name]["tested"] for name in ("codex", "gemini", "kiro")] == [
        True,
        False,
        None,
    ]
    assert found["host", "codex"]["fix"] == "ooo setup --runtime codex"
    assert {
        found[key]["status"] for key in [("host", "gemini"), ("git", "git"), ("sandbox", "sandbox")]
    } == {"ok"}
    (ooo.home / "events.db").write_text("damaged" * 1000)
    assert "move it away" in checks(ooo, code=1)["store", "store"]["fix"]


def test_the_versions_called_tested_are_those_that_the_suite_installs():
    pinned = (INSTALLED / "package.json").read_text() + (INSTALLED / "hermes.txt").read_text()
    for cli in filter(lambda each: each.tested, AGENT_CLIS.values()):
        package = cli.install.split()[-1].strip("'")
        assert f'"{package}": "{cli.tested}"' in pinned or f"{package}=={cli.tested}" in pinned


def test_what_the_user_added_to_our_entry_stays(ooo, hosts):
    ooo("setup", "--runtime", "codex")
    path = ooo.user_home / ".codex/config.toml"
    document = tomlkit.parse(path.read_text())
    document["mcp_servers"]["ouroboros"].update(tool_timeout_sec=99, env={"MINE": "1"})
    document["mcp_servers"]["ouroboros"]["env_vars"].append("MY_KEY")
    path.write_text(document.as_string())

    ooo("setup", "--runtime", "codex")

    entry = tomllib.loads(path.read_text())["mcp_servers"]["ouroboros"]
    assert (entry["tool_timeout_sec"], entry["env"]["MINE"]) == (99, "1")
    assert "MY_KEY" in entry["env_vars"]
    assert "up to date" in ooo("setup", "--runtime", "codex").out


def test_a_key_is_forwarded_by_name_unless_the_user_gave_it_a_value(ooo):
    ooo("setup", "--runtime", "gemini", env={"GEMINI_API_KEY": "from-the-shell"})
    path = ooo.user_home / ".gemini/settings.json"
    assert "from-the-shell" not in path.read_text()
    path.write_text(path.read_text().replace("${GOOGLE_CLOUD_PROJECT}", "mine"))

    assert "up to date" in ooo("setup", "--runtime", "gemini").out

    env = json.loads(path.read_text())["mcpServers"]["ouroboros"]["env"]
    assert (env["GEMINI_API_KEY"], env["GOOGLE_CLOUD_PROJECT"]) == ("${GEMINI_API_KEY}", "mine")


def test_a_variable_that_the_host_could_not_fill_in_reaches_no_agent(bench):
    given = {"HERMES_HOME": "${HERMES_HOME}", "OPENAI_BASE_URL": "", "NO_PROXY": "a.test"}
    host = Host(bench.ooo, "--default-runtime", "hermes", env=given)
    bench.seed(*numbered(1))
    bench.agent(f'env > "$NOTES/env"; {HONEST}')

    host.finish(host("start_execute_seed", seed_path=str(bench.seed_file), cwd=str(bench.project)))

    names = {line.partition("=")[0] for line in (bench.notes / "env").read_text().split("\n")}
    assert names & given.keys() == {"NO_PROXY"}


def test_the_users_lines_around_our_block_survive_their_edits():
    without_end = with_block("", "ours").replace("<!-- ouroboros-os:end -->", "") + "Mine\n"
    assert "Mine" in with_block(with_block(without_end, "ours"), "ours")
    assert with_block(with_block("One", "ours") + "Two", None) == "One\nTwo"


def test_doctor_knows_a_host_that_was_set_up_by_name(ooo):
    ooo("setup", "--runtime", "gemini")
    (ooo.user_home / ".gemini/commands/ouroboros/run.toml").unlink()

    assert "ooo setup --runtime gemini" in ooo("doctor", code=None).out
