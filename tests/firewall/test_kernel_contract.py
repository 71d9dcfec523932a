"""One contract for the real kernel and for the fake that authors test their plugins with."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pytest

from ouroboros.firewall.first_party import first_party_program
from ouroboros.kernel.home import Home
from ouroboros.plugins.sdk import ouroboros_plugin as sdk
from support.real_kernel import CHECKED_SEED, invocation, scripted_model, use_agent

TOOL_SERVER = str(Path(__file__).parents[1] / "support" / "mcp_tool_server.py")
SEED = {"goal": "Greet 🌍", "acceptance_criteria": ["Says hello"]}
EVERYTHING = [
    f"{name}:{access}"
    for name in ("state", "ledger", "provenance", "seed", "progress", "handoff", "runtime", "mcp")
    for access in ("read", "write", "attach", "execute")
] + ["run:read", "program:evolve"]


def add(a, b):
    """Add two numbers."""
    return {"sum": a + b}


@pytest.fixture(params=["real", "fake"])
def granted(request, tmp_path, monkeypatch):
    """Makes a kernel with these capabilities, a model that gives `answers`, a server named `tools`
    and an agent that does the work of CHECKED_SEED, which the user may approve."""

    def fake(*capabilities, answers=(), approves=True):
        kernel = sdk.FakeKernel(
            capabilities,
            plugin="demo",
            answers=answers,
            tools={"tools": {"add": add}},
            run_status="completed" if approves else None,
        )
        stack.enter_context(kernel)
        return sdk.connect()

    def real(*capabilities, answers=(), approves=True):
        home = Home.locate()
        home.create()
        server = {"name": "tools", "command": sys.executable, "args": [TOOL_SERVER]}
        (home.path / "mcp_servers.yaml").write_text(json.dumps({"mcp_servers": [server]}))
        if answers:
            replies = [{"text": each} if isinstance(each, str) else each for each in answers]
            stack.enter_context(scripted_model(monkeypatch)).answers["Reply"] = replies
        project = use_agent("touch hello.txt", tmp_path, monkeypatch)
        return stack.enter_context(
            invocation(*capabilities, cwd=project, assume_yes=approves)
        ).kernel

    with ExitStack() as stack:
        yield real if request.param == "real" else fake


@pytest.fixture
def kernel(granted):
    return granted(*EVERYTHING)


# Written out, not derived from the SDK's table: a slip in that table must fail here.
NEEDS = {
    "state.get": "state:read state:write",
    "state.keys": "state:read state:write",
    "state.set": "state:write",
    "state.delete": "state:write",
    "ledger.read": "ledger:read ledger:write",
    "ledger.append": "ledger:write",
    "provenance.read": "provenance:read provenance:write",
    "provenance.append": "provenance:write",
    "seed.validate": "seed:read seed:write",
    "seed.read": "seed:read seed:write",
    "seed.save": "seed:write",
    "progress.report": "progress:write",
    "handoff.artifact": "handoff:attach handoff:write",
    "handoff.seed": "handoff:attach handoff:write",
    "runtime.ask": "runtime:execute",
    "runtime.start": "runtime:execute",
    "runtime.follow": "runtime:execute",
    "runtime.cancel": "runtime:execute",
    "run.list": "run:read",
    "run.read": "run:read",
    "run.diff": "run:read",
    "program.call": "program:evolve",
    "mcp.servers": "mcp:read mcp:execute",
    "mcp.tools": "mcp:read mcp:execute",
    "mcp.call": "mcp:execute",
}


@pytest.mark.parametrize("capability", EVERYTHING)
def test_a_capability_opens_its_own_methods_and_no_others(granted, capability):
    assert {*NEEDS, "kernel.info", "secrets.find"} == sdk.METHODS.keys()
    kernel = granted(capability)
    assert kernel.capabilities() == [capability]
    for method, needs in NEEDS.items():
        # Parameters are looked at only once the call is allowed.
        with pytest.raises(sdk.Invalid if capability in needs.split() else sdk.Denied):
            kernel.call(method, unheard_of=1, program="evolve")


@pytest.mark.parametrize(
    "options",
    [
        *({name: "x"} for name in ("runtime", "setup", "permission_mode", "project_dir", "seed")),
        *({name: True} for name in ("yes", "in_place")),
        {"jobs": "2"},
    ],
)
def test_no_run_option_loosens_anything(kernel, options):
    with pytest.raises(sdk.Invalid, match="`options` must be"):
        kernel.call("runtime.start", seed=CHECKED_SEED, options=options)


@pytest.mark.parametrize(
    ("program", "command", "arguments", "error"),
    [
        ("evolve", "step", {"yes": True}, sdk.Invalid),
        ("evolve", "step", {"target": "/etc/passwd"}, sdk.Invalid),
        ("evolve", "other", {}, sdk.Invalid),
        ("apply", "work", {}, sdk.Denied),
        (["evolve"], "step", {}, sdk.Invalid),
    ],
)
def test_a_program_takes_only_harmless_arguments(kernel, program, command, arguments, error):
    with pytest.raises(error):
        kernel.call("program.call", program=program, command=command, arguments=arguments)


def test_each_argument_that_a_plugin_may_give_is_one_that_its_command_takes():
    listed = {**sdk.PROGRAM_ARGUMENTS, "run": {"workflow": sdk.RUN_OPTIONS}}
    for name, commands in listed.items():
        for command, arguments in commands.items():
            declared = first_party_program(name).command(command).parameters
            assert set(arguments) - {"seed"} <= {p.keyword for p in declared if p.type != "path"}


def test_state_holds_json_values(kernel):
    assert kernel.state.get("b", "default") == "default"
    kernel.state.set("b", {"한글": (1, 2.5)})
    kernel.state.set("../a", None)
    kernel.state.get("b").clear()
    assert kernel.state.get("b") == {"한글": [1, 2.5]}
    assert kernel.state.get("../a", "default") is None
    assert kernel.state.keys() == ["../a", "b"]
    assert [kernel.state.delete("b"), kernel.state.delete("b")] == [True, False]


def test_full_state_refuses_more_and_keeps_what_it_has(kernel):
    for key in "abcd":
        kernel.state.set(key, "x" * 240_000)
    with pytest.raises(sdk.LimitExceeded, match="1,000,000 bytes"):
        kernel.state.set("e", "x" * 240_000)
    kernel.state.set("a", "y" * 240_000)
    assert kernel.state.keys() == list("abcd")


def test_journals_are_separate_and_read_back_in_order(kernel):
    count = sdk.EVENTS_PER_PAGE + 2
    sequences = [kernel.ledger.append("seen", {"n": number}) for number in range(count)]
    assert sequences == list(range(1, count + 1))
    assert [event["data"]["n"] for event in kernel.ledger.read()] == list(range(count))
    assert [event["sequence"] for event in kernel.ledger.read(after=count - 1)] == [count]
    assert kernel.provenance.append("source") == 1
    (event,) = kernel.provenance.read()
    assert datetime.fromisoformat(event.pop("timestamp")).tzinfo
    assert event == {"sequence": 1, "type": "source", "data": {}}


def test_threads_can_share_a_kernel(kernel):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(kernel.ledger.append, ["a"] * 20)) == list(range(1, 21))


@pytest.mark.parametrize("seed", [SEED, json.dumps(SEED)])
def test_a_saved_seed_is_marked_as_the_plugins(kernel, seed):
    assert kernel.seed.validate(seed) == []
    for seed_id in (kernel.seed.save(seed), kernel.handoff.seed(seed)):
        stored = kernel.seed.read(seed_id)
        assert stored["goal"] == SEED["goal"]
        assert stored["acceptance_criteria"][0]["description"] == "Says hello"
        assert stored["metadata"]["origin"] == "plugin:demo"


def test_a_seed_overwrites_none_and_chooses_no_path(kernel):
    assert kernel.seed.save(SEED | {"metadata": {"seed_id": "mine"}}) == "mine"
    assert kernel.seed.save(SEED | {"goal": "Other", "metadata": {"seed_id": "mine"}}) != "mine"
    assert kernel.seed.read("mine")["goal"] == SEED["goal"]
    assert kernel.seed.save(SEED | {"metadata": {"seed_id": "../config"}}).startswith("seed_")


def test_a_bridged_tool_is_listed_and_called(kernel):
    assert kernel.mcp.servers() == ["tools"]
    tool = kernel.mcp.tools("tools")[0]
    assert (tool["name"], tool["description"]) == ("add", "Add two numbers.")
    assert tool["input_schema"]["type"] == "object"
    result = kernel.mcp.call("tools", "add", {"a": 1, "b": 2})
    assert not result["is_error"]
    assert result["structured"] == json.loads(result["text"]) == {"sum": 3}
    assert result["content"] == [{"type": "text", "text": result["text"]}]
    assert kernel.mcp.call("tools", "add", {"a": 1})["is_error"]


def test_the_model_answers_in_text_or_in_a_given_shape(granted):
    kernel = granted("runtime:execute", answers=["Paris", {"cities": [{"name": "Lyon"}]}])
    city = {"type": "object", "properties": {"name": {"type": "string"}}}
    schema = {"type": "object", "properties": {"cities": {"type": "array", "items": city}}}
    assert kernel.runtime.ask("The capital?") == "Paris"
    assert kernel.runtime.ask("Others?", schema) == {"cities": [{"name": "Lyon"}]}


def test_without_a_model_a_question_fails(kernel):
    with pytest.raises(sdk.KernelError) as failure:
        kernel.runtime.ask("Anyone?")
    assert failure.type is sdk.KernelError


def test_a_run_is_started_and_followed_to_its_end(kernel):
    session_id = kernel.runtime.start(id=kernel.seed.save(CHECKED_SEED))
    criteria = [{"id": "1", "description": "There is a greeting", "status": "passed"}]
    ended = {"finished": True, "status": "completed", "criteria": criteria}
    assert kernel.runtime.wait(session_id) == ended


def test_a_run_that_the_user_did_not_approve_does_not_start(granted):
    with pytest.raises(sdk.KernelError, match="The user is told why"):
        granted("runtime:execute", approves=False).runtime.start(CHECKED_SEED)


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def with_field(schema):
    return {"prompt": "a", "schema": {"type": "object", "properties": {"a": schema}}}


@pytest.mark.parametrize(
    ("method", "params", "error"),
    [
        ("plugin.trust", {}, sdk.UnknownMethod),
        ("state.get", {}, sdk.Invalid),
        ("state.get", {"key": 1}, sdk.Invalid),
        ("state.get", {"key": "a", "plugin": "other"}, sdk.Invalid),
        ("state.set", {"key": "a", "value": {1}}, sdk.Invalid),
        ("state.set", {"key": "a", "value": float("nan")}, sdk.Invalid),
        ("state.set", {"key": "a", "value": nested(33)}, sdk.LimitExceeded),
        ("state.set", {"key": "a", "value": "x" * 256_000}, sdk.LimitExceeded),
        ("ledger.append", {"type": "two words"}, sdk.Invalid),
        ("ledger.append", {"type": "a", "data": {"a": "x" * 64_000}}, sdk.LimitExceeded),
        ("ledger.read", {"after": -1}, sdk.Invalid),
        ("ledger.read", {"after": 2**64}, sdk.Invalid),
        ("seed.validate", {"seed": {"goal": "No criteria"}}, sdk.Invalid),
        ("seed.save", {"seed": "seed.yaml"}, sdk.Invalid),
        ("seed.read", {"id": "../config"}, sdk.Invalid),
        ("seed.read", {"id": "absent"}, sdk.NotFound),
        ("progress.report", {"message": "a", "done": True}, sdk.Invalid),
        ("handoff.artifact", {"name": "../a", "text": ""}, sdk.Invalid),
        ("handoff.artifact", {"name": "a"}, sdk.Invalid),
        ("handoff.artifact", {"name": "a", "base64": "abc"}, sdk.Invalid),
        ("handoff.artifact", {"name": "a", "text": "x" * 5_000_000}, sdk.LimitExceeded),
        ("runtime.ask", {"prompt": "x" * 200_000}, sdk.LimitExceeded),
        ("runtime.ask", {"prompt": "a", "schema": {"type": "string"}}, sdk.Invalid),
        ("runtime.ask", with_field({"$ref": "#"}), sdk.Invalid),
        ("runtime.ask", with_field({"items": {"pattern": "a"}}), sdk.Invalid),
        ("runtime.start", {"id": "absent"}, sdk.NotFound),
        ("runtime.start", {"id": "a", "seed": SEED}, sdk.Invalid),
        ("runtime.start", {"seed": SEED, "yes": True}, sdk.Invalid),
        ("runtime.follow", {"session_id": "run_0"}, sdk.NotFound),
        ("mcp.call", {"server": "absent", "tool": "add"}, sdk.NotFound),
    ],
)
def test_an_unfit_call_is_refused_and_the_next_one_works(kernel, method, params, error):
    with pytest.raises(error):
        kernel.call(method, **params)
    assert kernel.state.keys() == []


def test_a_method_that_costs_can_be_called_only_so_often(kernel):
    for _ in range(100):
        kernel.handoff.artifact("a.txt", b"same")
    with pytest.raises(sdk.LimitExceeded, match="at most 100"):
        kernel.handoff.artifact("a.txt", b"same")
