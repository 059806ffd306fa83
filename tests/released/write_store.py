"""Save what an installed release of coview stores, for later releases to open.

    RELEASE/bin/python tests/released/write_store.py RELEASE_CHECKOUT tests/released/0.1.0.tar.xz

The marketplace is simulated. The archive holds:

    store/        an export, a trained snapshot, the SQLite ledger, histories and the strip log
    dump.rdb      the same events, histories and sessions in a region's Redis
    topics.json   the messages that Kafka held
    answers.json  requests, and what the release answered
    docs/         the pages whose examples users copy
"""

import base64
import json
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import confluent_kafka
import pyarrow.parquet as pq
from google.protobuf.json_format import MessageToDict, MessageToJson

from coview.client import Client
from coview.lab.services.cluster import COVIEW, Cluster, is_serving
from coview.lab.services.process import Process, free_port
from coview.v1 import feed_pb2
from coview.v1.inventory_pb2 import Event
from coview.v1.similar_pb2 import GetSimilarListingsRequest

TODAY = date(2027, 7, 1)
# Nothing in the archive may expire while tests still open it.
SETTINGS = {
    "COVIEW_TODAY": str(TODAY),
    "COVIEW_EXPLORE_SLOTS": "0",
    "COVIEW_MAX_WAIT_SECONDS": "60",
    "COVIEW_RETENTION_DAYS": "20000",
    "COVIEW_SESSION_MINUTES": "30000000",
    "COVIEW_STRIP_RETENTION_DAYS": "20000",
    "COVIEW_VISITOR_DAYS": "20000",
}
TOPICS = ("coview.events", "coview.visitors", "coview.strips", "coview.dead-letters")


def stay(first, nights):
    check_in = TODAY + timedelta(days=first)
    return {"check_in": str(check_in), "check_out": str(check_in + timedelta(days=nights))}


def events(homes, blocks, rng):
    """Every kind of event, and every kind of block."""
    market = homes[0]["market"]
    for number, home in enumerate(rng.sample(homes, 140)):
        dates, block = stay(rng.randrange(80), rng.randint(1, 9)), {"block_id": f"event-{number}"}
        hold = block | dates | {"kind": "hold"}
        changes = [
            [{"block": block | dates}],
            [{"block": block | dates | {"kind": "host"}}],
            [{"block": hold | {"expires_at": datetime(2200, 1, 1, tzinfo=UTC)}}],
            [{"block": hold | {"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}}],
            [{"block": block | dates}, {"block": block | {"cancelled": True}}],
            [{"block": block | dates}, {"block": block | stay(40, 5)}],
            [{"nights": dates | {"open": False}}],
            [{"nights": stay(0, 90) | {"open": True, "minimum_nights": 3, "maximum_nights": 6}}],
            [{"listing": {"market": home["market"], "price": "77.70", "capacity": 7}}],
            [{"delist": {}}],
        ][number % 10]
        for revision, change in enumerate(changes, 1):
            yield Event(listing_id=home["listing_id"], revision=revision, **change)
    for block in rng.sample([one for one in blocks if one["check_in"] > TODAY], 40):
        cancelled = {"block_id": str(block["block_id"]), "cancelled": True}
        yield Event(listing_id=block["listing_id"], revision=99, block=cancelled)
    for listing_id, town in ("new-1", market), ("new-2", "New Town"), ("new-3", "New Town"):
        listing = {"market": town, "price": "120", "currency": "EUR", "capacity": 4}
        listing |= {"amenities": ["wifi"], "timezone": "Europe/Paris"}
        yield Event(listing_id=listing_id, revision=1, listing=listing)
        yield Event(listing_id=listing_id, revision=1, nights=stay(0, 200) | {"open": True})


def calendar_requests(homes):
    anchors = {home["market"]: home["listing_id"] for home in homes} | {"New Town": "new-2"}
    for anchor_id in anchors.values():
        for first in range(90):
            for nights in 2, 7:
                yield {"anchor_id": anchor_id, "trip": stay(first, nights), "count": 1}


def strip_requests(homes, rng):
    for home in rng.sample(homes, 120):
        trip = stay(rng.randrange(120), rng.randint(2, 7)) if rng.random() < 0.7 else {}
        trip |= rng.choice([{}, {"guests": 3}, {"max_price": "180"}, {"amenities": ["wifi"]}])
        viewed = [one["listing_id"] for one in homes if one["market"] == home["market"]]
        yield {
            "anchor_id": home["listing_id"],
            "trip": trip,
            "recent_listing_ids": rng.sample(viewed, rng.choice([0, 0, 2, 5])),
            "surface": rng.choice([0, 1] if "max_price" in trip else [0, 0, 0, 1, 2, 3]),
        }


def use(client, homes, changes, sent=0):
    """Leave a history and a session behind. Returns what is needed to find them again."""
    client.apply_events(changes[sent:])
    ids = [home["listing_id"] for home in homes]
    kinds = {"save": ids[:3], "book": ids[3:4], "dislike": ids[4:6], "view": ids[6:12]}
    interactions = [{"listing_id": x, "kind": kind} for kind in kinds for x in kinds[kind]]
    client.feed.RecordInteractions(
        feed_pb2.RecordInteractionsRequest(
            visitor_id="visitor", interactions=interactions, block_tags=["pool"]
        )
    )
    page = client.feed.GetFeed(feed_pb2.GetFeedRequest(visitor_id="visitor", count=20))
    cards = [card.listing_id for card in page.listings]
    client.feed.RecordImpressions(
        feed_pb2.RecordImpressionsRequest(
            visitor_id="visitor", generation=page.generation, listing_ids=cards[:4]
        )
    )
    trip = stay(20, 3) | {"guests": 3, "max_price": "250", "amenities": ["wifi"]}
    strip = client.similar(ids[0], session_id="session", visitor_id="visitor", **trip)
    replaced = {event.listing_id for event in changes if event.HasField("listing")}
    pool = {home["listing_id"] for home in homes if "pool" in home["amenities"]} - replaced
    return {
        "session": {"anchor_id": ids[0], "trip": trip},
        "logged": {"request_id": strip.request_id, "ids": [x.listing_id for x in strip.listings]},
        "first_page": cards,
        "page_token": page.next_page_token,
        "kept_out_of_feed": ids[:6] + sorted(pool),
    }


def answered(client, requests):
    ask = client.similar_listings.GetSimilarListings
    return [[one, MessageToDict(ask(GetSimilarListingsRequest(**one)))] for one in requests]


def messages(hosts):
    consumer = confluent_kafka.Consumer({"bootstrap.servers": hosts, "group.id": "archive"})
    consumer.assign([confluent_kafka.TopicPartition(t, p, -2) for t in TOPICS for p in range(4)])
    while message := consumer.poll(5):
        if not message.error():
            yield {
                "topic": message.topic(),
                "partition": message.partition(),
                "timestamp": message.timestamp()[1],
                "key": text(message.key()),
                "value": text(message.value()),
                "headers": [[name, text(value)] for name, value in message.headers() or []],
            }
    consumer.close()


def text(data):
    return base64.b64encode(data or b"").decode()


def write(folder, checkout):
    data, store, saved = folder / "data", folder / "saved" / "store", folder / "saved"
    size = ["--listings", "600", "--sessions", "40000", "--today", str(TODAY)]
    subprocess.run([*COVIEW, "simulate", "--out", data, *size], check=True)
    tables = [f"--{name}={name}.parquet" for name in ("listings", "blocks", "interactions")]
    as_of = (datetime.now(UTC) - timedelta(hours=2)).isoformat()
    build = [*COVIEW, "build", *tables, f"--store={store}", f"--today={TODAY}", f"--as-of={as_of}"]
    subprocess.run(build, check=True, cwd=data)
    shutil.copytree(store, folder / "shared-store")
    homes, blocks = (
        pq.read_table(data / f"{x}.parquet").to_pylist() for x in ("listings", "blocks")
    )
    rng = random.Random(0)
    changes = list(events(homes, blocks, rng))

    target = f"127.0.0.1:{free_port()}"
    serve = [*COVIEW, "serve", "--store", store, "--port", target.partition(":")[2]]
    server = Process(serve, folder / "server.log", lambda: is_serving(target), SETTINGS)
    with server, Client(target, timeout=60) as client:
        answers = {"machine": use(client, homes, changes)}
        answers["strips"] = answered(client, strip_requests(homes, rng))
        calendar = answered(client, calendar_requests(homes))
        answers["calendar"] = [[one, answer.get("eligibleCount", 0)] for one, answer in calendar]
        server.stop()

    shared = SETTINGS | {"COVIEW_STORE": str(folder / "shared-store")}
    with (
        Cluster(folder, shared, ["east"]) as cluster,
        Client(cluster.targets, timeout=60) as client,
    ):
        # Other systems write JSON straight to the topic.
        producer = confluent_kafka.Producer({"bootstrap.servers": cluster.kafka.hosts})
        for event in changes[:20]:
            producer.produce(TOPICS[0], MessageToJson(event), event.listing_id)
        producer.flush()
        answers["region"] = use(client, homes, changes, sent=20)
        time.sleep(10)
        (saved / "topics.json").write_text(json.dumps(list(messages(cluster.kafka.hosts))))
        cluster.regions[0].redis.client().delete("coview:east:whereabouts")
        cluster.regions[0].redis.client().save()
        shutil.copy(cluster.regions[0].redis.dump, saved)

    (saved / "answers.json").write_text(json.dumps(answers | {"settings": SETTINGS}))
    (saved / "docs").mkdir()
    for page in "tutorial.md", "api.md":
        shutil.copy(checkout / "docs" / page, saved / "docs")
    shutil.rmtree(store / "cache", ignore_errors=True)
    return saved


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[2], "w:xz") as archive:
        for part in sorted(write(Path(scratch), Path(sys.argv[1])).iterdir()):
            archive.add(part, part.name)
