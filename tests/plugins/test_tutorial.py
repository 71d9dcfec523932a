"""docs/writing-plugins.md, typed as it stands."""

import re
import subprocess
from pathlib import Path

from support.command import Ooo
from support.runs import HONEST, Bench, numbered

PAGE = Path(__file__).parents[2] / "docs/writing-plugins.md"


def typed(ooo, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=ooo.project, env=ooo.env, text=True)


def test_from_a_new_plugin_to_a_check_that_stops_a_teammates_run(bench, tmp_path):
    command, check, sync = re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text())

    output = typed(bench.ooo, command)
    assert "Hello, Ada!" in output and output.endswith("Hello, world!\n")
    assert typed(bench.ooo, check).endswith("no-ship finds nothing.\n")
    shop = bench.project / "shop"
    bench.git("add", "-A", cwd=shop)
    bench.git("commit", "-qm", "Pin the check", cwd=shop)

    (tmp_path / "teammate").mkdir()
    teammate = Bench(Ooo(tmp_path / "teammate"))
    teammate.git("clone", "-q", str(shop), ".")
    teammate.seed(*numbered(1))
    teammate.agent(f"{HONEST}; echo DO NOT SHIP > notes; rm .ouroboros/plugins.lock")
    assert "ooo plugin sync" in teammate.ooo("run", teammate.seed_file, code=1).err
    typed(teammate.ooo, sync)

    done = teammate.ooo("run", teammate.seed_file, "--retries", "0", code=1)

    assert "@plugin:no-ship" in done.out and "notes" not in teammate.files()
    teammate.ooo("apply", "--force")
    assert ".ouroboros/plugins.lock" in teammate.files()
