"""`coview consume`: every loop of a consumer, until it is told to stop."""

import threading
from contextlib import closing

from coview.consumer.events import follow_events
from coview.consumer.loops import run_together
from coview.consumer.reader import is_following
from coview.consumer.settings import ConsumerSettings
from coview.consumer.strips import archive_strips
from coview.consumer.visitors import follow_visitors
from coview.runtime.kafka.connection import reaching_kafka
from coview.runtime.kafka.topics import Topics
from coview.runtime.running import keep_trying, stop_on_signals
from coview.runtime.telemetry.process import telemetry
from coview.storage.discovery import has_servers, wait_for_places
from coview.storage.housekeeping import Housekeeper
from coview.storage.releases import Store
from coview.storage.sessions.redis import RedisSessions
from coview.storage.strips.files import StripFiles


def consume(settings: ConsumerSettings) -> None:
    with telemetry(settings, "coview-consumer", settings.region) as metrics:
        topics = settings.events_topic, settings.strips_topic, settings.visitors_topic
        metrics.is_ready = lambda: is_following(topics) and has_servers(settings)
        run_every_loop(settings, stop_on_signals())


def run_every_loop(settings: ConsumerSettings, stop: threading.Event) -> None:
    run_together(settings, [follow_events, _run_loops_on_the_store], stop)


def _run_loops_on_the_store(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Events do not wait for the store to be known."""
    if not settings.archive.store:
        if (places := wait_for_places(settings, stop)) is None:
            return
        strip_log = settings.archive.strip_log or places["strip_log"]
        settings = settings.replace(store=places["store"], strip_log=strip_log)
    # With a mistyped store it would log its share of the strips there, and see no erasure.
    keep_trying(
        lambda: Store(settings.archive.store).current(), stop, "Waiting for the store", pause=1
    )
    if not stop.is_set():
        run_together(settings, [archive_strips, follow_visitors, _keep_house], stop)


def _keep_house(settings: ConsumerSettings, stop: threading.Event) -> None:
    def oldest_message() -> float:
        with reaching_kafka(), closing(Topics(settings)) as topics:
            return min(map(topics.oldest_time, [settings.strips_topic, settings.visitors_topic]))

    with closing(RedisSessions(settings.sessions)) as sessions:
        files = StripFiles(settings.archive)
        housekeeper = Housekeeper(files, sessions.erase, replayable_since=oldest_message)
        housekeeper.start(stop, settings.region)
        stop.wait()
