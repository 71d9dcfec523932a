"""Input at and past the limits of docs/limits.md, with memory capped."""

import json
import os
import re
from pathlib import Path

import pytest

from ouroboros.plugins.marketplace import site as sites
from support.advice import EVOLVING
from support.audit_log import write_log
from support.marketplace import Market, sign
from support.mcp_host import Host
from support.plugins import MANIFEST, install, write_plugin
from support.runs import HONEST, evidence, numbered, statuses
from support.todo_goal import revision, term
from support.web_server import serving

pytestmark = pytest.mark.stress

CAP_KB = 400_000
HUGE = 5 << 30


@pytest.fixture(autouse=True)
def _capped(ooo):
    wrapper = ooo.root / "capped"
    wrapper.write_text(f'#!/bin/sh\nulimit -d "$CAP_KB"; exec "{ooo.executable}" "$@"\n')
    ooo.env["CAP_KB"] = str(CAP_KB)
    wrapper.chmod(0o755)
    ooo.executable = str(wrapper)


def huge(path):
    """It takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, HUGE)
    return path


@pytest.mark.parametrize(
    "command",
    [
        ("seed", "validate"),
        ("qa", "--quality-bar", "Good"),
        ("interview", "--brief"),
        ("receipt", "verify"),
        ("plugin", "install"),
        ("plugin", "verify"),
        ("run", "seed.json", "--mcp-config"),
    ],
)
def test_a_huge_file_is_refused_unread(bench, model, command):
    bench.write({"seed.json": json.dumps({"goal": "g", "acceptance_criteria": ["c"]})})
    bench.agent(HONEST)
    refusal = bench.ooo(*command, huge(bench.notes / "huge.oooplugin"), code=None)
    assert refusal.code in (1, 2)
    assert "huge.oooplugin" in refusal.err


def test_running_out_of_memory_is_named(ooo):
    huge(ooo.home / "config.toml")
    assert "not enough memory" in ooo("status", code=1).err


@pytest.mark.parametrize(
    ("name", "cause"), [("big.bin", "4 GB"), (".ouroboros/mechanical.toml", "mechanical.toml")]
)
def test_a_huge_file_in_the_project(bench, name, cause):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    huge(bench.project / name)
    assert cause in bench.ooo("run", bench.seed_file, code=None).err


@pytest.mark.parametrize(("name", "cause"), [(MANIFEST, "256"), ("big.bin", "1 GB")])
def test_a_huge_file_in_a_plugin(ooo, name, cause):
    folder = write_plugin(ooo.root)
    huge(folder / name)
    assert cause in ooo("plugin", "install", folder, "--yes", code=None).err


def with_one(**criterion):
    return json.dumps({"goal": "g", "acceptance_criteria": [{"description": "d", **criterion}]})


def test_a_goal_or_an_answer_past_its_limit(ooo, model):
    assert "50,000" in ooo("auto", "x" * 50_001, code=2).err
    assert "10,000" in ooo("interview", "--resume", "latest", "--answer", "x" * 10_001, code=2).err


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (json.dumps({"goal": "g", "acceptance_criteria": numbered(1000)}), 0),
        (json.dumps({"goal": "g", "acceptance_criteria": numbered(1001)}), 2),
        ("goal: g\nacceptance_criteria: [c]\nmore: [" + "1," * 495_000 + "]", 0),
        ("goal: g\nacceptance_criteria: [c]\n" + LAUGHS, 2),
        ("goal: " + "[" * 400_000, 2),
        (with_one(verify_command="x" * 64_001), 2),
        (with_one(expected_artifacts=[f"{n}.txt" for n in range(254)]), 2),
    ],
    ids=["most criteria", "one more", "most bytes", "aliases", "depth", "command", "paths"],
)
def test_a_seed_at_its_limits(bench, text, code):
    bench.seed_file.write_text(text)
    assert bench.ooo("seed", "validate", bench.seed_file, code=None).code == code


@pytest.mark.parametrize("script", ["yes", "cat /dev/zero"])
def test_a_flood_from_the_agent_or_a_check(bench, script):
    bench.seed({"description": "Floods", "verify_command": script})
    bench.agent(script)
    assert statuses(bench.run("--retries", "0", code=1)) == ["failed"]


def test_a_flood_from_a_plugin_that_is_called_as_a_job(ooo):
    install(ooo, files={"main.py": "for _ in range(500): print('x' * 2**20)"})
    result = Host(ooo, env={"OUROBOROS_MCP_PATIENCE": "120"}).raw("plugin_probe_go")
    assert "more bytes were cut off" in result.structured_content["stdout"]


@pytest.mark.parametrize("lines", [100_000, 10_000_000])
def test_a_diff_past_what_a_judge_reads(bench, model, lines):
    bench.commit({"poem.txt": ""})
    bench.write({"poem.txt": "a long line of verse\n" * lines})
    bench.seed("It rhymes")
    report = bench.ooo("evaluate", bench.seed_file, "--json", code=1).json
    assert "too large to be judged" in evidence(report)


def test_a_lineage_at_its_limit(bench, model):
    revisions = [revision(terms=[term(f"t{number}")]) for number in range(30)]
    model.answers |= EVOLVING | {"Revision": revisions}
    bench.seed(*numbered(2))
    loop = ("ralph", bench.seed_file, "--no-execute", "--max-generations", 50, "--json")
    assert bench.ooo(*loop, code=1).json["stop_reason"] == "exhausted"


@pytest.mark.parametrize(
    ("lines", "note"), [(100_000, "more lines are not shown"), (500_000, "too large to show")]
)
def test_a_report_of_large_diffs(bench, lines, note):
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; for n in $(seq 20); do seq {lines} > long$n; done")
    bench.run("--no-qa")
    page = Path(bench.ooo("report", "latest").out.strip()).read_text()
    assert note in page
    assert len(re.findall(r"\+\d+", page)) < 31_000


def test_an_audit_log_that_is_larger_than_memory(ooo):
    write_log(ooo.home, 30_000)
    small = {"CAP_KB": "100000"}
    assert ooo("audit", env=small).out.split()[-1] == "29999"
    assert ooo("audit", "--json", env=small).out.count('"event_type"') == 30_000
    assert ooo("audit", "verify", "--json", env=small).json["events"] == 30_000


def endless(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(bytes(1 << 20))


def circular(handler):
    handler.send_response(302)
    handler.send_header("Location", handler.path)
    handler.end_headers()


@pytest.mark.parametrize(("route", "cause"), [(endless, "limit of"), (circular, "redirects")])
def test_a_download_without_end(ooo, tmp_path, route, cause):
    with serving(tmp_path) as server:
        server.routes["/a.oooplugin"] = route
        assert cause in ooo("plugin", "install", f"{server.url}/a.oooplugin", code=1).err


def market_with_index_of(root, size, versions=1, **changes):
    root.mkdir()
    market = Market(root)
    market.publish()
    release = sites.read_site(market.folder).index.plugins["hello"]["1.0.0"].but(**changes)
    releases = {f"1.0.{n}": release for n in range(versions)}
    entry = ",".join(f'"{n}":{release.model_dump_json(exclude_defaults=True)}' for n in releases)
    plugins = {f"p{n:06}": releases for n in range(size // len(f'"p000000":{{{entry}}},'.encode()))}
    sign(market, lambda index: index.but(plugins=plugins))
    return market.folder


@pytest.mark.parametrize(
    "shape",
    [{}, {"versions": 5000, "description": "Tidies up 🧹"}],
    ids=["most plugins", "most versions"],
)
def test_an_index_at_its_limit(ooo, monkeypatch, shape):
    monkeypatch.setattr(sites, "render_catalog", lambda *_: "")
    folder = market_with_index_of(ooo.root / "operator", sites.MAX_INDEX_BYTES - 1000, **shape)
    ooo("marketplace", "add", "acme", folder, "--yes")
    ooo("marketplace", "refresh")
    assert "p000012" in ooo("plugin", "search", "p000012").out


def test_an_index_past_its_limit(ooo, monkeypatch):
    size = sites.MAX_INDEX_BYTES + 10_000
    monkeypatch.setattr(sites, "MAX_INDEX_BYTES", 2 * size)
    folder = market_with_index_of(ooo.root / "operator", size)
    assert "past the limit" in ooo("marketplace", "add", "acme", folder, "--yes", code=1).err


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        ("b'x' * 100_000", "64,000,000 bytes"),
        ("b'[' * 3_900_000 + bytes([10])", "64,000,000 bytes"),
        ("b'[' + b'{},' * 1_300_000 + b'{}]' + bytes([10])", "64,000,000 bytes"),
        ("b'junk' + bytes([10])", "malformed"),
    ],
    ids=["one endless line", "deep", "wide", "junk"],
)
def test_a_flood_of_kernel_calls(ooo, unit, cause):
    source = f"""
        import contextlib, os
        with contextlib.suppress(ConnectionError):
            kernel = open(int(os.environ["OUROBOROS_KERNEL_FD"]), "wb", buffering=0)
            while True:
                kernel.write({unit})
    """
    install(ooo, files={"main.py": source}, capabilities=[{"name": "state", "access": "write"}])
    assert cause in ooo("probe", "go").err
