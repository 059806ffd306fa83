from functools import partial

import pytest

from tests.support.feed import Site


@pytest.fixture
def site_of(tmp_path):
    return partial(Site, tmp_path)


@pytest.fixture
def site(site_of):
    return site_of()
