from ouroboros.programs.run.agent_logs import read_told, write_told
from ouroboros.programs.run.remote.live_logs import LogCopy, LogSource


def test_a_log_is_whole_in_the_end_though_heartbeats_held_only_a_part(tmp_path):
    theirs, ours = tmp_path / "attempt-1.log", tmp_path / "run" / "attempt-1.log"
    source, copy = LogSource(tmp_path), LogCopy(ours, ["1"])
    assert not source.has_begun
    write_told(theirs, ["1"], "Do it")
    content = b"\xff first\n" + "é\n".encode() * 100_000 + b"last\n"
    theirs.write_bytes(content)

    copy.take(source.lately())
    seen = ours.read_bytes()
    assert len(seen) == len(content) and seen.endswith(b"last\n") and b"first" not in seen
    assert read_told(ours).prompt == "Do it"

    copy.take(source.whole())
    assert ours.read_bytes() == content
