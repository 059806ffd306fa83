"""What the explore slot really does, from days that are each lived twice.

Two long runs of a marketplace drift apart, and their noise drowns the slot. Within one day the same
travellers come with the same luck, so a twin day without the slot differs only where it mattered.
What a traveller finds in the slot and books on a later day is left out.
"""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from coview.core.intervals import Estimate, ratio_of
from coview.lab.report.newcomers import FIRST_DAYS


def live_twice(site, days, explore_slots):
    """For each day its bookings with the slot and without, and for each new host a table by days
    since joining: still waiting, first booked with the slot, and first booked without."""
    listings = pa.concat_tables(site.simulation.listings()).to_pydict()
    host_of = dict(zip(listings["listing_id"], listings["host_id"], strict=True))
    joined = dict(zip(listings["host_id"], listings["host_since"], strict=True))
    booked = {host_of[x] for day in site.days for x in _booked(day)}
    bookings, hosts = [], {}
    for _ in range(days):
        today, twin = site.simulation.today, copy.copy(site)
        twin.simulation, twin.days = copy.deepcopy(site.simulation), []
        twin.store = site.folder / "twin"  # Its strips stay out of the site's log.
        homes = [
            _booked(each.serve(1, explore_slots=slots))
            for each, slots in ((site, explore_slots), (twin, 0))
        ]
        bookings.append([len(each) for each in homes])
        lucky = [{host_of[x] for x in each} for each in homes]
        for host, since in joined.items():
            if 0 <= (age := (today - since).days) < FIRST_DAYS and host not in booked:
                table = hosts.setdefault(host, np.zeros((3, FIRST_DAYS)))
                table[:, age] = 1, *(host in each for each in lucky)
        booked |= lucky[0]
    return np.array(bookings), np.array(list(hosts.values()))


def bookings_lost(bookings):
    """As a share of those made without the slot."""
    with_slot, without = bookings.T
    return ratio_of(without - with_slot, without, np.arange(len(bookings)))


def days_waited(hosts):
    """Of the first days, with the slot and without, by Kaplan–Meier."""
    waiting, *firsts = hosts.sum(axis=0)
    return (1 - np.array(firsts) / waiting.clip(1)).cumprod(axis=1).sum(axis=1)


def days_saved(hosts):
    def saved(drawn):
        with_slot, without = days_waited(hosts[drawn])
        return without - with_slot

    everyone = np.arange(len(hosts))
    found = stats.bootstrap([everyone], saved, n_resamples=2000, method="percentile", rng=0)
    return Estimate(saved(everyone), *found.confidence_interval)


def _booked(interactions):
    return interactions.filter(pc.field("kind") == "book")["listing_id"].to_pylist()
