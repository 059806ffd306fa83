"""Keep a region's ledger up with Kafka, and write the strip log. Run one or more in each region."""

from coview.cli.options import CommandOptions
from coview.consumer.settings import ConsumerSettings


class Options(CommandOptions):
    consumer: ConsumerSettings


def run(options: Options, as_json: bool) -> None:
    from coview.consumer.consume import consume

    consume(options.consumer)
