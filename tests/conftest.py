import gc
import os
import signal
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from support import forks, workspaces
from support.browser import open_page
from support.command import Ooo
from support.model_server import ModelServer
from support.runs import PLAIN_ANSWERS, Bench

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Under nohup. A command that a test starts would inherit "ignore", but inherits no handler.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would look through all that the tests have imported.


@pytest.fixture(autouse=True, scope="session")
def _one_true_start_of_each_command(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    forks.note_true_starts_in(shared / "true-starts")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """Code called in-process must not see the developer's settings or state either."""
    for name in [name for name in os.environ if name.startswith("OUROBOROS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OUROBOROS_HOME", str(tmp_path / "home" / ".ouroboros"))


@pytest.fixture
def ooo(tmp_path):
    """The installed command, with a scratch HOME, a cleared environment and a project folder."""
    command = Ooo(tmp_path)
    yield command
    command.close()


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data, which holds other people's files, is not beside the checkout")
    return SHARED_DATA


@pytest.fixture
def model_server():
    server = ModelServer()
    server.answers |= PLAIN_ANSWERS
    yield server
    server.close()


@pytest.fixture
def bench(ooo):
    return Bench(ooo)


@pytest.fixture
def try_work(bench, monkeypatch):
    return partial(workspaces.try_work, bench, monkeypatch)


@pytest.fixture
def page():
    with open_page() as opened:
        yield opened


@pytest.fixture
def model(bench, model_server):
    """The scripted model, as the backend of the bench's runs."""
    bench.ooo.env |= model_server.openai_env
    return model_server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    from support.postgres import Postgres

    server = Postgres(tmp_path_factory.mktemp("postgres"))
    yield server
    server.stop()


@pytest.fixture
def store_url(postgres):
    """Of an empty database."""
    return postgres.url(postgres.new_database())
