import os

import pytest
from hypothesis import HealthCheck, settings

import servers
from fastsplit._kernels import simd

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    max_examples=150,
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=int(os.environ.get("FUZZ_EXAMPLES", 1000))
)
settings.load_profile("seeded")


@pytest.fixture(params=simd.available())
def backend(request):
    """Runs a test once for each back end that this CPU has."""
    before = simd.current()
    simd.use(request.param)
    yield request.param
    simd.use(before)


@pytest.fixture
def write(tmp_path):
    """`write(data, name)` makes a new file and returns its path as a `str`."""

    def write(data, name="input"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return str(path)

    return write


@pytest.fixture
def web():
    with servers.WebSite().started() as site:
        yield site


@pytest.fixture
def hdfs():
    with servers.WebHdfs().started() as site:
        yield site


@pytest.fixture(scope="session")
def s3_server():
    with servers.S3().started() as server:
        yield server


@pytest.fixture
def s3(s3_server):
    s3_server.clear()
    return s3_server


@pytest.fixture(params=["s3", "web", "hdfs"])
def server(request):
    """Runs a test once for each kind of server."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("fastsplit.storage.remote.failures.DELAYS", (0, 0, 0))
