"""coview inside a notebook or a script, with no server.

build(listings=frame, interactions=log, store="store")
with open_store("store") as store:
    store.similar("42", check_in="2027-07-04", check_out="2027-07-08")
"""

from coview.api.building import BuildResult, build
from coview.api.store import OpenStore, open_store
from coview.core.errors import CoviewError, InputError, NotFoundError

__all__ = [
    "BuildResult",
    "CoviewError",
    "InputError",
    "NotFoundError",
    "OpenStore",
    "build",
    "open_store",
]
