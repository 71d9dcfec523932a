import pytest

from support.delivery import LINES


@pytest.fixture
def repo(bench):
    """The bench, with one commit on `main` and a user whom git knows."""
    bench.commit({"text": LINES, "other": "old\n"}, "--initial-branch=main")
    bench.git("config", "user.name", "Ada")
    bench.git("config", "user.email", "ada@example.org")
    return bench


@pytest.fixture
def script():
    def write(path, body):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    return write
