"""Show one strip, or write the strips of all listings to a file, with no server.

For one strip, --json prints the response of GetSimilarListings.

Examples:
  coview similar 42 --store store --check-in 2027-07-04 --check-out 2027-07-08 --guests 2
  coview similar 42 --store store --where 'bedrooms>=2' 'rating>=4.5' --fields rating url
  coview similar --all --out strips.parquet --store store --fields name url
"""

from pathlib import Path
from typing import Any

from pydantic import model_validator

from coview.cli.cards import print_strip
from coview.cli.options import CommandOptions
from coview.cli.output import print_json, print_message, progress, say
from coview.cli.request import RequestOptions
from coview.core.strip.settings import StripSettings
from coview.storage.ledger.settings import CurrentSettings


class SimilarOptions(CommandOptions):
    positional = ("anchor_id",)
    everyday = ("store", "check_in", "check_out", "guests", "max_price", "max_total", "where")

    request: RequestOptions
    current: CurrentSettings
    strip: StripSettings
    all: bool = False
    """Write the strip of every listing to --out, with a row for each slot."""
    out: Path | None = None
    """With --all: the .parquet or .csv file to write."""

    @model_validator(mode="before")
    @classmethod
    def _all_stands_for_the_anchor(cls, given: Any) -> Any:
        if given.get("all") and (given.get("anchor_id") or not given.get("out")):
            raise ValueError("--all needs --out FILE, and takes no ANCHOR_ID")
        return {"anchor_id": "", **given} if given.get("all") else given


def run(options: SimilarOptions, as_json: bool) -> None:
    from coview.core.strip.recommender import Recommender
    from coview.storage.ledger.current import open_current

    index = open_current(options.current)
    recommender, request = Recommender(options.strip), options.request.message(index)
    if options.all and options.out:
        from coview.api.files import write_strips
        from coview.api.store import strips

        anchors = index.listing_ids()
        rows = write_strips(strips(index, recommender, request, anchors), options.out)
        if as_json:
            print_json({"out": options.out, "anchors": len(anchors), "rows": rows})
        else:
            say(f"Wrote {rows:,} slots for {len(anchors):,} listings to {options.out}")
        return
    if options.out:
        progress("--out is used only with --all.")
    strip = recommender.strip(index, request)
    strip.response.region = options.current.region
    if as_json:
        print_message(strip.response)
    else:
        anchor, booked = (
            index.listing(strip.plan.request.anchor_id),
            options.request.surface == "after-booking",
        )
        print_strip(anchor, strip.response, index.listing, booked)
