import pytest
from hypothesis import HealthCheck, settings

from fastsplit._kernels import simd

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    max_examples=150,
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=3000)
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
