from contextlib import contextmanager

import pytest

from coview.server.settings import ServerSettings
from coview.server.worker import background_worker
from tests.support.catalogue import TODAY, export_of, home, july, snapshot_of, store_of


@pytest.fixture
def markup():
    return '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
def inspecting(tmp_path, markup):
    """Homes 0 to 19 grow less like home 0. Home 2 is booked from 11 to 13 July."""
    names = {0: "Sunny loft", 3: markup, 15: "Quiet garden cottage"}
    listings = [
        home(
            number,
            name=names.get(number, f"Flat {number}"),
            description=markup,
            latitude=38.7 + number / 200,
            longitude=-9.1 + number % 5 / 100,
            price=100.0 + number,
            currency="EUR",
            capacity=2 + number % 2,
        )
        for number in range(20)
    ] + [home("nowhere & <else>", "Porto")]
    export = export_of(listings, [(2, "b", july(11), july(13))])
    angles = {listing.listing_id: place / 10 for place, listing in enumerate(listings)}
    store_of(tmp_path, export, snapshot_of(export, angles))

    @contextmanager
    def start(**more):
        usual = {"store": str(tmp_path), "today": TODAY, "port": 0, "http_port": 0, "diversity": 0}
        with background_worker(ServerSettings(**usual | more)) as ports:
            yield f"http://127.0.0.1:{ports.http}/inspector/"

    return start
