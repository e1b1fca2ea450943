import pytest

from hadoop.oracle import Oracle
from support import require


@pytest.fixture(scope="package")
def hadoop():
    require("java", "javac")
    with Oracle() as oracle:
        yield oracle
