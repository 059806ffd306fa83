"""Page tokens. One holds all that its page needs, so any replica of any region can serve it."""

import base64
import zlib
from collections import namedtuple

from google.protobuf.message import DecodeError

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.filters.dates import DatesFilter
from coview.core.filters.filter import Trip
from coview.internal.visitors_pb2 import FeedBookmark

FORMAT = 1
MAX_CARDS = 10_000
_MAX_BYTES = MAX_CARDS * (MAX_ID_BYTES + 4)
# A token holds a hash of this record's text, so its name and fields must stay as they are.
_Key = namedtuple("Trip", "check_in nights guests min_price max_price currency amenities")  # type: ignore[name-match]
_BLANK_KEY = _Key(0, 0, 0, "", "", "", ())


class PageTokenError(InputError):
    code = "invalid_page_token"


def trip_key(trip: Trip) -> object:
    """What a token remembers of its trip."""
    values = {name: value for one in trip.values() for name, value in one.values.items()}
    if dates := trip.find(DatesFilter):
        values |= {"check_in": dates.check_in, "nights": dates.nights}
        del values["check_out"]
    key = _BLANK_KEY._replace(**{name: values.pop(name) for name in values.keys() & _Key._fields})
    return (key, sorted(one.message for one in trip.values())) if values else key


def write_token(bookmark: FeedBookmark) -> str:
    # A small window: setting up the usual one takes longer than compressing a few pages.
    packer = zlib.compressobj(1, wbits=10, memLevel=3)
    packed = packer.compress(bookmark.SerializeToString()) + packer.flush()
    return base64.urlsafe_b64encode(packed).decode()


def read_token(token: str, scope: int) -> FeedBookmark:
    try:
        unpacker = zlib.decompressobj()
        packed = unpacker.decompress(base64.urlsafe_b64decode(token), _MAX_BYTES)
        bookmark = FeedBookmark.FromString(packed)
        if not (unpacker.eof and 0 <= bookmark.popular <= len(bookmark.dealt) < MAX_CARDS):
            raise ValueError
    except (ValueError, zlib.error, DecodeError):
        raise PageTokenError(
            "page_token is not one that a feed gave. Begin again with none."
        ) from None
    if bookmark.format > FORMAT:
        raise PageTokenError("page_token comes from a newer coview. Begin again with none.")
    if bookmark.scope != scope:
        raise PageTokenError(
            "page_token belongs to another feed: its visitors, market or trip differ"
        )
    return bookmark
