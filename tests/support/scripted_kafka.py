"""Two brokers that play what librdkafka's mock cannot.

They have topic ids and configs, transactions, leader epochs, slow replication and OAUTHBEARER. Like
Apache Kafka, they answer one request at a time on a connection, and create any topic that a client
asks for unless it says not to.
"""

import itertools
import socket
import socketserver
import struct
import threading
import time
import uuid
from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from kafka.protocol import admin, consumer, metadata, producer, sasl
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.util import calc_crc32c

from coview.lab.services.bootstrap import read_frame
from coview.lab.services.kafka import TOPICS
from coview.lab.services.process import LOOPBACK

OUT_OF_RANGE, UNKNOWN_TOPIC, NOT_LEADER, AUTHENTICATION_FAILED = 1, 3, 6, 58
LOG_APPEND_TIME, CONTROL = 0x08, 0x20
# Each request's module, and the newest version that is spoken.
APIS = {
    "ApiVersions": (metadata, 4),
    "Metadata": (metadata, 12),
    "FindCoordinator": (metadata, 2),
    "Produce": (producer, 7),
    "Fetch": (consumer, 11),
    "ListOffsets": (consumer, 5),
    "OffsetForLeaderEpoch": (consumer, 3),
    "OffsetCommit": (consumer, 7),
    "OffsetFetch": (consumer, 5),
    "DescribeConfigs": (admin, 2),
    "CreateTopics": (admin, 4),
    "DeleteTopics": (admin, 3),
    "DeleteRecords": (admin, 1),
    "SaslHandshake": (sasl, 1),
    "SaslAuthenticate": (sasl, 1),
}
NAMES = {getattr(module, f"{name}Request").API_KEY: name for name, (module, _) in APIS.items()}


@dataclass
class Log:
    """One partition."""

    leader: int = 0
    epoch: int = 0
    first: int = 0
    end: int = 0
    # Each batch, and the offset after it.
    batches: list = field(default_factory=list)
    ends: list = field(default_factory=list)
    # By producer, the first offset of its open transaction.
    open: dict = field(default_factory=dict)
    aborted: list = field(default_factory=list)
    committed: dict = field(default_factory=dict)

    @property
    def stable_end(self):
        return min(self.open.values(), default=self.end)

    @property
    def first_stamp(self):
        kept = self.batches[bisect_right(self.ends, self.first) :]
        return struct.unpack_from(">q", kept[0], 35)[0] if kept else -1

    def append(self, records, now, flags=0):
        batch, base = bytearray(records), self.end
        struct.pack_into(">q", batch, 0, base)
        struct.pack_into(">i", batch, 12, self.epoch)
        batch[22] |= LOG_APPEND_TIME | flags
        struct.pack_into(">q", batch, 35, int(now * 1000))
        struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
        self.batches.append(bytes(batch))
        self.ends.append(base + struct.unpack_from(">i", batch, 23)[0] + 1)
        self.end = self.ends[-1]
        return base


@dataclass
class Topic:
    logs: list
    policy: str = "delete"
    id: uuid.UUID = field(default_factory=uuid.uuid4)


class ScriptedKafka:
    def __init__(self):
        self.cluster_id, self.topics = uuid.uuid4().hex, {}
        # Seconds that a write waits for its replicas, and by which the clock is ahead.
        self.replication_seconds = self.clock_error = 0
        # If set, a client must show a token that this accepts.
        self.admits = None
        self.requests = Counter()
        self.changed, self.is_up, self.sockets = threading.Condition(), True, set()
        self._producers = itertools.count(1)
        self.servers = [_Server((LOOPBACK, 0), _Connection) for _ in range(2)]
        for node, server in enumerate(self.servers):
            server.cluster, server.node = self, node
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.hosts = f"{LOOPBACK}:{self.servers[0].server_address[1]}"
        for topic in TOPICS:
            self.create_topic(topic)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def create_topic(self, topic, partitions=4, policy="delete"):
        self.topics[topic] = Topic([Log() for _ in range(partitions)], policy)

    def down(self):
        self.is_up = False
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def up(self):
        self.is_up = True

    def trim(self, topic, partition, before):
        self.topics[topic].logs[partition].first = before

    def move_leader(self, topic, partition):
        log = self.topics[topic].logs[partition]
        log.leader, log.epoch = 1 - log.leader, log.epoch + 1

    def begin(self, topic, value):
        """Write a message to partition 0 in a transaction. Calling the result ends that."""
        log, producer_id = self.topics[topic].logs[0], next(self._producers)

        def append(key, value, flags):
            builder = DefaultRecordBatchBuilder(2, 0, True, producer_id, 0, 0, 2**20)
            builder.append(0, None, key, value, [])
            return log.append(builder.build(), time.time(), flags)

        def end(commit):
            with self.changed:
                append(struct.pack(">hh", 0, commit), bytes(6), CONTROL)
                first = log.open.pop(producer_id)
                log.aborted += [] if commit else [(producer_id, first, log.end)]

        with self.changed:
            log.open[producer_id] = append(None, value, 0)
        return end


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Connection(socketserver.StreamRequestHandler):
    """A method for each request. It is given the response's class, and returns the fields."""

    disable_nagle_algorithm = True

    def handle(self):
        self.cluster = cluster = self.server.cluster
        self.is_admitted = cluster.admits is None
        cluster.sockets.add(self.request)
        with suppress(OSError):
            while cluster.is_up and (frame := read_frame(self.rfile)):
                key, version = struct.unpack_from(">hh", frame, 4)
                name = NAMES[key]
                if not (self.is_admitted or name.startswith(("Api", "Sasl"))):
                    break
                cluster.requests[name] += 1
                asked, kind = (
                    getattr(APIS[name][0], name + end) for end in ("Request", "Response")
                )
                request = asked.decode(frame, version=version, header=True, framed=True)
                response = kind(version=version, **getattr(self, name)(request, kind))
                response.with_header(correlation_id=request.header.correlation_id)
                self.wfile.write(response.encode(header=True, framed=True))
        cluster.sockets.discard(self.request)

    def led(self, topic, number):
        """An error code, and the partition."""
        logs = self.cluster.topics.get(topic, Topic([])).logs
        if number >= len(logs):
            return UNKNOWN_TOPIC, Log()
        return NOT_LEADER * (logs[number].leader != self.server.node), logs[number]

    def ApiVersions(self, request, kind):
        spoken = [(key, 0, APIS[name][1]) for key, name in NAMES.items()]
        return {"api_keys": [kind.ApiVersion(*one) for one in spoken]}

    def SaslHandshake(self, request, kind):
        return {"mechanisms": ["OAUTHBEARER"]}

    def SaslAuthenticate(self, request, kind):
        fields = request.auth_bytes.decode().split("\x01")[1:]
        self.is_admitted = self.cluster.admits(dict(one.split("=", 1) for one in fields if one))
        return {"error_code": 0 if self.is_admitted else AUTHENTICATION_FAILED, "auth_bytes": b""}

    def Metadata(self, request, kind):
        cluster, topics, shown = self.cluster, [], kind.MetadataResponseTopic
        asked = cluster.topics if request.topics is None else [t.name for t in request.topics]
        for name in list(asked):
            if name not in cluster.topics and request.allow_auto_topic_creation:
                cluster.create_topic(name)
            if (topic := cluster.topics.get(name)) is None:
                topics.append(shown(error_code=UNKNOWN_TOPIC, name=name, partitions=[]))
                continue
            partitions = [
                shown.MetadataResponsePartition(0, n, log.leader, log.epoch, [0, 1], [0, 1], [])
                for n, log in enumerate(topic.logs)
            ]
            topics.append(shown(name=name, topic_id=topic.id, partitions=partitions))
        brokers = [kind.MetadataResponseBroker(s.node, *s.server_address) for s in cluster.servers]
        ids = {"cluster_id": cluster.cluster_id, "controller_id": 0}
        return {"brokers": brokers, "topics": topics, **ids}

    def FindCoordinator(self, request, kind):
        return {"node_id": 0, "host": LOOPBACK, "port": self.cluster.servers[0].server_address[1]}

    def Produce(self, request, kind):
        cluster, shown = self.cluster, kind.TopicProduceResponse

        def append(topic, data):
            fault, log = self.led(topic, data.index)
            base = -1 if fault else log.append(data.records, time.time() + cluster.clock_error)
            return shown.PartitionProduceResponse(data.index, fault, base)

        with cluster.changed:
            responses = [
                shown(
                    name=t.name, partition_responses=[append(t.name, p) for p in t.partition_data]
                )
                for t in request.topic_data
            ]
            cluster.changed.notify_all()
        time.sleep(cluster.replication_seconds)
        return {"responses": responses}

    def Fetch(self, request, kind):
        shown = kind.FetchableTopicResponse

        def read(topic, asked):
            (fault, log), offset = self.led(topic, asked.partition), asked.fetch_offset
            fault = fault or OUT_OF_RANGE * (not log.first <= offset <= log.end)
            start = bisect_right(log.ends, offset)
            stop = bisect_right(log.ends, log.stable_end if request.isolation_level else log.end)
            records = bytearray()
            for place in () if fault else range(start, stop):
                if not records or len(records) < asked.partition_max_bytes // 2:
                    records += log.batches[place]
            aborted = [one[:2] for one in log.aborted if one[2] > offset]
            return shown.PartitionData(
                partition_index=asked.partition,
                error_code=fault,
                high_watermark=log.end,
                last_stable_offset=log.stable_end,
                log_start_offset=log.first,
                aborted_transactions=[shown.PartitionData.AbortedTransaction(*a) for a in aborted],
                records=bytes(records),
            )

        def read_all():
            return [
                shown(topic=t.topic, partitions=[read(t.topic, p) for p in t.partitions])
                for t in request.topics
            ]

        with self.cluster.changed:
            responses = read_all()
            if not any(p.records or p.error_code for t in responses for p in t.partitions):
                self.cluster.changed.wait(request.max_wait_ms / 1000)
                responses = read_all()
        return {"responses": responses}

    def ListOffsets(self, request, kind):
        shown = kind.ListOffsetsTopicResponse

        def find(topic, asked):
            fault, log = self.led(topic, asked.partition_index)
            end = log.stable_end if request.isolation_level else log.end
            return shown.ListOffsetsPartitionResponse(
                partition_index=asked.partition_index,
                error_code=fault,
                offset=end if asked.timestamp == -1 else log.first,
                timestamp=log.first_stamp if asked.timestamp >= 0 else -1,
                leader_epoch=log.epoch,
            )

        found = ((t.name, [find(t.name, p) for p in t.partitions]) for t in request.topics)
        return {"topics": [shown(*one) for one in found]}

    def OffsetForLeaderEpoch(self, request, kind):
        shown = kind.OffsetForLeaderTopicResult

        def find(topic, asked):
            fault, log = self.led(topic, asked.partition)
            return shown.EpochEndOffset(fault, asked.partition, asked.leader_epoch, log.end)

        found = ((t.topic, [find(t.topic, p) for p in t.partitions]) for t in request.topics)
        return {"topics": [shown(*one) for one in found]}

    def OffsetCommit(self, request, kind):
        shown = kind.OffsetCommitResponseTopic

        def keep(topic, given):
            committed = self.led(topic, given.partition_index)[1].committed
            committed[request.group_id] = given.committed_offset, -1, given.committed_metadata
            return shown.OffsetCommitResponsePartition(given.partition_index, 0)

        kept = ((t.name, [keep(t.name, p) for p in t.partitions]) for t in request.topics)
        return {"topics": [shown(*one) for one in kept]}

    def OffsetFetch(self, request, kind):
        shown = kind.OffsetFetchResponseTopic

        def find(topic, number):
            committed = self.led(topic, number)[1].committed.get(request.group_id, (-1, -1, ""))
            return shown.OffsetFetchResponsePartition(number, *committed, 0)

        found = ((t.name, [find(t.name, n) for n in t.partition_indexes]) for t in request.topics)
        return {"topics": [shown(*one) for one in found]}

    def DescribeConfigs(self, request, kind):
        (asked,), shown = request.resources, kind.DescribeConfigsResult
        policy = self.cluster.topics[asked.resource_name].policy
        config = shown.DescribeConfigsResourceResult(
            name="cleanup.policy", value=policy, config_source=1, synonyms=[]
        )
        return {"results": [shown(0, None, asked.resource_type, asked.resource_name, [config])]}

    def CreateTopics(self, request, kind):
        for topic in request.topics:
            self.cluster.create_topic(topic.name, topic.num_partitions)
        return {"topics": [kind.CreatableTopicResult(name=t.name) for t in request.topics]}

    def DeleteTopics(self, request, kind):
        for name in request.topic_names:
            self.cluster.topics.pop(name, None)
        return {"responses": [kind.DeletableTopicResult(name=n) for n in request.topic_names]}

    def DeleteRecords(self, request, kind):
        (topic,), shown = request.topics, kind.DeleteRecordsTopicResult
        (asked,) = topic.partitions
        self.cluster.trim(topic.name, asked.partition_index, asked.offset)
        trimmed = shown.DeleteRecordsPartitionResult(asked.partition_index, asked.offset, 0)
        return {"topics": [shown(topic.name, [trimmed])]}
