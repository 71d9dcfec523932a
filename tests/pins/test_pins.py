"""What callers rely on, pinned in the text files beside this one.

A difference is a change to a promise. Name it in CHANGELOG.md, then run this with REPIN=1.
"""

import asyncio
import hashlib
import json
import os
import tarfile
from pathlib import Path

import pytest

from ouroboros.kernel.jobs.state import JOBS
from ouroboros.kernel.store import open_store
from ouroboros.kernel.tree.records import RUNS
from ouroboros.programs.auto.state import AUTO_SESSIONS
from ouroboros.programs.evolve.state import LINEAGES
from ouroboros.programs.interview.seed.state import DRAFTINGS
from ouroboros.programs.interview.state import INTERVIEWS
from ouroboros.programs.sessions.consultation import CONSULTATIONS
from support.advice import ADVICE, EVOLVING
from support.mcp_host import Host
from support.runs import HONEST, numbered

HERE = Path(__file__).parent
HOME = HERE.parent / "homes" / "0.1.0.tar.xz"
SESSIONS = {
    each.kind: each for each in (AUTO_SESSIONS, CONSULTATIONS, DRAFTINGS, INTERVIEWS, LINEAGES)
}

READING = """
    audit
    audit verify
    auto --status
    brownfield list
    cleanup --dry-run
    config show
    diff completed --stat
    events completed
    interview list
    interview show latest
    job status
    job status latest
    job result latest
    lineage
    lineage lineage
    logs completed
    marketplace list
    plugin list
    plugin inspect probe
    receipt completed -o ../new-receipt.json
    report completed
    seed validate ../seed.json
    status
    status completed
    status paused
"""
WORKING = """
    run ../seed.json --dry-run
    run --resume paused --no-apply
    receipt verify ../receipt.json
    undo completed
    apply completed
    evaluate ../seed.json
    qa text --quality-bar good
    unstuck stuck --persona hacker
    evolve ../seed.json --lineage-id other
"""


def flattened(value, path=""):
    """Each leaf with the way to it. An empty list or mapping is a leaf."""
    if isinstance(value, dict) and value:
        for key, each in value.items():
            yield from flattened(each, f"{path}.{key}")
    elif isinstance(value, list) and value:
        for number, each in enumerate(value):
            yield from flattened(each, f"{path}[{number}]")
    else:
        yield path, value


def shape_of(value, path=""):
    if isinstance(value, dict) and value:
        return {line for key, each in value.items() for line in shape_of(each, f"{path}.{key}")}
    if isinstance(value, list) and value:
        return {line for each in value for line in shape_of(each, f"{path}[]")}
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {f"{path}: {kind}"}


def brief(value):
    text = json.dumps(value)
    return text if len(text) <= 60 else hashlib.sha256(text.encode()).hexdigest()[:16]


def pinned(name, lines):
    path = HERE / f"{name}.txt"
    if os.environ.get("REPIN"):
        path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    return set(path.read_text().splitlines())


def unpack_home(root):
    with tarfile.open(HOME) as stored:
        stored.extractall(root, filter="tar")


@pytest.mark.parametrize("name", ["reading", "working"])
def test_the_shapes_of_json_results(bench, model, name):
    unpack_home(bench.ooo.root)
    model.answers |= EVOLVING | {"Advice": ADVICE}
    bench.agent(HONEST)
    bench.seed(*numbered(2))
    lines = set()
    for command in {"reading": READING, "working": WORKING}[name].strip().splitlines():
        done = bench.ooo(*command.split(), "--json", code=None)
        assert done.out, done.err
        lines |= shape_of(done.json, f"{command.strip()} ")
    assert lines == pinned(f"json_{name}", lines)


def test_the_mcp_tools_and_their_arguments(ooo):
    schemas = {name: tool.input_schema for name, tool in Host(ooo).tools().items()}
    leaves = (each for name, schema in schemas.items() for each in flattened(schema, name))
    lines = {f"{path} = {brief(value)}" for path, value in leaves if ".description" not in path}
    assert lines == pinned("mcp_tools", lines)


def test_the_folds_of_the_stored_home(tmp_path):
    """A state may gain fields. None that it had may change."""
    unpack_home(tmp_path)

    async def state_of(store, kind, id):
        if kind == "run":
            return await RUNS.load(store, id)
        if kind == "job":
            return await JOBS.load(store, id)
        return await SESSIONS[kind].load(store, id)

    async def states():
        async with open_store(tmp_path / "home" / ".ouroboros" / "events.db") as store:
            streams = {(event.aggregate_type, event.aggregate_id) for event in await store.query()}
            folded = (each for each in streams if each[0] in ("run", "job", *SESSIONS))
            return {"/".join(each): await state_of(store, *each) for each in folded}

    leaves = (
        leaf
        for name, state in asyncio.run(states()).items()
        for leaf in flattened(state.model_dump(mode="json"), name)
    )
    lines = {f"{path} = {brief(value)}" for path, value in leaves}
    assert pinned("folds", lines) - lines == set()
