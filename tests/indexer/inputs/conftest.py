import pytest

from tests.support.tables import Reader


@pytest.fixture
def read(tmp_path):
    with Reader(tmp_path) as reader:
        yield reader
