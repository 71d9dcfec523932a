"""Runtime names such as `claude_code` are refused where they are typed, and read where stored."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from ouroboros.kernel.config import checked_flag, load_configuration
from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import SETTINGS, upgraded
from support.mcp_host import Host
from support.runs import HONEST, statuses
from support.todo_goal import WRITE_TODO

ROOT = "/tmp/ouroboros-stored"
OLD_NAMES = [
    ("runtime", "claude_code", "claude"),
    ("runtime", "claude-sdk", "claude"),
    ("runtime", "kiro_cli", "kiro"),
    ("llm_backend", "claude_mcp", "claude"),
    ("judge_model", "claude-cli:opus", "claude:opus"),
    ("consensus_models", "codex_cli, claude_code:gemini-cli", "codex, claude:gemini-cli"),
]


@pytest.mark.parametrize(("name", "old", "new"), OLD_NAMES)
def test_an_old_name_is_upgraded_in_the_file_and_refused_elsewhere(name, old, new):
    home, setting = Home.locate(), SETTINGS[name]
    home.create()
    home.config.write_text(f'{setting.key} = "{old}"\n')

    assert getattr(load_configuration(home, {}).settings, name) == new
    with pytest.raises(BadInput, match=f"must be written `{new}`"):
        load_configuration(home, {setting.variables[0]: old})
    with pytest.raises(BadInput, match=f"must be written `{new}`"):
        checked_flag(name, old)


@pytest.mark.parametrize(
    ("name", "value"),
    [("judge_model", "claude-code-fast"), ("judge_model", "my-cli"), ("agent_command", "kiro-cli")],
)
def test_other_values_stay_as_they_are(name, value):
    assert upgraded(name, value) == value


def test_a_stored_run_and_session_with_old_names_go_on(bench, model):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as stored:
        stored.extractall(bench.ooo.root, filter="tar")
    change = "UPDATE events SET payload = json_set(payload, ?, ?) WHERE event_type = ?"
    with closing(sqlite3.connect(bench.ooo.home / "events.db")) as database, database:
        database.execute("DELETE FROM checkpoints")
        database.execute(change, ("$.options.flags.llm_backend", "openai_cli", "run.started"))
        database.execute(change, ("$.flags.runtime", "command-cli", "auto.started"))
        # A session does not follow a home that has moved, as this one has.
        move = "UPDATE events SET payload = replace(payload, ?, ?) WHERE aggregate_type = 'auto'"
        database.execute(move, (ROOT, str(bench.ooo.root)))

    bench.agent(HONEST)
    assert statuses(bench.ooo("run", "--resume", "paused", "--json").json) == ["passed"] * 3
    bench.agent(WRITE_TODO)
    assert bench.ooo("auto", "--resume", "latest", "--json").json["status"] == "completed"


def test_the_host_entry_that_release_0_1_0_wrote_still_starts_a_server(ooo):
    host = Host(ooo, "--default-runtime", "opencode", "--opencode-mode", "plugin")
    assert host("brownfield")["count"] == 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("mcp serve --runtime claude-cli", "Did you mean `claude`?"),
        ("mcp serve --llm-backend claude_code", "ooo setup --force"),
        ("mcp serve --runtime host", "no runtime `host`"),
        ("mcp serve --db a.db", "--db"),
        ("mcp serve --allow-remote", "--allow-remote"),
        ("setup --non-interactive", "--non-interactive"),
        ("detect --backend claude", "--backend"),
        ("auto goal --runtime codex_cli", "must be written `codex`"),
    ],
)
def test_an_old_flag_is_refused_by_name(ooo, words, said):
    assert said in ooo(*words.split(), code=2).err
