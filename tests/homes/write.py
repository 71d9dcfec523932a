"""Writes this release's home folder into an archive, which test_homes.py opens ever after.

Run it once for each release that changes a stored format, and never replace an archive:
PYTHONPATH=tests python tests/homes/write.py tests/homes/NAME.tar.xz
"""

import shutil
import sys
import tarfile
from pathlib import Path

from support.advice import EVOLVING
from support.command import BIN, Ooo, small_python
from support.model_server import ModelServer
from support.plugins import install, permission
from support.runs import HONEST, PLAIN_ANSWERS, Bench, numbered
from support.todo_goal import ANSWERS, GOAL

ROOT = Path("/tmp/ouroboros-stored")


def use_everything(bench):
    ooo, model = bench.ooo, ModelServer()
    model.answers |= PLAIN_ANSWERS | EVOLVING | ANSWERS
    # Without this checkout's venv, whose path the runs would record.
    ooo.env |= model.openai_env | {"PATH": ooo.env["PATH"].replace(f"{small_python()}:{BIN}:", "")}
    ooo("config", "set", "jobs", "1")
    bench.agent(HONEST)
    bench.seed(*numbered(1))
    ooo("ralph", bench.seed_file, "--lineage-id", "lineage")
    bench.seed(*numbered(2))
    job = bench.run("--session-id", "completed", "--no-wait")
    ooo("job", "wait", job["job_id"])
    ooo("undo", "completed")
    ooo("apply", "completed")
    # The store seals this, and a resume needs it back.
    token = "ghp_" + "x7Qm2Lp9Zr4T" * 3
    *others, last = numbered(3)
    is_whole = f"test $(printf {token} | wc -c) = {len(token)}"
    bench.seed(*others, last | {"verify_command": f"{is_whole} && {last['verify_command']}"})
    bench.run("--session-id", "paused", "--plan-only", code=3)
    ooo("receipt", "completed", "-o", ooo.root / "receipt.json")
    ooo("auto", GOAL, "--skip-run")
    install(
        ooo,
        files={"main.py": "print(open('1.txt').read())"},
        permissions=[permission("filesystem:read")],
    )
    ooo("probe", "go")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    ROOT.mkdir()
    use_everything(Bench(Ooo(ROOT)))
    with tarfile.open(sys.argv[1], "x:xz") as archive:
        for name in ("home/.ouroboros", "project", "receipt.json"):
            archive.add(ROOT / name, name, filter=anonymous)
    shutil.rmtree(ROOT)
