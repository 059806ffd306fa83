"""What each build measures for the feed. A threshold from another vector space means nothing."""

from dataclasses import replace

import numpy as np

from coview.core.catalogue.export import Export
from coview.core.feed.space import MODEL, measure
from coview.core.model.snapshot import Snapshot
from coview.indexer.sessions.sessions import NO_ROW, Sessions

_LEAST_BOOKINGS = 20


def with_feed(snapshot: Snapshot, export: Export, sessions: Sessions) -> Snapshot:
    """The snapshot was learned from this export, so their rows are the same."""
    space = measure(snapshot, np.flatnonzero(export.listings["active"].fill_null(True)))
    dated = (sessions.booked != NO_ROW) & (sessions.nights > 0)
    if sessions.timed and np.count_nonzero(dated) >= _LEAST_BOOKINGS:
        leads = sessions.check_ins[dated] - sessions.times[dated] // 86_400
        space = space._replace(lead_days=max(float(np.median(leads)), 1.0))
    return replace(snapshot, models=snapshot.models | {MODEL: space.to_bundle()})
