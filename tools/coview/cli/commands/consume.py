"""Keep a region's ledger up with Kafka. Run one or more in each region."""

import logging

from coview.cli.options import CommandOptions
from coview.consumer.settings import ConsumerSettings
from coview.stores.settings import StoreSettings


class Options(CommandOptions, ConsumerSettings, StoreSettings):
    pass


def run(options: Options, as_json: bool) -> None:
    from coview.consumer.events import follow_events
    from coview.consumer.loops import run_loops

    logging.basicConfig(format="%(asctime)s %(message)s")
    run_loops(options, [follow_events])
