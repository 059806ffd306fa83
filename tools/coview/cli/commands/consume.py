"""Bring Kafka's events to a region, and write the strip log.

Run one or more in each region. A single machine needs none.

Example:
  coview consume --region east --redis redis://redis:6379/0 --kafka kafka-1:9092,kafka-2:9092
"""

from coview.cli.options import CommandOptions
from coview.consumer.settings import ConsumerSettings


class ConsumeOptions(CommandOptions):
    everyday = ("redis", "kafka", "region", "store")

    consumer: ConsumerSettings


def run(options: ConsumeOptions, as_json: bool) -> None:
    from coview.consumer.consume import consume

    consume(options.consumer)
