"""The kinds of event, one to a module."""

from coview.core.errors import InputError, UnavailableError
from coview.core.ledger.entry import Key
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.kinds.kind import Kind
from coview.core.ledger.kinds.listing import LISTING
from coview.core.ledger.kinds.nights import NIGHTS
from coview.core.ledger.kinds.prices import PRICES
from coview.core.ledger.kinds.restrictions import RESTRICTIONS
from coview.core.ledger.kinds.withholding import WITHHOLDING
from coview.v1.inventory_pb2 import Event

KINDS: tuple[Kind, ...] = (BLOCK, NIGHTS, LISTING, PRICES, RESTRICTIONS, WITHHOLDING)
_BY_FIELD = {field: kind for kind in KINDS for field in kind.fields}
_BY_LETTER = {kind.letter: kind for kind in KINDS}


def kind_of_event(event: Event) -> Kind:
    try:
        return _BY_FIELD[event.WhichOneof("change") or ""]
    except KeyError:
        raise InputError(f"give one of {', '.join(_BY_FIELD)}") from None


def kind_of_key(key: Key) -> Kind:
    try:
        return _BY_LETTER[key[0]]
    except KeyError:
        raise UnavailableError("the ledger has events of a newer coview; upgrade") from None
