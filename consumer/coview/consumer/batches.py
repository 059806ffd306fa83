"""From Kafka's messages to the ledger's entries. An unreadable one never stalls its partition."""

import logging
import time

from kafka.consumer.fetcher import ConsumerRecord
from prometheus_client import Counter

from coview.consumer.messages import listings_named, read_event
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import InputError, UnavailableError
from coview.core.ledger.entry import Entry, Key
from coview.core.ledger.kinds.withholding import withholding
from coview.core.ledger.merge import entry_of
from coview.runtime.kafka.publisher import Message, Publisher
from coview.runtime.telemetry import tracing
from coview.storage.ledger.ledger import Ledger, parts_of

_log = logging.getLogger(__name__)
_DEAD_LETTERS = Counter("coview_dead_letters_total", "Messages that could not be read.")
# Room for the headers under a broker's usual limit. They say where the whole message is.
_MAX_LETTER_BYTES, _MAX_KEY_BYTES = 900_000, 1_000
_MAX_TRACE_BYTES = 128
# A year of prices for 500 listings. Replicas apply about ten times as much in a second.
_PACED_BYTES_A_SECOND = 1_500_000


class EventBatch:
    def __init__(self, settings: ConsumerSettings) -> None:
        self._settings = settings
        self.entries: list[Entry] = []
        self.traces: dict[Key, str] = {}
        self.events = 0
        self._dead_letters: list[Message] = []

    def add(self, message: ConsumerRecord, logged_at: float, last_logged: float) -> None:
        last_logged = max(logged_at, last_logged)
        # A tombstone says nothing of a listing. Outbox connectors send one after a deleted row.
        if not message.value:
            return
        try:
            event = read_event(message.value)
        except InputError as error:
            self._dead_letter(message, last_logged, str(error))
            return
        entry = entry_of(event, logged_at)._replace(last_logged=last_logged)
        self.entries.append(entry)
        self.events += 1
        for name, value in message.headers:
            if name == tracing.HEADER and value:
                self.traces[entry.key] = value[:_MAX_TRACE_BYTES].decode(errors="replace")

    def write(self, ledger: Ledger, age: float) -> None:
        """At a pace that replicas can follow, since a strip waits for all that it can see.

        A fresh calendar matters more, so the pace rises with the seconds that it is behind Kafka.
        """
        fresh_at = time.monotonic() - age
        for places in parts_of(self.entries):
            part, start = [self.entries[place] for place in places], time.monotonic()
            ledger.merge_in(part, self.traces)
            pace = _PACED_BYTES_A_SECOND * max(start - fresh_at, 1)
            due = start + sum(len(entry.canonical) for entry in part) / pace
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)

    def send_dead_letters(self, publisher: Publisher) -> None:
        if not self._dead_letters:
            return
        _DEAD_LETTERS.inc(len(self._dead_letters))
        try:
            publisher.publish(self._settings.dead_letter_topic, self._dead_letters)
        except UnavailableError as error:
            _log.error("Dead letters were not copied, and are only in the events topic: %s", error)

    def _dead_letter(self, message: ConsumerRecord, logged_at: float, reason: str) -> None:
        withheld = listings_named(message.key, message.value)
        self.entries += [withholding(one, logged_at, message.value) for one in withheld]
        source = f"{message.topic}:{message.partition}:{message.offset}"
        _log.error("Unreadable event at %s: %s. Withheld: %s", source, reason, sorted(withheld))
        facts = {"reason": reason, "source": source, "region": self._settings.region}
        headers = [(name, text.encode(errors="replace")) for name, text in facts.items()]
        value = message.value[:_MAX_LETTER_BYTES]
        self._dead_letters.append((message.key and message.key[:_MAX_KEY_BYTES], value, headers))
