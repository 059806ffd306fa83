import pytest

from tests.support.region import Region


@pytest.fixture
def machine(tmp_path):
    with Region(tmp_path / "store") as region:
        yield region


@pytest.fixture(params=["sqlite", "redis"])
def region(request, tmp_path):
    """Either kind of ledger, with a consumer where one is needed."""
    fixtures = ["redis_server", "kafka"] if request.param == "redis" else []
    with Region(tmp_path / "store", *map(request.getfixturevalue, fixtures)) as region:
        if region.redis:
            region.enter_context(region.consumer())
        yield region
