"""docs/walkthrough.md shows what its commands really print. REPIN=1 writes that into the page."""

import os
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGE = CHECKOUT / "docs" / "walkthrough.md"
BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)", re.MULTILINE)
RUN_IDS = ("run_aa5ecf6dc299", "run_4b07e1c95d30")


def test_the_page_shows_what_its_commands_print(ooo):
    page = PAGE.read_text(encoding="utf-8")
    commands = [command for block in BLOCK.findall(page) for command in COMMAND.findall(block)]
    (ooo.user_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n")
    # One shell for all, so that `cd` and `export` last. A NUL ends each command's output.
    script = "".join(f"{command}\nprintf '\\0'\n" for command in commands)

    done = subprocess.run(
        ["sh", "-ec", script], cwd=CHECKOUT, env=ooo.env, capture_output=True, encoding="utf-8"
    )

    assert done.returncode == 0, done.stderr
    assert "punctuation to retry" in done.stderr
    printed = re.sub(r"(?<=Committed )[0-9a-f]+", "5d1f0c2", done.stdout)
    for real, shown in zip(
        dict.fromkeys(re.findall("run_[0-9a-f]{12}", printed)), RUN_IDS, strict=True
    ):
        printed = printed.replace(real, shown)
    outputs = iter(printed.replace(str(ooo.user_home), "/home/you").split("\0"))

    def replayed(block):
        return "".join(f"$ {command}\n{next(outputs)}" for command in COMMAND.findall(block[0]))

    true_page = BLOCK.sub(replayed, page)
    if os.environ.get("REPIN"):
        PAGE.write_text(true_page, encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == true_page
