"""The same work by us and by `ouroboros-ai`, which is only ever started from outside."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .measuring import OURS, Row, User, medians, seconds, timing

BASELINE = ("-c", "import click, aiosqlite")
MANIFEST = {
    "schema_version": "0.1",
    "name": "probe",
    "version": "1.0.0",
    "source": {"type": "local_path", "path": "probe"},
    "entrypoint": {"type": "command", "command": "python main.py"},
    "capabilities": [],
    "permissions": [],
    "commands": [
        {"namespace": "probe", "name": "go", "summary": "Go.", "usage": "go", "risk": "read_only"}
    ],
}
# It writes the files that its prompt names, and answers any question with one fixed plan.
FAKE_CODEX = r"""
case "$1" in --version) echo codex-cli 0.177.3; exit;; esac
prompt="$* $(cat)"; text=Done.
case "$*" in *--output-schema*) text='{\"steps\": []}';; *)
for name in $(echo "$prompt" | grep -o 'item-[0-9]*' | sort -u); do echo ok > $name.txt; done;; esac
for word; do [ "$last" = --output-last-message ] && echo "$text" > "$word"; last=$word; done
echo '{"type": "thread.started", "thread_id": "t"}'
echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "'"$text"'"}}'
echo '{"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}'
"""


def rows(scratch: Path, peer: Path) -> Iterator[Row]:
    python = User(scratch, Path(sys.executable))
    yield from _starts(python, User(scratch), User(scratch, peer))
    yield from _plugin_calls(scratch, python, peer)
    yield _server_start(python, User(scratch), User(scratch, peer))
    ours, theirs = medians(*(lambda e=e: _run(scratch, e) for e in (OURS, peer)), rounds=3)
    yield Row("Seed of 5 checked criteria", *_compared(ours, theirs), "10x", theirs >= 10 * ours)


def seed_of(count: int) -> str:
    criteria = [
        {"description": f"item-{n}.txt holds ok", "verify_command": f"grep -q ok item-{n}.txt"}
        for n in range(count)
    ]
    ontology = {"name": "Items", "description": "Files"}
    seed = {"goal": "Write files", "acceptance_criteria": criteria, "ontology_schema": ontology}
    return json.dumps(seed | {"metadata": {}})


def _compared(ours: float, theirs: float) -> tuple[str, str]:
    return f"{ours:.3f} s", f"{theirs:.2f} s: {theirs / ours:.1f}x"


def _starts(python: User, us: User, them: User) -> Iterator[Row]:
    for words in (["--help"], ["plugin", "list"]):
        timed = timing(python, *BASELINE), timing(us, *words), timing(them, *words)
        base, ours, theirs = medians(*timed)
        mine, other = _compared(ours, theirs)
        memory = us.peak_mib(*words)
        yield Row(
            f"`{' '.join(words)}`",
            f"{mine} = {ours / base:.2f} B, {memory:.0f} MiB",
            f"{other}, {them.peak_mib(*words):.0f} MiB",
            "15x, 1.5 B, 40 MiB",
            theirs >= 15 * ours and ours <= 1.5 * base and memory <= 40,
        )


def _with_plugin(user: User, files: int) -> User:
    source = user.root / "probe"
    source.mkdir()
    (source / "ouroboros.plugin.json").write_text(json.dumps(MANIFEST))
    (source / "main.py").write_text("print('went')")
    for number in range(files):
        (source / str(number // 100)).mkdir(exist_ok=True)
        (source / f"{number // 100}/{number}.txt").write_text(f"{number:>10000}")
    user("plugin", "install", source, *(["--yes"] if user.executable == OURS else []))
    if user.executable != OURS:
        user("plugin", "trust", "probe")
    assert "went" in user("probe", "go")
    return user


def _plugin_calls(scratch: Path, python: User, peer: Path) -> Iterator[Row]:
    users = [_with_plugin(User(scratch, each), n) for each in (OURS, peer) for n in (0, 5000)]
    calls = (timing(user, "probe", "go") for user in users)
    base, ours, ours_big, theirs, theirs_big = medians(timing(python, *BASELINE), *calls)
    mine, other = _compared(ours, theirs)
    is_met = theirs >= 10 * ours and ours <= 1.7 * base
    yield Row("A plugin call", f"{mine} = {ours / base:.2f} B", other, "10x, 1.7 B", is_met)

    changed = next(users[1].home.rglob("4999.txt"))
    changed.chmod(0o600)
    changed.write_text(f"{0:>10000}")
    is_caught = "went" not in users[1]("probe", "go", code=1)
    more = f"{ours_big - ours:+.3f} s", f"{theirs_big - theirs:+.2f} s"
    is_met = ours_big - ours <= 0.1 and is_caught
    yield Row("The same, 5,000 files and 50 MB", *more, "+0.1 s, a change caught", is_met)


def _until_tool_list(user: User) -> float:
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "bench", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # The peer's server would otherwise look for an agent.
    flags = [] if user.executable == OURS else ["--runtime", "host"]
    began = time.perf_counter()
    with user.start("mcp", "serve", *flags, **pipes) as server:

        def send(**message: object) -> None:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        send(id=1, method="initialize", params=hello)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        assert json.loads(server.stdout.readline())["result"]["tools"]
        return time.perf_counter() - began


def _server_start(python: User, us: User, them: User) -> Row:
    importing = timing(python, "-c", "import mcp.server")
    sdk, ours, theirs = medians(
        importing, lambda: _until_tool_list(us), lambda: _until_tool_list(them)
    )
    mine, other = _compared(ours, theirs)
    mine += f" = {ours / sdk:.2f} imports"
    return Row("MCP server, spawn to tool list", mine, other, "1.3 SDK imports", ours <= 1.3 * sdk)


def _run(scratch: Path, executable: Path) -> float:
    user = User(scratch, executable)
    user.script("codex", FAKE_CODEX)
    (user.project / "seed.yaml").write_text(seed_of(5))
    taken = seconds(lambda: user("run", "seed.yaml", "--runtime", "codex", "--no-qa"))
    assert len({path.name for path in user.root.rglob("item-*.txt")}) == 5
    return taken
