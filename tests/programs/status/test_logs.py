"""`ooo logs`."""

import json

from support.mcp_host import Host
from support.runs import HONEST, numbered


def test_each_attempt_shows_its_brief_its_deeds_and_why_it_failed(bench):
    block = {"type": "tool_use", "name": "Edit", "input": {"file_path": "1.txt"}}
    event = json.dumps({"type": "assistant", "message": {"content": [block]}})
    first = {"description": "One", "verify_command": "cat 1.txt; grep -qx 1 1.txt"}
    bench.seed(first, numbered(2)[1])
    bench.agent(
        f"echo '{event}'; printf '\\033[2J\\n✓ forged\\n'; echo grumble >&2\n"
        f'if [ "$ID $TRY" = "1 1" ]; then echo wrong > 1.txt; else {HONEST}; fi'
    )
    bench.run("-s")

    shown = bench.ooo("logs", "--criterion", "1").out

    failed, passed = shown.split("\n\n== Attempt ")
    assert "  > Edit 1.txt\n" in failed and "  grumble\n" in failed and "assistant" not in shown
    assert "\n✗ 1 failed: " in failed and failed.endswith("    | wrong")
    assert "\n✓ 1 passed: " in passed and "criterion 2" not in shown
    assert "\x1b" not in shown and "\n✓ forged" not in shown
    agents = bench.ooo("logs", "--criterion", "1", "--json").json["agents"]
    assert [each["told"] for each in agents] == [bench.prompt(1, 1), bench.prompt(1, 2)]
    assert Host(bench.ooo)("logs", criterion="1")["text"] == shown.rstrip()

    bench.ooo("cleanup")
    assert "✗ 1 failed" in bench.ooo("logs").out


def test_a_host_gets_the_end_of_a_long_log(bench):
    bench.seed(*numbered(1))
    bench.agent("seq 20000; exit 3")
    bench.run("--retries", 0, "--no-qa", code=1)

    text = Host(bench.ooo)("logs")["text"]

    assert (
        text.startswith("(Cut to 40,000") and "The agent did not finish: it exited with 3" in text
    )


def test_follow_prints_as_it_happens_and_ends_with_the_run(bench):
    bench.seed(*numbered(1))
    bench.agent(f"echo early; await go; echo late; {HONEST}")
    run = bench.ooo.start("run", bench.seed_file, may_fork=True)
    run.stderr.readline()

    follower = bench.ooo.start("logs", "-f")
    next(line for line in follower.stdout if line == "  early\n")
    (bench.notes / "go").touch()

    rest = follower.stdout.read()
    assert rest.startswith("  late\n✓ 1 passed") and rest.endswith(" completed.\n")
    assert follower.wait() == 0
