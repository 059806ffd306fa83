"""Show one strip, with no server.

With --json it prints the response of GetSimilarListings.

Example:
  coview similar 42 --store store --check-in 2027-07-04 --check-out 2027-07-08 --guests 2
"""

from coview.cli.cards import print_strip
from coview.cli.options import CommandOptions
from coview.cli.output import print_message
from coview.cli.request import RequestOptions
from coview.core.strip.settings import StripSettings
from coview.storage.ledger.settings import CurrentSettings


class SimilarOptions(CommandOptions):
    positional = ("anchor_id",)
    everyday = ("store", "check_in", "check_out", "guests", "max_price", "count")

    request: RequestOptions
    current: CurrentSettings
    strip: StripSettings


def run(options: SimilarOptions, as_json: bool) -> None:
    from coview.core.strip.recommender import Recommender
    from coview.storage.ledger.current import open_current

    index = open_current(options.current)
    strip = Recommender(options.strip).strip(index, options.request.message(index))
    strip.response.region = options.current.region
    if as_json:
        print_message(strip.response)
    else:
        anchor, booked = (
            index.listing(strip.plan.request.anchor_id),
            options.request.surface == "after-booking",
        )
        print_strip(anchor, strip.response, index.listing, booked)
