"""Page tokens. One holds all that its page needs, so any replica of any region can serve it."""

import base64
import zlib

from google.protobuf.message import DecodeError

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.internal.visitors_pb2 import FeedBookmark

FORMAT = 1
MAX_CARDS = 10_000
_MAX_BYTES = MAX_CARDS * (MAX_ID_BYTES + 4)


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
        raise InputError("page_token is not one that a feed gave. Begin again with none.") from None
    if bookmark.format > FORMAT:
        raise InputError("page_token comes from a newer coview. Begin again with none.")
    if bookmark.scope != scope:
        raise InputError("page_token belongs to another feed: its visitors, market or trip differ")
    return bookmark
