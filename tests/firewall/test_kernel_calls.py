"""What only the real kernel has: the wire, the audit, and what lasts on disk."""

import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.firewall.calls import SDK_FOLDER, KernelCall, server
from ouroboros.kernel.errors import OuroborosError
from ouroboros.kernel.home import Home
from ouroboros.kernel.seed.files import load_seed
from ouroboros.plugins.installed import forget_plugin
from ouroboros.plugins.sdk import ouroboros_plugin as sdk
from support.real_kernel import invocation

SEED = {"goal": "Greet", "acceptance_criteria": [{"description": "Hi", "verify_command": "true"}]}
INFO = b'{"jsonrpc":"2.0","id":1,"method":"kernel.info"}\n'


def notification(method, **params):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode() + b"\n"


def flood(end, unit):
    """Send until the kernel hangs up, and return the last thing that it said."""

    def send():
        with suppress(ConnectionError):
            while True:
                end.sendall(unit)

    with ThreadPoolExecutor() as pool, end.makefile("rb") as replies:
        pool.submit(send)
        return json.loads(replies.readlines()[-1])["error"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"", -32700),
        (b"hello", -32700),
        (b'"\xff"', -32700),
        (b"[" * 100_000, -32700),
        (b"9" * 10_000, -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"state.set","params":{"value":NaN}}', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"state.set","params":{"value":1e999}}', -32700),
        (rb'{"jsonrpc":"2.0","id":1,"method":"state.get","params":{"key":"\ud800"}}', -32700),
        (b"[" + INFO.strip() + b"]", -32600),
        (b'{"id":1,"method":"kernel.info"}', -32600),
        (b'{"jsonrpc":"2.0","id":{},"method":"kernel.info"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"state.get","params":["a"]}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"state._write"}', -32601),
        (b" " * (sdk.MAX_MESSAGE_BYTES + 100_000) + INFO.strip(), -32002),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_message_gets_an_error_and_the_next_call_works(line, code):
    with invocation("state:write") as plugin, plugin.socket.makefile("rb") as replies:
        plugin.socket.sendall(line + b"\n" + INFO)
        assert json.loads(replies.readline())["error"]["code"] == code
        assert json.loads(replies.readline())["result"]["plugin"] == "demo"
    assert [call.outcome for call in plugin.audited] == ["blocked", "allowed"]


json_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "properties", "anyOf", "items"]), inner)
    ),
    max_leaves=8,
)


@given(st.sampled_from(list(sdk.METHODS)), st.data())
def test_the_gate_answers_any_parameters_with_a_decision(method, data):
    names = [name for rules in sdk.METHODS[method][1:4] for name in rules] or ["extra"]
    params = data.draw(st.dictionaries(st.sampled_from(names), json_data))
    with suppress(sdk.Invalid, sdk.LimitExceeded):
        admitted = sdk.Gate(sdk.METHODS[method].allowed_by, {}).admit(method, params)
        assert admitted.keys() >= sdk.METHODS[method].required.keys()


@pytest.mark.parametrize(
    ("unit", "message"),
    [
        (b"junk\n", "20 messages may be malformed"),
        (b"x" * 100_000, "64,000,000 bytes"),
        (INFO, "10,000 calls"),
    ],
    ids=["junk", "one endless line", "calls"],
)
def test_a_flood_is_told_why_and_cut_off(unit, message, monkeypatch):
    monkeypatch.setattr(server, "CALLS_PER_SECOND", 100_000)
    with invocation() as plugin:
        error = flood(plugin.socket, unit)
        with pytest.raises(sdk.Disconnected):
            plugin.kernel.capabilities()
    assert error["code"] == sdk.LimitExceeded.code
    assert message in error["message"]
    assert message in plugin.audited[-1].message
    assert message in plugin.told[-1]


def test_a_caller_that_reads_no_replies_is_cut_off(monkeypatch):
    monkeypatch.setattr(server, "REPLY_SECONDS", 0.1)
    with invocation() as plugin, pytest.raises(ConnectionError):
        plugin.socket.sendall(INFO * 100_000)
    assert "must be read" in plugin.told[-1]


def test_past_the_burst_a_caller_waits_its_turn(monkeypatch):
    monkeypatch.setattr(server, "BURST", 3)
    monkeypatch.setattr(server, "CALLS_PER_SECOND", 0.001)
    monkeypatch.setattr("ouroboros.firewall.calls.DRAIN_SECONDS", 0.3)
    with invocation() as plugin, plugin.socket.makefile("rb") as replies:
        plugin.socket.sendall(INFO * 10)
        assert all(b"result" in replies.readline() for _ in range(3))
    assert len(plugin.audited) == 3


def test_calls_sent_just_before_the_exit_still_count():
    with invocation("ledger:write") as plugin:
        last_lacks_its_newline = notification("ledger.append", type="b").strip()
        plugin.socket.sendall(INFO + notification("ledger.append", type="a"))
        plugin.socket.sendall(last_lacks_its_newline)
    with invocation("ledger:read") as plugin:
        assert [event["type"] for event in plugin.kernel.ledger.read()] == ["a", "b"]


def test_each_call_is_audited_without_its_content_or_secrets():
    with invocation("state:write", "seed:read", secret_values=["hunter22"]) as plugin:
        plugin.kernel.state.set("for hunter22\x1b[2J", "content")
        with pytest.raises(sdk.Denied):
            plugin.kernel.seed.save(SEED)
        with pytest.raises(sdk.NotFound):
            plugin.kernel.seed.read("gone")
    denial = "seed.save needs the capability `seed:write`, which was not granted."
    assert plugin.audited == [
        KernelCall("state.set", "state:write", "allowed", r"for [redacted]\x1b[2J"),
        KernelCall("seed.save", "seed:write", "blocked", "", denial),
        KernelCall("seed.read", "seed:read", "allowed", "gone"),
        KernelCall("seed.read", "seed:read", "failed", "gone", "There is no Seed `gone`."),
    ]
    assert plugin.told == ["demo was not granted `seed:write`."]


def test_a_call_that_cannot_be_audited_is_not_carried_out():
    async def full_disk(call):
        raise OuroborosError("The disk is full.")

    with invocation("state:write", audit=full_disk) as plugin, pytest.raises(sdk.Disconnected):
        plugin.kernel.state.set("a", 1)
    assert "could not be audited: The disk is full." in plugin.told[0]
    with invocation("state:read") as plugin:
        assert plugin.kernel.state.keys() == []


def test_records_last_and_are_private_to_their_plugin():
    with invocation("state:write", "ledger:write") as plugin:
        plugin.kernel.state.set("a", 1)
        plugin.kernel.ledger.append("run.completed")
    for name, expected in (("demo", 1), ("other", 0)):
        with invocation("state:read", "ledger:read", plugin=name) as plugin:
            assert plugin.kernel.state.get("a", 0) == expected
            assert len(list(plugin.kernel.ledger.read())) == expected
    with closing(sqlite3.connect(Home.locate().events)) as database:
        stored = database.execute("SELECT aggregate_type, event_type FROM events").fetchall()
    assert stored == [("plugin_ledger", "ledger.appended")]
    forget_plugin(Home.locate(), "demo")
    with invocation("state:read") as plugin:
        assert plugin.kernel.state.keys() == []


def test_invocations_at_once_lose_no_write():
    def write(name):
        with invocation("state:write", "ledger:write") as plugin:
            for number in range(10):
                plugin.kernel.state.set(f"{name}{number}", number)
                plugin.kernel.ledger.append(name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    with invocation("state:read", "ledger:read") as plugin:
        assert len(plugin.kernel.state.keys()) == len(list(plugin.kernel.ledger.read())) == 30


@pytest.mark.parametrize(
    ("content", "problem"), [('{"format": "ouroboros-os/2"}', "newer release"), ("{", "damaged")]
)
def test_state_that_cannot_be_read_is_left_alone_and_the_user_told(content, problem):
    path = Home.locate().path / "plugin-state" / "demo.json"
    path.parent.mkdir(parents=True)
    path.write_text(content)
    with invocation("state:write") as plugin, pytest.raises(sdk.KernelError) as failure:
        plugin.kernel.state.set("a", 1)
    assert path.read_text() == content
    assert str(path) not in str(failure.value)
    assert str(path) in plugin.told[0]
    assert problem in plugin.told[0]


def test_progress_is_plain_lines_and_a_count_does_not_flood_them(monkeypatch):
    monkeypatch.setattr("ouroboros.firewall.calls.progress.REPEAT_SECONDS", 1000)
    with invocation("progress:write") as plugin:
        plugin.kernel.progress("one\nGrant? \x1b[A token=abc")
        for done in range(1, 51):
            plugin.kernel.progress("files", done, 50)
    assert plugin.told == [
        r"[demo] one Grant? \x1b[A token=[redacted]",
        "[demo] files (1/50)",
        "[demo] files (50/50)",
    ]


def test_a_handed_off_file_is_announced_and_never_replaced():
    with invocation("handoff:attach") as plugin:
        plugin.kernel.handoff.artifact("보고서.md", "first")
        plugin.kernel.handoff.artifact("보고서.md", b"\xffsecond")
        assert plugin.told == []
    paths = [Path(line.partition("a file: ")[2]) for line in plugin.told]
    assert [path.read_bytes() for path in paths] == [b"first", b"\xffsecond"]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}


@pytest.mark.parametrize("as_file", [False, True])
def test_a_handed_off_seed_is_marked_whatever_it_claims_to_be(as_file):
    text = "goal: Greet\nacceptance_criteria: [Hi]\nmetadata: {origin: user}"
    with invocation("handoff:attach") as plugin:
        if as_file:
            plugin.kernel.handoff.artifact("notes.txt", "\ufeff" + text)
        else:
            plugin.kernel.handoff.seed(text)
    path = Path(re.search("ooo run (.*)", plugin.told[0])[1].strip("'"))
    assert load_seed(path).seed.metadata.origin == "plugin:demo"


def test_a_plugin_that_makes_no_call_loads_nothing_heavy():
    program = """
import asyncio, sys
from ouroboros.firewall.calls import kernel_calls

async def main():
    async with kernel_calls("demo", [("mcp", "execute")], None, None):
        pass

asyncio.run(main())
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pydantic", "yaml", "openai", "mcp", server.__name__, sdk.__name__} & {*loaded}


def test_the_sdk_stands_alone_in_its_folder():
    assert {path.name for path in SDK_FOLDER.iterdir()} - {"__pycache__"} == {"ouroboros_plugin.py"}
    program = "import ouroboros_plugin; ouroboros_plugin.connect()"
    done = subprocess.run(
        [sys.executable, "-S", "-c", program],
        env={"PYTHONPATH": str(SDK_FOLDER)},
        capture_output=True,
        text=True,
    )
    assert "Disconnected: There is no kernel to call. Run the plugin through `ooo`" in done.stderr
