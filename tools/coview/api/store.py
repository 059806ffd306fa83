"""Strips from a store, in this process."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self, Unpack

import pyarrow as pa

from coview.api.keywords import Location, refuse_unknown, settings_of
from coview.api.table import strip_table
from coview.client.messages import SimilarArguments, as_text, similar_request
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.ranking.fields import field_columns, read_fields
from coview.core.settings import Settings
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.storage.ledger.current import CurrentIndex
from coview.storage.ledger.settings import CurrentSettings
from coview.v1.similar_pb2 import GetSimilarListingsRequest

_STRIPS_IN_A_BATCH = 500


class OpenStoreSettings(Settings):
    current: CurrentSettings
    strip: StripSettings


class OpenStore:
    """Each call sees the newest export and snapshot, and every event so far. Nothing is logged."""

    def __init__(self, settings: OpenStoreSettings) -> None:
        self._current = CurrentIndex(settings.current)
        self._recommender = Recommender(settings.strip)
        self._current.read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._current.close()

    def listing_ids(self) -> list[str]:
        return self._current.read().listing_ids()

    def similar(
        self, anchor_ids: str | int | Iterable[str | int], **arguments: Unpack[SimilarArguments]
    ) -> pa.Table:
        """A row for each slot of the strip of one anchor, or of each of many."""
        refuse_unknown(arguments, SimilarArguments.__annotations__, "argument")
        if isinstance(anchor_ids, str) or not isinstance(anchor_ids, Iterable):
            anchor_ids = [anchor_ids]
        try:
            # No listing has this id, so an empty `candidate_ids` admits none.
            request = similar_request("\0", arguments)
            anchors = [as_text(one, "anchor_id").strip() for one in anchor_ids]
        except ValueError as error:
            raise InputError(str(error)) from None
        return pa.concat_tables(strips(self._current.read(), self._recommender, request, anchors))


def open_store(
    store: Location | None = None, *, config: Location | None = None, **settings: Any
) -> OpenStore:
    """The settings are those of `coview similar`, such as `today` and `explore_slots`."""
    return OpenStore(settings_of(OpenStoreSettings, config, {"store": store, **settings}))


def strips(
    index: Index,
    recommender: Recommender,
    request: GetSimilarListingsRequest,
    anchor_ids: Iterable[str],
) -> Iterator[pa.Table]:
    """The request's strips for these anchors, in one or more tables with the same columns.

    It changes the request.
    """
    remaining, fields = iter(anchor_ids), read_fields(request.fields, index)
    # They are looked up for a whole table at once.
    request.ClearField("fields")
    while True:
        anchors, responses = list(islice(remaining, _STRIPS_IN_A_BATCH)), []
        for anchor_id in anchors:
            request.anchor_id = anchor_id
            responses.append(recommender.strip(index, request).response.SerializeToString())
        table = strip_table(anchors, responses)
        if fields:
            own = table.column_names
            cards = dict(field_columns(fields, index, table["listing_id"].to_pylist()))
            for name, column in cards.items():
                table = table.append_column(f"fields.{name}" if name in own else name, column)
        yield table
        if len(anchors) < _STRIPS_IN_A_BATCH:
            return
