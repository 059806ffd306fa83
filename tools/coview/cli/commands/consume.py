"""Keep a region's ledger up with Kafka, and write the strip log. Run one or more in each region."""

import threading

from coview.cli.options import CommandOptions
from coview.consumer.settings import ConsumerSettings
from coview.stores.strips.settings import ArchiveSettings
from coview.stores.telemetry.settings import TelemetrySettings
from coview.stores.visitors.settings import FollowingSettings


class Options(
    CommandOptions, TelemetrySettings, ConsumerSettings, ArchiveSettings, FollowingSettings
):
    pass


def run(options: Options, as_json: bool) -> None:
    from coview.consumer.events import follow_events
    from coview.consumer.loops import run_loops
    from coview.consumer.strips import archive_strips
    from coview.consumer.visitors import follow_visitors
    from coview.stores.telemetry.process import telemetry

    with telemetry(options, "coview-consumer", options.region):
        run_loops(options, [follow_events, archive_strips, follow_visitors, _keep_house])


def _keep_house(options: Options, stop: threading.Event) -> None:
    from coview.stores.housekeeping import Housekeeper
    from coview.stores.ledger.redis import RedisLedger
    from coview.stores.strips.files import StripFiles

    with RedisLedger(options) as ledger:
        Housekeeper(StripFiles(options), options.region, ledger.erase).start(stop)
        stop.wait()
