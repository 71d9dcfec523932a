import json

import pytest

from ouroboros.kernel.runtimes.transcript import Transcript


def claude(role, **block):
    return {"type": role, "message": {"content": [block]}}


def codex(when, type, **item):
    return {"type": f"item.{when}", "item": {"type": type, **item}}


def acp(kind, **update):
    params = {"update": {"sessionUpdate": kind, **update}}
    return {"jsonrpc": "2.0", "method": "session/update", "params": params}


def chunk(text):
    return acp("agent_message_chunk", content={"type": "text", "text": text})


def reply(**result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


def read(events, keeps_unknown_events=False):
    transcript = Transcript(keeps_unknown_events=keeps_unknown_events)
    lines = [each if isinstance(each, str) else json.dumps(each) for each in events]
    return [f"{kind}: {text}" for kind, text in transcript.read(lines) + transcript.finish()]


LS = {"command": "ls"}
OK = {"type": "text", "text": "ok"}
SESSIONS = {
    "claude": [
        {"type": "system", "subtype": "init"},
        claude("assistant", type="tool_use", name="shell", input=LS),
        claude("user", type="tool_result", content=[OK]),
        claude("assistant", type="text", text="Done."),
        {"type": "result", "is_error": False, "result": "Done."},
    ],
    "codex": [
        codex("started", "command_execution", **LS),
        codex("completed", "command_execution", aggregated_output="ok\n", **LS),
        codex("completed", "agent_message", text="Done."),
        {"type": "turn.completed"},
    ],
    "opencode": [
        {"type": "tool_use", "part": {"tool": "shell", "state": {"input": LS, "output": "ok"}}},
        {"type": "text", "part": {"text": "Done."}},
    ],
    "copilot": [
        {"type": "tool.execution_start", "data": {"toolName": "shell", "arguments": LS}},
        {"type": "tool.execution_complete", "data": {"result": {"content": "ok"}}},
        {"type": "assistant.message", "data": {"content": "Done."}},
    ],
    "acp": [
        reply(protocolVersion=1),
        chunk("Replayed."),
        reply(),
        acp("tool_call", title="shell ls"),
        acp("tool_call_update", status="completed", content=[{"type": "content", "content": OK}]),
        chunk("Do"),
        acp("usage_update"),
        chunk("ne."),
    ],
}


@pytest.mark.parametrize("runtime", SESSIONS)
def test_every_runtime_reads_alike(runtime):
    assert read(SESSIONS[runtime]) == ["tool: shell ls", "output: ok", "said: Done."]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("\x1b[31mplain\x1b[0m", "printed: plain"),
        ("{not json", "printed: {not json"),
        ('{"type": "mine"}', 'printed: {"type": "mine"}'),
        ('{"type": "item.completed"}', 'printed: {"type": "item.completed"}'),
        ({"type": "turn.failed", "error": {"message": "No credit"}}, "error: No credit"),
        (
            claude("user", type="tool_result", content="x\n" * 20),
            "output: (12 lines before these)" + "\nx" * 8,
        ),
    ],
)
def test_other_lines(event, expected):
    assert read([event], keeps_unknown_events=True) == [expected]
