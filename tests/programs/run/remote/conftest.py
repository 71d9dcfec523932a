import pytest

from support.cluster import Cluster, TemporalServer


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    started = TemporalServer(tmp_path_factory.mktemp("temporal")).start()
    yield started
    started.kill()


@pytest.fixture(scope="session")
def shared(tmp_path_factory, server):
    """Two workers, for the tests that harm neither."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), server)
    try:
        yield cluster.add("ada", "bob", OUROBOROS_TEMPORAL_API_KEY="sesame-4711-key", **_NO_TLS)
    finally:
        cluster.close()


@pytest.fixture
def own(tmp_path_factory, server):
    """No worker yet."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), server)
    yield cluster
    cluster.close()


@pytest.fixture
def remote(bench, shared):
    return shared.join(bench)


_NO_TLS = {"OUROBOROS_TEMPORAL_TLS": "false"}
