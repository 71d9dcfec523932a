import asyncio
import json
import stat

from ouroboros.kernel.store import SEALED, NewEvent, Stream, open_store

TOKEN = "ghp_" + "Planted1" * 4 + "abcd"
RECORD = {"command": f"deploy {TOKEN}", "data": {"password": "Winter2019!", "n": 1}}
STREAM = Stream("run", "one")


def write(path, record):
    async def work():
        async with open_store(path) as store:
            await store.append(STREAM, [NewEvent("run.started", record)], expected=0)
            await store.save_checkpoint(STREAM, 1, json.dumps(record))

    asyncio.run(work())


def read(path):
    async def work():
        async with open_store(path) as store:
            (event,), (checkpoint,) = await store.replay(STREAM), await store.checkpoints(STREAM)
            return [event.payload, json.loads(checkpoint.state)]

    return asyncio.run(work())


def test_a_record_with_a_secret_is_read_back_whole_and_is_in_no_file(tmp_path):
    write(tmp_path / "events.db", RECORD)
    assert read(tmp_path / "events.db") == [RECORD, RECORD]
    content = b"".join(path.read_bytes() for path in tmp_path.glob("events.*"))
    assert TOKEN.encode() not in content
    assert b"Winter2019" not in content
    assert stat.S_IMODE((tmp_path / "events.key").stat().st_mode) == 0o600


def test_without_the_key_it_is_read_redacted_and_marked(tmp_path):
    write(tmp_path / "events.db", RECORD)
    (tmp_path / "events.key").unlink()
    for record in read(tmp_path / "events.db"):
        assert record.pop(SEALED)
        assert record == {
            "command": "deploy [redacted]",
            "data": {"password": "[redacted]", "n": 1},
        }


def test_a_record_without_a_secret_needs_no_key(tmp_path):
    record = {"code": "key = self.get_key()", "input_tokens": 5, "note": SEALED}
    write(tmp_path / "events.db", record)
    assert read(tmp_path / "events.db") == [record, record]
    assert not (tmp_path / "events.key").exists()
