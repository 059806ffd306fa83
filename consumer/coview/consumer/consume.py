"""`coview consume`: every loop of a consumer, until it is told to stop."""

import threading
from contextlib import closing

from coview.consumer.events import follow_events
from coview.consumer.loops import run_together
from coview.consumer.settings import ConsumerSettings
from coview.consumer.strips import archive_strips
from coview.consumer.visitors import follow_visitors
from coview.runtime.running import stop_on_signals
from coview.runtime.telemetry.process import telemetry
from coview.storage.discovery import wait_for_places
from coview.storage.housekeeping import Housekeeper
from coview.storage.sessions.redis import RedisSessions
from coview.storage.strips.files import StripFiles


def consume(settings: ConsumerSettings) -> None:
    with telemetry(settings, "coview-consumer", settings.region):
        run_together(settings, [follow_events, _run_loops_on_the_store], stop_on_signals())


def _run_loops_on_the_store(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Events do not wait for the store to be known."""
    if not settings.archive.store:
        if (places := wait_for_places(settings, stop)) is None:
            return
        strip_log = settings.archive.strip_log or places["strip_log"]
        settings = settings.replace(store=places["store"], strip_log=strip_log)
    run_together(settings, [archive_strips, follow_visitors, _keep_house], stop)


def _keep_house(settings: ConsumerSettings, stop: threading.Event) -> None:
    with closing(RedisSessions(settings.sessions)) as sessions:
        Housekeeper(StripFiles(settings.archive), sessions.erase).start(stop, settings.region)
        stop.wait()
