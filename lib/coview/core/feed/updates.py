"""From what a caller reports to an update of a visitor's state."""

from collections import defaultdict
from collections.abc import Sized

from xxhash import xxh3_64_intdigest

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.feed.state import KINDS, LIMITS, Entry, update_of
from coview.internal.visitors_pb2 import VisitorState
from coview.v1.feed_pb2 import Interaction, RecordImpressionsRequest, RecordInteractionsRequest

MAX_REPORTED = 10_000


def read_id(text: str, field: str) -> str:
    text = text.strip()
    if not 0 < len(text.encode()) <= MAX_ID_BYTES:
        raise InputError(f"{field} is required, and may have {MAX_ID_BYTES} bytes")
    return text


def check_size(given: Sized, field: str, limit: int) -> None:
    if len(given) > limit:
        raise InputError(f"{field} may hold {limit:,}, not {len(given):,}")


def generation_hash(generation: str) -> int:
    return xxh3_64_intdigest(generation.encode())


def interactions_update(request: RecordInteractionsRequest, now: int) -> VisitorState:
    check_size(request.interactions, "interactions", MAX_REPORTED)
    check_size(
        [*request.block_tags, *request.unblock_tags], "block_tags and unblock_tags", LIMITS["tags"]
    )
    lists: dict[str, list[Entry]] = defaultdict(list)
    for place, interaction in enumerate(request.interactions):
        kind = interaction.kind.strip().lower() or "view"
        if kind not in KINDS:
            raise InputError(
                f"interactions[{place}].kind must be view, save, book or dislike, not {kind[:40]!r}"
            )
        listing_id = read_id(interaction.listing_id, f"interactions[{place}].listing_id")
        lists[kind].append((listing_id, _time(interaction, now), 0))
    for blocked, tags in enumerate([request.unblock_tags, request.block_tags]):
        lists["tags"] += [(read_id(tag.casefold(), "a tag's name"), now, blocked) for tag in tags]
    return update_of(now, **lists)


def impressions_update(request: RecordImpressionsRequest, now: int) -> VisitorState:
    check_size(request.listing_ids, "listing_ids", MAX_REPORTED)
    generation = generation_hash(read_id(request.generation, "generation"))
    time = _time(request, now)
    shown = [(read_id(one, "each of listing_ids"), time, generation) for one in request.listing_ids]
    return update_of(now, impressions=shown)


def _time(report: Interaction | RecordImpressionsRequest, now: int) -> int:
    """A wrong clock must not make an entry outlive all others."""
    if not report.HasField("occurred_at"):
        return now
    given = report.occurred_at
    return min(max(given.seconds * 1000 + given.nanos // 1_000_000, 0), now)
