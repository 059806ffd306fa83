"""A rental site of one page. It shows coview's strip, records clicks, and books homes."""

import argparse
import asyncio
import contextlib
import logging
import os
import sqlite3
from collections.abc import AsyncIterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4

import grpc
import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler

from coview.client import AsyncClient, error_code

HERE = Path(__file__).parent
TRIP = ("check_in", "check_out", "guests")
# The codes of errors and shortfalls never change, so a site can put its own words to them.
NOTICES = {
    "past_trip": "Those dates have passed.",
    "invalid_request": "Please check your dates and the number of guests.",
    "invalid_dates": "Please give a check-in and a later check-out.",
    "unknown_listing": "We do not know this home.",
    "sold_out": "Everything here is booked for these dates.",
}

log = logging.getLogger("site")


class Site:
    def __init__(self, coview: AsyncClient, database: Path, first_home: str) -> None:
        self.coview, self.first_home = coview, first_home
        self.db = sqlite3.connect(database)
        self.db.row_factory = sqlite3.Row
        self.db.executescript((HERE / "schema.sql").read_text())
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE), autoescape=True)
        self.page = pages.get_template("page.html")

    async def show_home(self, request: web.Request) -> web.Response:
        home = request.query.get("home", self.first_home)
        trip = {name: request.query[name] for name in TRIP if request.query.get(name)}
        # A view that names the strip it came from is a click on that strip.
        with self.db:
            self.record(request, "view", home, trip, request.query.get("from"))
        strip, code = await self.ask_for_strip(request, home, trip)
        bookings = self.db.execute(
            "select * from bookings where visitor_id = ? and not cancelled", [request["visitor"]]
        ).fetchall()
        names = dict(self.db.execute("select listing_id, name from homes").fetchall())
        html = self.page.render(
            home=home,
            names=names,
            trip=trip,
            strip=strip,
            notice=NOTICES.get(code),
            bookings=bookings,
        )
        return web.Response(text=html, content_type="text/html")

    async def ask_for_strip(
        self, request: web.Request, home: str, trip: dict[str, Any]
    ) -> tuple[Any, str]:
        """The page must work without the strip, so a failure only gives its code."""
        try:
            strip = await self.coview.similar(
                home,
                **trip,
                # The form always shows the whole trip, so an earlier one must not come back.
                forget_trip=True,
                session_id=request["session"],
                visitor_id=request["visitor"],
                fields=["name", "photo", "room_type", "capacity"],
            )
        except ValueError:
            return None, "invalid_request"
        except grpc.RpcError as error:
            log.warning("No strip: %s", error.details())
            return None, error_code(error)
        # A real site has its own table of homes. This one learns their names from the cards.
        with self.db:
            names = [(slot.listing_id, slot.fields["name"]) for slot in strip.listings]
            self.db.executemany("replace into homes values (?, ?)", names)
        return strip, strip.shortfall_code

    async def book(self, request: web.Request) -> web.Response:
        form = {name: str(value) for name, value in (await request.post()).items()}
        try:
            home = form["listing_id"]
            check_in, check_out = (date.fromisoformat(form[name]) for name in TRIP[:2])
            if check_in >= check_out:
                raise ValueError
        except (KeyError, ValueError):
            raise web.HTTPBadRequest(text="A booking needs a home and its dates.") from None
        stay = {"check_in": str(check_in), "check_out": str(check_out)}
        with self.db:
            # coview only recommends. Whether a home is still free is for the site to decide.
            if self.db.execute(
                "select 1 from bookings where listing_id = ? and not cancelled"
                " and check_in < ? and ? < check_out",
                [home, stay["check_out"], stay["check_in"]],
            ).fetchone():
                raise web.HTTPConflict(text="Someone has just booked this home. Please go back.")
            self.db.execute(
                "insert into bookings (block_id, listing_id, check_in, check_out, visitor_id)"
                " values (?, ?, ?, ?, ?)",
                [f"example-{uuid4()}", home, *stay.values(), request["visitor"]],
            )
            self.record(request, "book", home, stay, form.get("from"))
        await self.send_bookings()
        raise web.HTTPSeeOther(f"/?{urlencode(request.query)}")

    async def cancel(self, request: web.Request) -> web.Response:
        block_id = str((await request.post()).get("block_id"))
        with self.db:
            cancelled = self.db.execute(
                "update bookings set cancelled = true, revision = revision + 1"
                " where block_id = ? and visitor_id = ? and not cancelled returning listing_id",
                [block_id, request["visitor"]],
            ).fetchall()
            for booking in cancelled:
                self.record(request, "cancel", booking["listing_id"], {}, None)
        await self.send_bookings()
        raise web.HTTPSeeOther(f"/?{urlencode(request.query)}")

    async def send_bookings(self) -> None:
        """Tells coview of each change that it has not acknowledged. Sending one twice is safe."""
        unsent = self.db.execute("select * from bookings where revision > sent_revision").fetchall()
        for booking in unsent:
            block = {name: booking[name] for name in ("block_id", "check_in", "check_out")}
            event = {
                "listing_id": booking["listing_id"],
                "revision": booking["revision"],
                "block": block | {"cancelled": bool(booking["cancelled"])},
            }
            try:
                await self.coview.apply_events([event])
            except grpc.RpcError as error:
                log.warning("coview has not yet taken %s: %s", block["block_id"], error.details())
                if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                    continue
                return
            with self.db:
                self.db.execute(
                    "update bookings set sent_revision = :revision where block_id = :block_id",
                    dict(booking),
                )

    async def keep_sending(self, app: web.Application) -> AsyncIterator[None]:
        """A booking that was made while coview was down reaches it when it is back."""

        async def every_second() -> None:
            while True:
                await self.send_bookings()
                await asyncio.sleep(1)

        task = asyncio.create_task(every_second())
        yield
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
        await self.coview.close()

    def record(
        self, request: web.Request, kind: str, home: str, trip: dict[str, Any], strip: str | None
    ) -> None:
        """One row of the interactions that `coview build` learns from."""
        who = request["session"], request["visitor"], datetime.now(UTC).isoformat()
        self.db.execute(
            "insert into interactions values (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [home, kind, *who, *map(trip.get, TRIP), strip],
        )


@web.middleware
async def identify(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Other sites' pages cannot book: their forms carry no Lax cookie, and they are not local.
    is_local = request.url.host in ("127.0.0.1", "localhost")
    if not is_local or (request.method == "POST" and "visitor" not in request.cookies):
        raise web.HTTPForbidden
    for name in "session", "visitor":
        request[name] = request.cookies.get(name) or uuid4().hex
    response = await handler(request)
    for name, seconds in ("session", 30 * 60), ("visitor", 365 * 24 * 3600):
        response.set_cookie(name, request[name], max_age=seconds, httponly=True, samesite="Lax")
    return response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing_id", help="the home to show first")
    parser.add_argument("--coview", nargs="+", default=["127.0.0.1:50051"], help="nearest first")
    parser.add_argument("--timeout", type=float, default=1, help="seconds to wait for coview")
    parser.add_argument("--database", type=Path, default=Path("site.db"))
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()

    token = os.environ.get("SITE_COVIEW_TOKEN")
    coview = AsyncClient(options.coview, token=token, timeout=options.timeout)
    site = Site(coview, options.database, options.listing_id)
    app = web.Application(middlewares=[identify])
    app.router.add_get("/", site.show_home)
    app.router.add_post("/book", site.book)
    app.router.add_post("/cancel", site.cancel)
    app.cleanup_ctx.append(site.keep_sending)
    web.run_app(app, host="127.0.0.1", port=options.port)


if __name__ == "__main__":
    main()
