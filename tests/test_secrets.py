"""Secrets reach no model, terminal, store, log, report or receipt, and runs work all the same."""

import base64
import json
from pathlib import Path

import pytest

from ouroboros.kernel import keys
from support.command import Ooo
from support.mcp_host import Host
from support.runs import HONEST, numbered, statuses

TOKEN = "ghp_" + "Planted0" * 4 + "abcd"
KEY_LINE = "UGxhbnRlZA" + "k3Yb0dY" * 8
PRIVATE_KEY = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("RSA PRIVATE KEY", KEY_LINE)
# These have no shape. They are known by the variable and the file that hold them.
IN_VARIABLE = "planted-" + "lantern-meadow"
IN_FILE = "planted-" + "walrus-orchard"
SECRETS = (TOKEN, KEY_LINE, IN_VARIABLE, IN_FILE)


def leaked(*texts):
    return [secret for secret in SECRETS if any(secret in text for text in texts)]


def stored(ooo):
    """All that the home holds. The project's files are there too, but git compresses them."""
    files = (path for path in ooo.home.rglob("*") if path.is_file())
    return [path.read_bytes().decode(errors="replace") for path in files]


def test_what_agents_and_checks_print_is_kept_and_sent_nowhere(bench, model):
    ooo = bench.ooo
    bench.commit({".gitignore": ".env\n"})
    bench.write({".env": f"MAIL_PASSWORD={IN_FILE}\n"})
    printed = f"saw {TOKEN} and {IN_FILE}\n{PRIVATE_KEY}".encode()
    ooo.env |= {"DB_PASSWORD": IN_VARIABLE, "PRINTED": printed.hex()}
    talk = """python -c 'import os; print(bytes.fromhex(os.environ["PRINTED"]).decode())'"""
    talk += "; echo with $DB_PASSWORD >&2"
    bench.seed({"description": "It is set up", "verify_command": f"{talk}; test -e settings.py"})
    bench.agent(f'{talk}; [ "$TRY" = 1 ] && touch note || ({talk}) > settings.py 2>&1')

    outcomes = [ooo("run", bench.seed_file)]
    del ooo.env["DB_PASSWORD"]
    views = [("status", "latest"), ("events", "latest"), ("receipt", "latest"), ("audit",)]
    outcomes += [ooo(*view, "--json") for view in views]
    page = Path(ooo("report", "latest", env={"DB_PASSWORD": IN_VARIABLE}).out.strip()).read_text()

    assert "saw [redacted] and [redacted]" in bench.prompt(1, attempt=2)
    assert "+saw [redacted]" in page
    assert leaked(*(each.out + each.err for each in outcomes)) == []
    assert leaked(bench.prompt(1, attempt=2), json.dumps(model.requests), page) == []
    assert leaked(*stored(ooo)) == []
    assert leaked(bench.files()["settings.py"]) == list(SECRETS)


def test_a_judge_is_told_of_secret_files_and_reads_code_as_it_is(bench, model):
    code = "key = self.get_envelope_key(many)\nfield = Field(data_key='name')\n"
    bench.commit({"config/secrets.yaml": "old: Planted one\n", "prod.env": "A=Planted two\n"})
    (bench.project / "prod.env").unlink()
    bench.write(
        {
            "config/secrets.yaml": "new: Planted three\n",
            "déploiement/.env.local": "B=Planted four\n",
            "deploy": PRIVATE_KEY,
            "schema.py": code,
            "credentials.py": "def load():\n    return read_token()\n",
        }
    )
    bench.seed("It loads")

    bench.ooo("evaluate", bench.seed_file)

    (prompt,) = model.prompts("Ruling")
    assert "Planted" not in prompt
    assert leaked(prompt) == []
    assert prompt.count("(may hold secrets, not shown)") == 3
    assert all(line in prompt for line in [*code.splitlines(), "return read_token()"])


@pytest.mark.parametrize("command", [("qa", "--quality-bar", "Good"), ("interview", "--brief")])
def test_a_secret_file_cannot_be_handed_to_a_model(bench, model, command):
    bench.write({".env": "A=1\n"})
    (bench.project / "notes.md").symlink_to(".env")
    assert "go to no model" in bench.ooo(*command, "notes.md", code=2).err
    assert model.requests == []


@pytest.fixture
def failed_with_a_secret(bench):
    """A run whose check holds only with the secret that its command has."""
    digest = base64.b32encode(TOKEN.encode()).decode()
    command = f"test $(printf {TOKEN} | base32 -w0) = {digest} && test -e 1.txt"
    bench.seed({"description": "It logs in", "verify_command": command})
    bench.agent("touch note")
    assert leaked(json.dumps(bench.run("--retries", "0", code=1))) == []
    bench.agent(HONEST)


@pytest.mark.usefixtures("failed_with_a_secret")
def test_a_command_with_a_secret_is_resumed_and_verified_as_it_was_written(bench, tmp_path):
    run = bench.resume()
    assert statuses(run) == ["passed"]
    bench.ooo("receipt", "latest", "-o", "receipt.json")
    shown = Host(bench.ooo).raw("ouroboros_query_events", session_id=run["session_id"])
    assert "[redacted]" in shown.model_dump_json()
    assert leaked(bench.files()["receipt.json"], shown.model_dump_json(), *stored(bench.ooo)) == []

    verify = ("receipt", "verify", "receipt.json")
    bench.ooo(*verify)
    (tmp_path / "ci").mkdir()
    ci = Ooo(tmp_path / "ci")
    assert "--seed" in ci(*verify, cwd=bench.project, code=1).err
    ci(*verify, "--seed", bench.seed_file, cwd=bench.project)
    ci(*verify, cwd=bench.project, env={"DEPLOY_TOKEN": TOKEN})
    bench.seed_file.write_text(bench.seed_file.read_text().replace("abcd", "abce"))
    assert "another Seed" in ci(*verify, "--seed", bench.seed_file, cwd=bench.project, code=1).err


@pytest.mark.usefixtures("failed_with_a_secret")
def test_without_the_stores_key_a_run_is_shown_and_not_resumed(bench):
    (bench.ooo.home / "events.key").unlink()
    assert statuses(bench.ooo("status", "latest", "--json", code=None).json) == ["failed"]
    assert "events.key" in bench.ooo("run", "--resume", "latest", code=1).err
    assert bench.calls == ["1"]


def test_a_job_keeps_no_secret_and_the_users_example_reaches_the_agent(bench):
    example = 'login(password="Winter2019!")'
    bench.seed(*numbered(1), goal=f"Accept {example}, and deploy with {TOKEN}")
    bench.agent(f"echo {TOKEN}; {HONEST}")

    job = bench.ooo("run", bench.seed_file, "--no-wait").out.strip()
    waited = bench.ooo("job", "wait", job)

    assert f"Accept {example}, and deploy with [redacted]" in bench.prompt(1)
    assert any("the Seed's words hold a secret" in text for text in stored(bench.ooo))
    assert leaked(waited.out, waited.err, *stored(bench.ooo)) == []


@pytest.mark.parametrize(
    "words", [("run", TOKEN), ("--debug", "run", TOKEN), ("run", "--retries", TOKEN), (TOKEN,)]
)
def test_an_error_does_not_repeat_a_secret(ooo, words):
    said = ooo(*words, code=None).err
    assert "[redacted]" in said
    assert leaked(said, *stored(ooo)) == []


def test_a_public_key_is_no_secret(ooo):
    key = keys.generate()
    keys.save_public(ooo.project / "alice.pub", key)
    added = ooo("plugin", "publisher", "add", "alice", "--key", "alice.pub", "--json").json
    assert added["key"] == key.public_key().public_bytes_raw().hex()


def test_a_chat_line_reaches_its_tool_as_it_was_typed(ooo):
    goal = "accept password=Winter2019!"
    hooked = ooo("hook", "prompt", input=json.dumps({"prompt": f"ooo auto {goal}"}))
    assert goal in hooked.json["hookSpecificOutput"]["additionalContext"]
    assert goal in ooo("dispatch", "--dry-run", "--json", f"ooo auto {goal}").out
