"""`kill -9` at random moments. KILLS says how many in all, and SEED varies them."""

import os
import random
import re
import shutil
import signal
import time
from contextlib import suppress

import pytest

from support.advice import EVOLVING
from support.marketplace import Market
from support.runs import HONEST, numbered, statuses

pytestmark = pytest.mark.stress

EACH = int(os.environ.get("KILLS", "15")) // 5


@pytest.fixture
def after_each_kill(ooo, request, tmp_path_factory, assert_tidy):
    """Yields what the command had printed, with every file put back before each kill."""
    chance = random.Random(os.environ.get("SEED", "") + request.node.name)
    saved = tmp_path_factory.mktemp("saved") / "root"

    def kills(*command):
        shutil.copytree(ooo.root, saved, symlinks=True)
        began = time.monotonic()
        ooo(*command, code=None)
        whole = time.monotonic() - began
        for _ in range(EACH):
            shutil.rmtree(ooo.root)
            shutil.copytree(saved, ooo.root, symlinks=True)
            process = ooo.start(*command)
            # The first part is the interpreter's start, in which nothing is written.
            time.sleep(whole * chance.uniform(0.25, 1))
            with suppress(ProcessLookupError):
                chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            printed = "".join(process.communicate())
            assert_tidy(ooo)
            yield printed
            assert_tidy(ooo)
            assert list(ooo.home.glob("runs/*/copies/*")) == []
            if (ooo.home / "events.db").exists():
                ooo("audit", "verify")

    return kills


def test_run(bench, after_each_kill):
    bench.seed(*numbered(4))
    bench.agent(f'[ "$ID" = 4 ] && exit; {HONEST}')
    flags = ("--session-id", "mine", "--retries", "1")
    for printed in after_each_kill("run", bench.seed_file, *flags):
        landed, calls_before = set(re.findall(r"(\d) passed:", printed)), len(bench.calls)

        report = bench.run(*flags, code=1)

        assert statuses(report) == ["passed", "passed", "passed", "failed"]
        assert landed.isdisjoint(bench.calls[calls_before:])
        assert bench.files() == {}


def test_ralph(bench, model, after_each_kill):
    model.answers |= EVOLVING
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    command = ("ralph", bench.seed_file, "--lineage-id", "mine", "--json")
    for _ in after_each_kill(*command):
        assert bench.ooo(*command).json["status"] == "completed"
        assert bench.files() == {"1.txt": "1\n", "2.txt": "2\n"}


@pytest.fixture
def market(ooo):
    (ooo.root / "operator").mkdir()
    market = Market(ooo.root / "operator")
    market.publish(files={"main.py": "print('old')"})
    ooo("marketplace", "add", "acme", market.folder, "--yes")
    return market


def installed(ooo):
    return [
        each["version"] for each in ooo("plugin", "list", "--json").json if each["name"] == "hello"
    ]


def test_install(ooo, market, after_each_kill):
    for printed in after_each_kill("plugin", "install", "hello", "--yes"):
        assert installed(ooo) or "Installed" not in printed
        if installed(ooo):
            assert ooo("hello", "go").out == "old\n"

        ooo("plugin", "install", "hello", "--yes")

        assert ooo("hello", "go").out == "old\n"
        assert len(list(ooo.home.rglob("main.py"))) == 1


def test_update(ooo, market, after_each_kill):
    ooo("plugin", "install", "hello", "--yes")
    market.publish(version="2.0.0", files={"main.py": "print('new')"})
    for _ in after_each_kill("plugin", "update", "hello", "--yes"):
        assert (installed(ooo), ooo("hello", "go").out) in [
            (["1.0.0"], "old\n"),
            (["2.0.0"], "new\n"),
        ]

        ooo("plugin", "update", "hello", "--yes")

        assert ooo("hello", "go").out == "new\n"


def test_publish(ooo, market, after_each_kill):
    archive = market.pack(version="2.0.0", files={"main.py": "print('new')"})
    keys = market.home.path / "marketplace-keys"
    shutil.copytree(keys, ooo.home / keys.name)
    command = ("plugin", "publish", archive, "--marketplace", market.folder)
    for printed in after_each_kill(*command):
        ooo("marketplace", "refresh")
        ooo("plugin", "install", "hello", "--yes")
        assert installed(ooo) == ["2.0.0"] or "Published" not in printed

        ooo(*command)
        ooo("plugin", "update", "hello", "--yes")

        assert ooo("hello", "go").out == "new\n"
