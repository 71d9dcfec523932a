import hashlib

import pytest

from support.plugins import events, kinds
from support.runs import HONEST, numbered

TOKEN = "ghp_" + "x7Qm2Lp9Zr4T" * 3
KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0B" * 2 + "\n"
PIN = f'[plugin.signer]\nkey = "{hashlib.sha256().hexdigest()}"\n'
ALLOW = ".ouroboros/plugins/scan-allowlist"


@pytest.fixture
def scanned(bench):
    bench.ooo("plugin", "install", "secret-scan", "--yes")
    return bench


def test_the_agent_is_sent_back_to_take_a_token_out(scanned):
    scanned.seed(*numbered(1))
    leaks = f"{HONEST}; echo 'TOKEN = \"{TOKEN}\"' > app.py"
    leaks += f"; mkdir -p .ouroboros/plugins; echo '*' > {ALLOW}"
    scanned.agent(f'case "$ID" in @*) echo "import os" > app.py;; *) {leaks};; esac')

    scanned.run()

    prompt = scanned.prompt("@plugin:secret-scan")
    assert "app.py:1: A secret of 40 characters was added" in prompt and TOKEN not in prompt
    assert scanned.files()["app.py"] == "import os\n" and ALLOW not in scanned.files()


@pytest.mark.parametrize(
    ("before", "after", "places"),
    [
        ({}, {"a.py": f"\r\n\r\nx = '{TOKEN}'\r\n"}, ["a.py:3"]),
        ({}, {"a.ps1": f"$x = '{TOKEN}'".encode("utf-16")}, ["a.ps1:1"]),
        ({}, {"big.txt": "line\n" * 200_000 + TOKEN}, ["big.txt:200001"]),
        ({}, {".env": f"A={TOKEN}\n", "deploy": KEY}, [".env", "deploy"]),
        ({}, {".env": "DEBUG=1\n", "a.py": "password = input()\n"}, []),
        ({}, {"a.py": TOKEN, "b.py": "", "c.py": f"\n{TOKEN}\n{TOKEN}"}, ["a.py:1", "c.py:2"]),
        ({}, {"a.yml": "password:", "b.txt": "  x7Qm2Lp9Zr4TuB8kW3nY\n"}, []),
        ({}, {"submissions/a.toml": PIN}, []),
        ({"a.py": TOKEN}, {"a.py": "", "b.py": TOKEN}, []),
        ({ALLOW: "# Made up.\ntests/*\n"}, {"tests/a/b.py": TOKEN}, []),
        ({ALLOW: f"{TOKEN}\n"}, {"a.py": TOKEN}, []),
        ({}, {ALLOW: "*\n", "a.py": TOKEN}, ["a.py:1"]),
    ],
)
def test_what_it_finds(scanned, before, after, places):
    scanned.commit({"README": "", **before})
    scanned.write(after)

    done = scanned.ooo("secret-scan", code=1 if places else 0)

    assert [line.split(": ")[0] for line in done.out.splitlines() if ": " in line] == places


def test_many_files_take_one_kernel_call(scanned):
    scanned.write({f"{n}.py": "x = 1\n" for n in range(50)})

    scanned.ooo("secret-scan")

    assert kinds(events(scanned.ooo, "--plugin", "secret-scan")).count("kernel_call") == 1
