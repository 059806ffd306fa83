"""Hit rate at 10 on real sessions, through the served path, beside gensim, implicit and counting.

    python -m benchmarks.quality DATA_FOLDER [--only NAME] [--reuse-stores] [--quick]

The folder holds diginetica/{listings,train,test}.csv.gz and
online-retail/{listings,interactions}.csv.gz. Fitting the peers takes minutes,
so they are kept in the folder --work.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.support import recommenders
from benchmarks.support.report import report
from coview.cli.output import progress
from coview.core.catalogue.export import Export
from coview.core.intervals import gain_of, ratio_of, share_of
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.strip.settings import StripSettings
from coview.indexer.build import build
from coview.indexer.evaluation.baselines import by_counts, count_near
from coview.indexer.evaluation.replay import COVIEW, replay
from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import BuildSettings, SessionSettings
from coview.reporting.report import percent
from coview.storage.releases import Store

STRIPS = {COVIEW: StripSettings(explore_slots=0)}
PUBLISHED_ONLINE_RETAIL = 26.3


def diginetica(data, work, options):
    """Every step of a test session from one item to another of its category."""
    export, snapshot = built(data / "listings.csv.gz", data / "train.csv.gz", work, options)
    training, test = (read(data / f"{name}.csv.gz", export) for name in ("train", "test"))
    hits, sessions = contest(export, snapshot, training, test, training.split(0.03), work, options)
    print_hits("Diginetica: in-market hit rate at 10, from the anchor alone", hits, sessions)


def online_retail(data, work, options):
    """Each history's last item, from the one before. A repeat of the anchor is a miss."""
    database = duckdb.connect()
    log = database.read_csv(str(data / "interactions.csv.gz"), all_varchar=True)
    database.register("log", log.select("*, row_number() over () as place").to_arrow_table())
    database.execute(
        """create view histories as select *, count(*) over (partition by session_id) as length,
        row_number() over (partition by session_id order by place desc) as from_end from log"""
    )
    parts = {"train": "from_end > 1 or length = 1", "test": "from_end <= 2 and length > 1"}
    for name, rows in parts.items():
        query = f"select session_id, listing_id from histories where {rows} order by place"
        database.sql(query).write_csv(str(work / f"{name}.csv"))
    export, snapshot = built(data / "listings.csv.gz", work / "train.csv", work, options)
    training, test = (read(work / f"{name}.csv", export) for name in parts)

    is_last = np.zeros(len(training.rows), bool)
    is_last[training.starts[1:] - 1] = True
    endings = Sessions.of(training.views(number)[-2:] for number in range(len(training)))
    tuning_split = training.keeping(~is_last), endings
    hits, _ = contest(export, snapshot, training, test, tuning_split, work, options)
    repeats = int((test.lengths == 1).sum())
    hits = {name: np.append(found, np.zeros(repeats, bool)) for name, found in hits.items()}
    histories = np.arange(len(hits[COVIEW]))
    print_hits("Online Retail: hit rate at 10 on each history's last item", hits, histories)
    share = 100 * repeats / len(histories)
    print(
        f"The published tuned skip-gram has {PUBLISHED_ONLINE_RETAIL}. It counts a repeat of the "
        f"anchor as a hit, which would add {share:.1f} to each figure above."
    )


def built(listings, interactions, work, options):
    folder = work / "store"
    if not (options.reuse_stores and folder.exists()):
        shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        build(BuildSettings(listings=listings, interactions=interactions, store=str(folder)))
        print(f"\nBuilt {work.name} with default settings in {time.perf_counter() - start:.0f} s")
    store = Store(folder)
    export, snapshot = store.current()
    return (
        Export.from_bundle(store.exports.read(export)),
        Snapshot.from_bundle(store.snapshots.read(snapshot)),
    )


def read(path, export):
    with read_interactions([path], export.listings["listing_id"], ReadingSettings()) as log:
        return prepare_sessions(log, SessionSettings(), window=False)[0]


def contest(export, snapshot, training, test, tuning_split, work, options):
    """Each model's hits on the same cases, and the session of each case."""
    listings, starts = len(export.listings), market_starts(export.listings)
    early, late = tuning_split
    tuning = Cases.next_views(late).within_markets(starts).at_most(5000)

    def judge(scorer):
        found = 0
        for anchor, target in zip(tuning.anchors, tuning.targets, strict=True):
            market = np.searchsorted(starts, anchor, "right")
            rows = np.setdiff1d(np.arange(*starts[market - 1 : market + 1]), anchor, True)
            found += target in rows[np.argsort(-scorer(anchor, rows))[:10]]
        return found

    fits = {
        "gensim, defaults": lambda: recommenders.default_gensim(training, listings),
        "gensim, tuned": lambda: recommenders.tuned_gensim(training, listings, early, judge),
        "implicit, tuned": lambda: recommenders.tuned_implicit(training, listings, early, judge),
    }
    cases, seen = Cases.next_views(test).within_markets(starts), training.tally(listings)
    others = {"counting": by_counts(count_near(training, cases.anchors, listings), seen)}
    for name, fit in fits.items():
        kept = work / f"{name.replace(', ', '-')}.npz"
        if not kept.exists():
            if options.quick:
                continue
            progress(f"Fitting {name}")
            np.savez(kept, **fit())
        model = dict(np.load(kept))
        print(f"{name}: {model['settings']}")
        others[name] = recommenders.scorer_of(model, seen)
    others["popularity"] = lambda _, rows: seen[rows]
    played = replay(export, snapshot, test, cases, STRIPS, others)
    return {name: played.hits(name) for name in played.answers}, played.cases.sessions


def print_hits(title, hits, sessions):
    rows = [(COVIEW, percent(share_of(hits[COVIEW], sessions)), "", "")]
    for name, theirs in hits.items():
        if name != COVIEW:
            ratio = "{:.3f}x ({:.3f} to {:.3f})".format(*ratio_of(hits[COVIEW], theirs, sessions))
            gain = percent(gain_of(hits[COVIEW], theirs, sessions), "+")
            rows.append((name, percent(share_of(theirs, sessions)), gain, ratio))
    headers = ("Model", "Hit rate, % (95% interval)", "coview's lead", "coview's ratio")
    report(f"{title}, {len(sessions):,} cases", headers, rows)


def main():
    benchmarks = {"diginetica": diginetica, "online-retail": online_retail}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=benchmarks)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "coview-quality"))
    parser.add_argument("--reuse-stores", action="store_true", help="Keep the last run's builds.")
    parser.add_argument("--quick", action="store_true", help="Leave out peers not yet fitted.")
    options = parser.parse_args()
    for name in [options.only] if options.only else benchmarks:
        (options.work / name).mkdir(parents=True, exist_ok=True)
        benchmarks[name](options.data / name, options.work / name, options)


if __name__ == "__main__":
    main()
