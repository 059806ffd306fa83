"""Skip-gram beside gensim, at equal settings and threads: tokens a second, and hit rate.

    python -m benchmarks.training [DATA_FOLDER]

Speed is measured on made-up sessions, and on real ones if the folder is given. It holds
diginetica/{listings,train,test}.csv.gz. Ours is timed from sessions to unit vectors, and gensim
on `train` alone, in the faster of its two modes: from lists, or from a corpus file. In both, each
pair meets five negatives; in ours the pairs of one view share theirs.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec

from benchmarks.support.report import report
from coview.core.intervals import gain_of
from coview.core.model.blend import unit
from coview.core.model.snapshot import Coviews, Snapshot, market_starts
from coview.indexer.behaviour import skip_gram
from coview.indexer.behaviour.vectors import learn_behaviour
from coview.indexer.inputs.read import read_inputs, read_interactions
from coview.indexer.inputs.settings import InputSettings, ReadingSettings
from coview.indexer.score.ranks import hits
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import SessionSettings, TrainingSettings
from coview.runtime.cores import cores

WIDTH = 32
MARKET = 2_000


def ours(sessions, starts, epochs, threads, **changes):
    """Vectors and seconds. Like gensim, it draws every negative from the whole catalogue."""
    equal = {"objective": "skip-gram", "width": WIDTH, "market_negatives": False}
    settings = TrainingSettings(**equal | changes, epochs=epochs, threads=threads)
    learn_behaviour(sessions[:10], starts, settings)
    start = time.perf_counter()
    vectors = learn_behaviour(sessions, starts, settings)
    return vectors, time.perf_counter() - start


def gensim(sessions, listings, epochs, threads, from_file):
    sentences = [list(map(str, sessions.views(number))) for number in range(len(sessions))]
    model = Word2Vec(
        sg=1,
        vector_size=WIDTH,
        window=skip_gram.WINDOW,
        negative=skip_gram.NEGATIVES,
        alpha=skip_gram.RATE,
        min_count=1,
        sample=0,
        workers=threads,
    )
    model.build_vocab(sentences)
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
        file.flush()
        corpus = {"corpus_file": file.name} if from_file else {"corpus_iterable": sentences}
        start = time.perf_counter()
        model.train(**corpus, total_words=len(sessions.rows), epochs=epochs)
        seconds = time.perf_counter() - start
    vectors = np.zeros((listings, WIDTH), np.float32)
    vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    return unit(vectors), seconds


def made_up(listings, views):
    """Sessions of about eight views within one market, where some listings are far more popular."""
    random = np.random.default_rng(0)
    lengths = 1 + random.geometric(1 / 7, views // 8)
    markets = random.integers(listings // MARKET, size=len(lengths)).repeat(lengths)
    places = random.permutation(MARKET)[(random.random(len(markets)) ** 2 * MARKET).astype(int)]
    sessions = Sessions.of(np.split(markets * MARKET + places, lengths.cumsum()[:-1]))
    return sessions, np.arange(0, listings + 1, MARKET)


def real(folder):
    files = {"listings": folder / "listings.csv.gz", "interactions": folder / "train.csv.gz"}
    with read_inputs(InputSettings(**files)) as inputs:
        listings = inputs.export.listings
        training, _ = prepare_sessions(inputs.interactions, SessionSettings())
    with read_interactions(
        [folder / "test.csv.gz"], listings["listing_id"], ReadingSettings()
    ) as log:
        return listings, training, prepare_sessions(log, SessionSettings())[0]


def speed(name, sessions, starts):
    """Ours makes more passes, as a real build does, since one is too short to time."""
    for threads in sorted({1, cores()}):
        views = len(sessions.rows) / 1e6
        peer = views / min(
            gensim(sessions, starts[-1], 1, threads, mode)[1] for mode in (False, True)
        )
        rate = 8 * views / ours(sessions, starts, 8, threads)[1]
        default = (
            2
            * views
            / ours(sessions, starts, 2, threads, objective="softmax", market_negatives=True)[1]
        )
        yield name, threads, f"{peer:.2f}", f"{rate:.1f}", f"{rate / peer:.1f}x", f"{default:.1f}"


def quality(listings, training, test, epochs=10):
    starts, count = market_starts(listings), listings.num_rows
    cases, nothing = Cases.next_views(test).within_markets(starts), np.zeros(count, np.float32)
    found = {
        name: hits(Snapshot(listings, vectors, nothing, nothing, Coviews.none(count)), cases)
        for name, (vectors, _) in {
            "gensim": gensim(training, count, epochs, cores(), from_file=True),
            "coview, equal settings": ours(training, starts, epochs, cores()),
            "coview, with market negatives": ours(
                training, starts, epochs, cores(), market_negatives=True
            ),
        }.items()
    }
    for name, each in found.items():
        gain = gain_of(each, found["gensim"], cases.sessions)
        yield (
            name,
            f"{each.mean():.1%}",
            f"{gain.low:+.1%} to {gain.high:+.1%}" if name != "gensim" else "",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    rows = [
        *speed("20,000 items, made up", *made_up(20_000, 600_000)),
        *speed("500,000 items, made up", *made_up(500_000, 1_500_000)),
    ]
    if data:
        listings, training, test = real(data / "diginetica")
        rows += speed("Diginetica", training, market_starts(listings))
    headers = ("Sessions", "Threads", "gensim", "coview", "Ratio", "coview's softmax")
    report("Skip-gram, millions of tokens a second", headers, rows)
    if data:
        title = "Diginetica: in-market hit rate at 10 by cosine alone, after 10 epochs"
        report(
            title,
            ("Skip-gram", "Hit rate", "Against gensim, 95%"),
            quality(listings, training, test),
        )


if __name__ == "__main__":
    main()
