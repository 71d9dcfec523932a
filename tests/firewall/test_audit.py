import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from support.audit_log import write_log
from support.mcp_host import Host
from support.plugins import command, events, install, kinds, permission


def run_sql(ooo, script):
    with closing(sqlite3.connect(ooo.home / "events.db")) as database:
        database.executescript(script)


def test_a_plugins_whole_life_is_recorded_and_can_be_filtered(ooo):
    install(ooo, "other")
    install(ooo, permissions=[permission("filesystem:read")])
    ooo("probe", "go", "pass")
    ooo("probe", "go", "sys.exit(4)", code=4)
    ooo("plugin", "trust", "probe", "--revoke", "filesystem:read")
    ooo("probe", "go", code=1)
    ooo("plugin", "disable", "probe")
    ooo("plugin", "remove", "probe")

    found = events(ooo, "--plugin", "probe")
    assert kinds(found) == [
        *("installed", "trusted", "invoked", "permission_used", "completed"),
        *("invoked", "permission_used", "failed", "revoked", "failed", "disabled", "removed"),
    ]
    invoked = found[2]
    assert invoked["plugin"] == {"name": "probe", "version": "1.0.0", "source_type": "local_path"}
    assert invoked["command"]["argv_summary"] == {
        "argc": 1,
        "byte_length": 4,
        "sha256": hashlib.sha256(b"pass").hexdigest(),
    }
    assert (invoked["trust_state"], invoked["permissions_used"]) == ("trusted", ["filesystem:read"])
    assert len({each["provenance"]["correlation_id"] for each in found[2:5]}) == 1

    assert events(ooo, "--outcome", "blocked") == [found[9]]
    assert events(ooo, "--outcome", "failed") == [found[7]]
    assert events(ooo, "--since", "1h", "--until", found[-1]["occurred_at"][:10])[2:] == found
    assert events(ooo, "--until", "1h") == events(ooo, "--since", "2999-01-01") == []
    assert events(ooo, "--limit", "2") == found[-2:]
    assert "not a time" in ooo("audit", "--since", "soon", code=2).err
    assert "which you have not granted" in ooo("audit").out


def test_a_log_of_many_pages_is_shown_and_verified_whole(ooo):
    write_log(ooo.home, 1001)

    def numbers(*flags):
        return [int(each["result"]["message"]) for each in events(ooo, *flags)]

    assert numbers() == list(range(1001))
    assert numbers("--plugin", "odd", "--limit", "300") == list(range(401, 1001, 2))
    tail = ooo("audit")
    assert [int(line.split()[-1]) for line in tail.out.splitlines()[1:]] == list(range(951, 1001))
    assert "--limit shows more" in tail.err
    assert ooo("audit", "verify", "--json").json["events"] == 1001
    run_sql(ooo, "DELETE FROM events WHERE sequence = 801")
    assert "801" in ooo("audit", "verify", code=1).out


def test_kernel_calls_are_recorded(ooo):
    install(ooo, capabilities=[{"name": "state", "access": "write"}])
    script = "import ouroboros_plugin as p; k = p.connect(); k.state.set('a', 1); k.progress('x')"
    ooo("probe", "go", script, code=1)
    calls = [each for each in events(ooo) if each["event_type"] == "plugin.kernel_call"]
    seen = [(each["result"]["status"], each["capabilities_used"]) for each in calls]
    assert seen == [("success", ["state:write"]), ("blocked", [])]


@pytest.mark.parametrize(
    "argv",
    [
        ["visible", "s3cr3t-one", "--pin", "s3cr3t-two", "-p", "s3cr3t-two", "x/s3cr3t-env"],
        ["--pin=s3cr3t-two", "visible", "--", "s3cr3t-one"],
        ["--api_key", "s3cr3t-two", "--unknown", "a", "s3cr3t-one"],
    ],
)
def test_the_plugin_gets_its_secrets_and_the_store_does_not(ooo, argv):
    declared = command(
        arguments=[
            {"name": "a", "type": "string"},
            {"name": "b", "type": "string", "secret": True},
        ],
        options=[{"name": "pin", "short": "p", "type": "string", "secret": True}],
    )
    install(ooo, commands=[declared], files={"main.py": "import sys; print(sys.argv[2:])"})
    ooo("plugin", "trust", "probe", "--allow-env", "PLAIN")
    printed = ooo("probe", "go", *argv, env={"PLAIN": "s3cr3t-env"}).out
    assert printed == f"{argv}\n"

    stored = b"".join(path.read_bytes() for path in ooo.home.glob("events.db*"))
    assert b"s3cr3t" not in stored
    assert (b"visible" in stored) == ("visible" in argv)
    assert hashlib.sha256(printed.encode()).hexdigest().encode() not in stored


def test_first_party_arguments_and_errors_are_redacted(ooo):
    token = "ghp_" + "a1" * 18
    assert token not in ooo("seed", "validate", token, code=2).err
    assert kinds(found := events(ooo)) == ["invoked", "failed"]
    assert found[0]["trust_state"] == "first_party" and token not in json.dumps(found)


def test_arguments_that_are_not_text(ooo):
    install(ooo)
    ooo("probe", "go", "pass", "\udcff\x1b[2J", "x" * 100_000)
    assert "\x1b" not in ooo("audit").out
    assert len(json.dumps(events(ooo))) < 10_000
    ooo("audit", "verify")


def test_nothing_runs_or_is_granted_unless_it_can_be_recorded(ooo):
    install(ooo, permissions=[permission("a:b", required=False)])
    run_sql(ooo, "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT * FROM no_room; END")
    refused = ooo("probe", "go", code=1)
    assert refused.out == "" and "event store" in refused.err
    ooo("plugin", "trust", "probe", "--scope", "a:b", code=1)
    assert ooo("plugin", "list", "--json").json[0]["granted_scopes"] == []


@pytest.mark.parametrize(
    ("tampering", "message"),
    [
        ("UPDATE events SET payload = replace(payload, '\"2\"', '\"9\"')", "Event 3 was edited"),
        ("UPDATE events SET event_type = 'x' WHERE sequence = 4", "Event 4 was edited"),
        ("UPDATE events SET payload = '[]' WHERE sequence = 4", "Event 4 was edited"),
        ("UPDATE events SET payload = '{' WHERE sequence = 4", "damaged"),
        ("DELETE FROM events WHERE sequence = 1", "Event 1 was removed"),
        ("DELETE FROM events WHERE sequence = 3", "Event 3 was removed"),
    ],
)
def test_verify_finds(ooo, tampering, message):
    write_log(ooo.home, 4)
    run_sql(ooo, tampering)
    done = ooo("audit", "verify", code=1)
    assert message in done.out + done.err


def test_a_noted_head_reveals_truncation(ooo):
    install(ooo)
    head = ooo("audit", "verify").out.split()[-1]
    ooo("probe", "go")
    assert ooo("audit", "verify", "--head", head, "--json").json["events"] == 4
    run_sql(ooo, "DELETE FROM events WHERE sequence > 1")
    ooo("probe", "go")
    ooo("audit", "verify")
    assert "cut short" in ooo("audit", "verify", "--head", head, code=1).out
    ooo("audit", "verify", "--head", "", code=2)


def test_a_captured_result_holds_no_secret_argument(ooo):
    declared = command(options=[{"name": "pin", "type": "string", "secret": True}])
    install(ooo, commands=[declared], files={"main.py": "import sys; print(sys.argv[-1], 'seen')"})
    result = Host(ooo).raw("plugin_probe_go", pin="hunter3hunter3")
    assert "[redacted] seen" in result.content[0].text
    assert b"hunter3" not in b"".join(path.read_bytes() for path in ooo.home.glob("events.db*"))
