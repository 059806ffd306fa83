from contextlib import closing

from coview.consumer.settings import ConsumerSettings
from coview.core.feed.state import FORMAT, strongest, update_of
from coview.runtime.kafka.publisher import Publisher
from coview.storage.erasures import visitor_key
from coview.storage.visitors.redis import RedisVisitors
from tests.support.region import eventually


def test_no_message_stops_the_topic_and_an_upgrade_goes_back_for_newer_ones(region, monkeypatch):
    settings = ConsumerSettings(**region.cluster)
    newer, usual = (update_of(5, save=[(home, 5, 0)]) for home in ("newer", "usual"))
    newer.format = FORMAT + 1
    far = update_of(5, view=[("far", 2**63 - 1, 0), ("near", -(2**63), 0)])
    values = [b"\x08\x63", b"\xff", b"", *(u.SerializeToString() for u in (newer, far, usual))]
    with closing(Publisher(settings)) as publisher:
        publisher.publish(settings.visitors_topic, [(b"\xff", values[-1], [])])
        for value in values:
            publisher.publish(settings.visitors_topic, [(visitor_key("v").encode(), value, [])])
    with closing(RedisVisitors(settings.visitors)) as visitors:

        def homes():
            return set(strongest(*visitors.states(["v"])))

        with region.consumer(every_loop=True):
            eventually(lambda: homes() == {"usual", "far", "near"})
        for module in "core.feed.state", "consumer.visitors":
            monkeypatch.setattr(f"coview.{module}.FORMAT", FORMAT + 1)
        with region.consumer(every_loop=True):
            eventually(lambda: "newer" in homes())
