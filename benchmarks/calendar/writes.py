"""The time of an acknowledgement, and the consumer's rate."""

import itertools
import threading
import time
from contextlib import closing

import grpc
from confluent_kafka import Producer
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.support.bookings import bookings
from benchmarks.support.caller import Caller
from benchmarks.support.reference import TODAY
from benchmarks.support.report import median_times, report
from coview.consumer.events import follow_events
from coview.consumer.settings import ConsumerSettings
from coview.lab.services.process import wait_until
from coview.server.replica.replica import Replica
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from tests.support.processes import Services

_PARTITIONS = 4


def acknowledgement(folder, store, listing_ids):
    events = bookings(listing_ids)
    with (
        Services(folder, store, TODAY) as services,
        closing(_bare_producer(services)) as producer,
        services.redis.client() as redis,
    ):
        services.consumer()
        server = services.server().wait_ready()
        replica = services.enter_context(Replica(services.settings))
        wait_until(lambda: replica.status().fault is None, "the region")
        channel = services.enter_context(grpc.insecure_channel(f"127.0.0.1:{server.port}"))
        apply = InventoryStub(channel).ApplyEvents

        caller = Caller(server.port, "/coview.v1.Inventory/ApplyEvents")

        def one_event():
            return ApplyEventsRequest(events=[next(events)])

        def bare(_):
            # To the same topic, so that the consumer is as busy beside each call.
            event = next(events)
            key, value = event.listing_id.encode(), event.SerializeToString()
            producer.send(services.settings.events_topic, value, key).get()
            redis.set(key, value)

        calls = {
            "a bare Kafka send and one Redis write": bare,
            "coview, in the same process": lambda _: replica.apply([next(events)]),
            "over gRPC, from a minimal client": lambda _: caller.call(
                one_event().SerializeToString()
            ),
            "over gRPC, from grpcio's client": lambda _: apply(one_event()),
            "that call with no event": lambda _: apply(ApplyEventsRequest()),
        }
        times = median_times(calls, range(200), rounds=5)
    base = next(iter(times.values()))
    rows = [(name, f"{taken:.0f}", f"{taken / base:.2f}x") for name, taken in times.items()]
    report("One acknowledgement (at most 2x)", ["", "Median µs", "Ratio"], rows)


def consumer(folder, store, listing_ids):
    rows = []
    # The mock answers a fetch with one of the producer's batches, however small.
    for name, count, batch in ("in batches", 100_000, 200), ("one by one", 16_000, 1):
        with Services(folder, store, TODAY, _PARTITIONS) as services:
            settings = {"bootstrap.servers": services.kafka.hosts, "batch.num.messages": batch}
            producer = Producer(settings | {"log_level": 0})
            for event in itertools.islice(bookings(listing_ids), count):
                key, value = event.listing_id.encode(), event.SerializeToString()
                producer.produce(services.settings.events_topic, value, key)
            producer.flush()
            bare, ours = _bare_rate(services, count), _our_rate(services, count)
        rows.append((name, f"{bare:,.0f}", f"{ours:,.0f}", f"{ours / bare:.0%}"))
    headers = ["Events sent", "A bare kafka-python loop", "coview", "Share"]
    report("Events consumed a second (10,000, or 70% if that is lower)", headers, rows)


def _bare_producer(services):
    return KafkaProducer(
        bootstrap_servers=services.kafka.hosts,
        enable_idempotence=False,
        metrics_enabled=False,
    )


def _bare_rate(services, events):
    start, count = time.perf_counter(), 0
    options = {"fetch_max_wait_ms": 25, "metrics_enabled": False}
    with KafkaConsumer(bootstrap_servers=services.kafka.hosts, **options) as reader:
        topic = services.settings.events_topic
        reader.assign([TopicPartition(topic, number) for number in range(_PARTITIONS)])
        reader.seek_to_beginning()
        while count < events:
            count += sum(map(len, reader.poll(50).values()))
        return events / (time.perf_counter() - start)


def _our_rate(services, events):
    own = services.settings.given()
    stop, start = threading.Event(), time.perf_counter()
    thread = threading.Thread(target=follow_events, args=(ConsumerSettings(**own), stop))
    thread.start()
    try:
        with services.redis.client() as redis:
            offsets = "coview:local:offsets"
            wait_until(lambda: sum(map(int, redis.hvals(offsets))) == events, "the consumer")
        return events / (time.perf_counter() - start)
    finally:
        stop.set()
        thread.join()
