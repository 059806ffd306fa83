"""The inspector's files and look-ups. For strips and bookings the page calls the RPCs."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from pathlib import PurePath

from aiohttp import web
from google.protobuf.json_format import MessageToDict

from coview.core.days import date_text
from coview.core.errors import CoviewError, InputError, OverloadedError
from coview.core.filters.shorthand import parse_condition
from coview.core.index.index import Index
from coview.server.api.access import Access
from coview.server.api.http_server import authorization_of
from coview.server.api.methods import CallError
from coview.server.inspector.bookings import InspectorBookings
from coview.server.inspector.homes import describe_home, market_dots, public_attributes
from coview.server.inspector.search import search
from coview.server.inspector.settings import PATH
from coview.server.replica.replica import Replica
from coview.server.settings import ServerSettings
from coview.storage.ledger.current import open_ledger

_MOST_HOMES, _MOST_WAITING = 120, 32
_PAGE = "index.html"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; "
        "img-src 'self' https: http:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

_LookUp = Callable[[Index, web.Request], object]
_Handler = Callable[[web.Request], Awaitable[web.Response]]


class Inspector:
    def __init__(self, settings: ServerSettings, replica: Replica) -> None:
        self._access, self._replica = Access(settings.api), replica
        books = settings.inspector.inspector_booking
        self._ledger = open_ledger(settings.replica, replica.store) if books else None
        self._bookings = self._ledger and InspectorBookings(self._ledger)
        # A thread of its own: a search may take a second, and no strip should wait for it.
        self._thread = ThreadPoolExecutor(1, "inspector")
        self._waiting = 0

    def mount(self, app: web.Application) -> None:
        look_ups = {"about": self._about, "search": _search, "homes": _homes, "market": _market}
        look_ups |= {"bookings": self._standing_bookings, "conditions": _conditions}
        files = {
            file.name: file.read_bytes()
            for file in (resources.files(__package__) / "static").iterdir()
        }
        app.add_routes(
            [
                *(web.get(path, _redirect) for path in ("/", PATH.rstrip("/"))),
                *(
                    web.get(f"{PATH}api/{name}", self._answering(each))
                    for name, each in look_ups.items()
                ),
                *(
                    web.get(PATH + name.removesuffix(_PAGE), self._serving(name, files[name]))
                    for name in files
                ),
            ]
        )

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._ledger:
            self._ledger.close()

    def _serving(self, name: str, content: bytes) -> _Handler:
        """The files hold no data. A browser cannot send a token by itself, so the page comes with
        its refusal, and asks for one."""
        kind = _TYPES[PurePath(name).suffix]

        async def handle(request: web.Request) -> web.Response:
            response = web.Response(
                body=content, content_type=kind, charset="utf-8", headers=_HEADERS
            )
            if name == _PAGE and not self._access.admits(authorization_of(request), writes=False):
                response.set_status(401)
                response.headers["WWW-Authenticate"] = "Bearer"
            return response

        return handle

    def _answering(self, look_up: _LookUp) -> _Handler:
        async def handle(request: web.Request) -> web.Response:
            self._access.check(authorization_of(request), writes=False)
            self._waiting += 1
            try:
                if self._waiting > _MOST_WAITING:
                    raise OverloadedError("the inspector is busy; try again")
                work = self._thread.submit(lambda: look_up(self._replica.view().index, request))
                return web.json_response(await asyncio.wrap_future(work), headers=_HEADERS)
            except CoviewError as error:
                raise CallError.of(error) from None
            finally:
                self._waiting -= 1

        return handle

    def _about(self, index: Index, request: web.Request) -> object:
        return {
            "listings": len(index),
            "snapshot": index.snapshot_version,
            "attributes": public_attributes(index),
            "booking": self._bookings is not None,
        }

    def _standing_bookings(self, index: Index, request: web.Request) -> object:
        today = date_text(index.horizon.first_day)
        return [
            each | {"name": index.listing(each["listing_id"]).name}
            for each in (self._bookings.standing(today) if self._bookings else ())
            if each["listing_id"] in index
        ]


def _search(index: Index, request: web.Request) -> object:
    found = search(index, request.query.get("text", ""), request.query.getall("market", []))
    return [describe_home(index, listing_id) for listing_id in found]


def _homes(index: Index, request: web.Request) -> object:
    ids = request.query.getall("id", [])
    if len(ids) > _MOST_HOMES:
        raise InputError(f"at most {_MOST_HOMES} homes can be looked up at once")
    return [describe_home(index, listing_id) for listing_id in ids]


def _conditions(index: Index, request: web.Request) -> object:
    texts = filter(str.strip, request.query.get("text", "").split(";"))
    return [MessageToDict(parse_condition(text)) for text in texts]


def _market(index: Index, request: web.Request) -> object:
    return market_dots(index, request.query.get("name", ""))


async def _redirect(request: web.Request) -> web.Response:
    raise web.HTTPFound(PATH)
