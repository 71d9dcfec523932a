"""`ooo diff`, and the summary's list of files."""

import shutil

import pexpect
import pytest

from ouroboros.kernel.workspace.applying import Edit
from ouroboros.programs.run.changed_files import joined
from support.command import wait_until
from support.mcp_host import Host
from support.runs import HONEST, numbered

AWKWARD = r"""
printf 'a\r\nB\r\n' > dos; printf 'caf\351\n' > latin; printf '\0\1\2' > 'new bïn'
printf '\033]0;owned\007\n' > escape; rm gone link; ln -s dos link; chmod +x tool; : > empty
"""


def paths(bench, *words):
    return [file["path"] for file in bench.ooo("diff", *words, "--json").json["files"]]


def on_terminal(bench, *words, **env):
    terminal = bench.ooo.on_terminal(*words, env=env)
    terminal.expect(pexpect.EOF)
    return terminal.before


@pytest.mark.parametrize(
    ("edits", "expected"), [("ab bc", "ac"), ("ab cd", "ab cd"), ("aa", ""), ("ab ba cd", "cd")]
)
def test_edits_that_follow_each_other_are_joined(edits, expected):
    assert joined([Edit(*each) for each in edits.split()]) == [Edit(*e) for e in expected.split()]


def test_a_pipe_gets_a_patch_that_applies_and_a_terminal_gets_a_pager(bench):
    ooo = bench.ooo
    bench.commit({"dos": "a\r\nb\r\n", "gone": "x\n", "link": "x\n", "tool": "x\n"})
    bench.seed(*numbered(1))
    bench.agent(HONEST + AWKWARD)
    summary = ooo("run", bench.seed_file, "--no-apply").out
    assert "9 files changed" in summary and "  D gone     +0 -1" in summary
    assert all(f"ooo {word} run_" in summary for word in ("diff", "apply", "steer", "commit", "pr"))

    piped = ooo.start("diff").stdout.buffer.read()
    assert b"\x1b" not in piped and b"+B\r\n" in piped
    twin = shutil.copytree(bench.project, ooo.root / "twin")
    (ooo.root / "patch").write_bytes(piped)
    bench.git("apply", ooo.root / "patch", cwd=twin)
    ooo("apply")
    for folder in (twin, bench.project):
        bench.git("add", "-A", cwd=folder)
    assert bench.git("write-tree", cwd=twin) == bench.git("write-tree")
    assert "  A new bïn  binary" in ooo("diff", "--stat").out

    bench.git("config", "core.pager", "echo chosen by the project")
    shown = on_terminal(bench, "diff", PAGER="sed s/^/paged:/")
    assert "paged:\x1b[32m+\\x1b]0;owned\\x07" in shown
    plain = on_terminal(bench, "diff", GIT_PAGER="no-such-pager", NO_COLOR="1")
    assert "+B" in plain and "\x1b" not in plain

    moved = bench.project.rename(ooo.root / "moved")
    assert "-b" in ooo("diff", cwd=moved).out


def test_no_secret_is_shown_even_encoded(bench):
    secret = "Zk3v9QpL0aXw7RtY2mNb"
    bench.commit({".gitignore": ".env\n", ".env": f"API_TOKEN={secret}\n"})
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; echo {secret} | tee text; printf '\\0{secret}' > binary")
    bench.run()

    done = bench.ooo("diff")

    assert "+[redacted]" in done.out and "GIT binary patch" not in done.out
    assert "Secrets are left out" in done.err
    assert secret not in done.out + bench.ooo("diff", "--json").out + bench.ooo("logs").out


def test_a_run_that_is_under_way_and_then_fails(bench):
    bench.seed(*numbered(3))
    bench.agent(
        f'[ $ID != 3 ] || {{ touch "$NOTES/3"; await go; echo no > 3.txt; exit; }}\n{HONEST}'
    )
    process = bench.ooo.start("run", bench.seed_file, "-s", "--retries", "0", may_fork=True)
    wait_until((bench.notes / "3").exists)
    wait_until(lambda: paths(bench) == ["1.txt", "2.txt"])
    assert "is running" in bench.ooo("diff").err
    (bench.notes / "go").touch()
    assert process.wait() == 1

    assert "The work on 3 has not landed" in bench.ooo("diff").err
    assert paths(bench, "--criterion", "2") == ["2.txt"]
    failed = Host(bench.ooo)("diff", criterion="3")
    assert "+no" in failed["text"] and not failed["landed"]
    assert "It has 1, 2, 3" in bench.ooo("diff", "--criterion", "4", code=2).err


def test_in_place_the_users_changes_during_a_pause_are_left_out(bench):
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    bench.run("--in-place", "--max-calls", 1, code=3)
    bench.write({"mine": "mine\n"})
    bench.ooo("run", "--resume", "--max-calls", 9)

    assert paths(bench) == ["1.txt", "2.txt"]
