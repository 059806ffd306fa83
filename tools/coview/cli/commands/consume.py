"""Keep a region's ledger up with Kafka, and write the strip log. Run one or more in each region."""

import threading
from contextlib import closing

from coview.cli.options import CommandOptions
from coview.consumer.settings import ConsumerSettings
from coview.runtime.telemetry.settings import TelemetrySettings


class Options(CommandOptions, TelemetrySettings, ConsumerSettings):
    pass


def run(options: Options, as_json: bool) -> None:
    from coview.consumer.events import follow_events
    from coview.consumer.loops import run_together
    from coview.runtime.running import stop_on_signals
    from coview.runtime.telemetry.process import telemetry

    with telemetry(options, "coview-consumer", options.region):
        run_together(options, [follow_events, _run_loops_on_the_store], stop_on_signals())


def _run_loops_on_the_store(options: Options, stop: threading.Event) -> None:
    """Events do not wait for the store to be known."""
    from coview.consumer.loops import run_together
    from coview.consumer.strips import archive_strips
    from coview.consumer.visitors import follow_visitors
    from coview.storage.discovery import wait_for_places

    if not options.store:
        if (places := wait_for_places(options, stop)) is None:
            return
        places["strip_log"] = options.strip_log or places["strip_log"]
        options = options.model_copy(update=places)
    run_together(options, [archive_strips, follow_visitors, _keep_house], stop)


def _keep_house(options: Options, stop: threading.Event) -> None:
    from coview.storage.housekeeping import Housekeeper
    from coview.storage.sessions.redis import RedisSessions
    from coview.storage.strips.files import StripFiles

    with closing(RedisSessions(options)) as sessions:
        Housekeeper(StripFiles(options), sessions.erase).start(stop, options.region)
        stop.wait()
