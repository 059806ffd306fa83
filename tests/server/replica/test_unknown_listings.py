"""Events for listings that nothing has described must not crowd out the rest."""

import pytest

from coview.core.errors import OverloadedError
from tests.support.events import book, create, nights
from tests.support.region import Region, offered


def test_past_the_limit_only_their_events_are_refused_and_none_is_lost(region):
    region.publish()
    replica, other = (region.replica(max_unknown_events=3) for _ in range(2))
    other.apply([book("x", "A", 15, 18), book("x", "B", 20, 21), book("y", "A", 1, 2)])
    replica.view()
    with pytest.raises(OverloadedError, match="such as 'z'"):
        replica.apply([book("z", "A", 15, 18), book(1, "A", 15, 18)])
    assert offered(replica) == set("2345")
    # Describing a listing frees its share, and its early booking holds.
    other.apply([create("x"), nights("x", 1, 30, open=True)])
    replica.apply([book("x", "C", 25, 26), book("z", "A", 15, 18)])
    assert "x" not in offered(replica) and "x" in offered(replica, 2, 4)


def test_a_small_redis_keeps_room_for_real_bookings(tmp_path, redis_server, kafka):
    client = redis_server.client()
    with Region(tmp_path / "store", redis_server, kafka) as region, region.consumer():
        region.publish()
        replica = region.replica()
        client.config_set("maxmemory", client.info()["used_memory"] + 2_500_000)
        with pytest.raises(OverloadedError):
            for batch in range(40):
                replica.apply([book(f"{batch}-{n}", "A", 15, 18) for n in range(200)])
        replica.apply([book(1, "A", 15, 18)])
        assert batch > 1 and offered(replica) == set("2345")
