import math
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from coview.server.settings import ServerSettings
from coview.server.worker import background_worker
from tests.support.catalogue import TODAY, export_of, home, july, snapshot_of, store_of


@pytest.fixture(scope="session")
def markup():
    return '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Another site, which has loft.png."""
    folder = tmp_path_factory.mktemp("photos")
    Image.new("RGB", (64, 40), "tan").save(folder / "loft.png")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def inspecting(tmp_path_factory, markup, photos):
    """Homes 0 to 19 grow less like home 0. Home 2 is booked from 11 to 13 July."""
    names = {
        0: "Sunny loft",
        3: markup,
        15: "Quiet garden cottage",
        16: "Zoë’s café – Søren's “little” room with a view of the river and the old town",
        19: "Flat",
    }
    more = {
        0: {"photo": f"{photos}loft.png"},
        1: {"photo": f"{photos}gone.png"},
        4: {"photo": "/srv/photos/4.png", "cleaning_fee": 1000.0, "bedrooms": 3},
        5: {"cleaning_fee": math.nan},
        17: {"bedrooms": 4, "weekly_discount": 0.15},
        18: {"bedrooms": 5},
        **{number: {"host_id": "big"} for number in (6, 7, 8)},
    }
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
            **more.get(number, {}),
        )
        for number in range(20)
    ]
    listings += [
        home(f"{market}{n}", market, name=f"Villa {n}", latitude=latitude + n / 99, longitude=-9.0)
        for market, latitude in {"Sintra": 39.0, "Nazare": 39.6}.items()
        for n in range(7)
    ] + [home("nowhere & <else>", "Porto")]
    export = export_of(listings, [(2, "b", july(11), july(13))])
    angles = {listing.listing_id: place / 10 for place, listing in enumerate(listings)}
    angles |= {x.listing_id: int(x.listing_id[-1]) / 10 for x in listings[20:-1]}

    @contextmanager
    def start(store=None, **more):
        store = store or tmp_path_factory.mktemp("store")
        store_of(store, export, snapshot_of(export, angles))
        usual = {"store": str(store), "today": TODAY, "port": 0, "http_port": 0, "diversity": 0}
        with background_worker(ServerSettings(**usual | more)) as ports:
            yield f"http://127.0.0.1:{ports.http}/inspector/"

    return start
