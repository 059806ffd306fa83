"""What an engineer would otherwise use to find similar items. Each gives a vector for every row.

Tuning tries each candidate on the training sessions alone, with `judge`.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from coview.core.model.blend import unit
from coview.indexer.evaluation.baselines import by_cosine, by_counts

_EXPONENTS = (0.75, 0.25, -0.25)
_FIRST_EPOCHS, _MOST_EPOCHS = 5, 40


class _Trial(NamedTuple):
    score: float
    table: str
    settings: dict


def default_gensim(sessions, listings):
    return {"vectors": unit(_skip_gram(sessions, listings)["input"]), "settings": "sg=1"}


def tuned_gensim(sessions, listings, early, judge):
    """First the exponent of the negatives' distribution, then twice the epochs while that helps."""

    def tried(**changes):
        settings = {"vector_size": 48, "min_count": 1, "sample": 0, "window": 5} | changes
        tables = _skip_gram(early, listings, **settings)
        scores = {name: judge(by_cosine(unit(vectors))) for name, vectors in tables.items()}
        return _Trial(max(scores.values()), max(scores, key=scores.get), settings)

    trials = [tried(epochs=_FIRST_EPOCHS, ns_exponent=exponent) for exponent in _EXPONENTS]
    best = max(trials, key=lambda trial: trial.score)
    while best.settings["epochs"] < _MOST_EPOCHS:
        longer = tried(**best.settings | {"epochs": 2 * best.settings["epochs"]})
        if longer.score <= best.score:
            break
        best = longer
    vectors = unit(_skip_gram(sessions, listings, **best.settings)[best.table])
    return {"vectors": vectors, "settings": f"{best.settings}, {best.table} vectors"}


def tuned_implicit(sessions, listings, early, judge):
    from implicit import als, nearest_neighbours, utils

    # Its own weightings return the format that it then warns of.
    warnings.simplefilter("ignore", utils.ParameterWarning)

    def factors(log):
        model = als.AlternatingLeastSquares(64, regularization=1.0, alpha=20, random_state=0)
        model.fit(_matrix(log, listings), show_progress=False)
        return {"vectors": unit(model.item_factors)}

    def neighbours(kind):
        def fit(log):
            model = kind(K=200)
            model.fit(_matrix(log, listings).astype(np.float64), show_progress=False)
            found = model.similarity
            return {"data": found.data, "indices": found.indices, "indptr": found.indptr}

        return fit

    candidates = {
        "ALS, 64 factors": factors,
        "BM25 neighbours": neighbours(nearest_neighbours.BM25Recommender),
        "TF-IDF neighbours": neighbours(nearest_neighbours.TFIDFRecommender),
        "cosine neighbours": neighbours(nearest_neighbours.CosineRecommender),
    }
    seen = early.tally(listings)
    with threadpool_limits(1, "blas"):
        best = max(candidates, key=lambda name: judge(scorer_of(candidates[name](early), seen)))
        return candidates[best](sessions) | {"settings": best}


def scorer_of(model, seen):
    if "vectors" in model:
        return by_cosine(model["vectors"])
    parts = model["data"], model["indices"], model["indptr"]
    return by_counts(sparse.csr_array(parts, (len(seen), len(seen))), seen)


def _skip_gram(sessions, listings, **settings):
    """Its input vectors, and two usual refinements. A listing that it lacks is all zeros."""
    from gensim.models import Word2Vec

    sentences = [sessions.views(number).tolist() for number in range(len(sessions))]
    model = Word2Vec(sentences, sg=1, **settings)
    inputs, both = model.wv.vectors, model.wv.vectors + model.syn1neg
    learned = {"input": inputs, "centred": inputs - inputs.mean(0), "summed": both - both.mean(0)}
    tables = {name: np.zeros((listings, model.vector_size), np.float32) for name in learned}
    for name, vectors in learned.items():
        tables[name][model.wv.index_to_key] = vectors
    return tables


def _matrix(sessions, listings):
    views = np.ones(len(sessions.rows), np.float32), (sessions.owners, sessions.rows)
    return sparse.csr_matrix(views, (len(sessions), listings)).sign()
