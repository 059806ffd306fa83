"""An eligible candidate's score, and what kept it from a slot."""

from collections.abc import Iterator

import numpy as np

from coview.core.parts import Array
from coview.core.ranking import caps
from coview.core.ranking.likeness import LIKE_METRES, LIKE_PRICE_FACTOR
from coview.core.strip.explain.scoreboard import Scoreboard
from coview.v1.similar_pb2 import GetSimilarListingsResponse, Obstacle, ScoreTerm, ScoreTerms


def scored(board: Scoreboard, row: int) -> tuple[ScoreTerms, int]:
    """A survivor's terms and its rank."""
    place = int(np.searchsorted(board.candidates.survivors.rows, row))
    total = board.totals[place]
    named = [ScoreTerm(name=name, value=value) for name, value in board.terms(place).items()]
    return ScoreTerms(total=total, terms=named), 1 + int((board.totals > total).sum())


def skipped_by(
    board: Scoreboard, strip: GetSimilarListingsResponse, limits: caps.Caps, row: int, total: float
) -> list[Obstacle]:
    """What stood in a candidate's way at the first slot that a lower score, or nothing, took."""
    # In the order in which they were chosen.
    numbers = sorted(range(len(strip.listings)), key=lambda at: not strip.listings[at].promoted)
    slots = [strip.listings[at] for at in numbers]
    ids = {board.row_of(slot.listing_id): slot.listing_id for slot in slots}
    # An event may have closed a listing since the strip was filled.
    shown = np.array([one for one in ids if one is not None], np.int32)

    def broken(slots_before: int) -> list[Obstacle]:
        return list(_broken(board, limits, row, shown[:slots_before], ids))

    if twin := broken(0):
        return twin
    lost = [place for place, slot in enumerate(slots) if slot.score < total]
    ranked = [place for place in lost if not (slots[place].explore or slots[place].promoted)]
    if len(slots) < board.query.count:
        return broken(len(slots))
    # Half the market outscores a home drawn at random, and few of them would have had its slot.
    if not lost or (not ranked and (board.totals > total).sum() >= len(slots)):
        return []
    # Caps only tighten, so the last slot that it could have won shows every one that applies.
    place = (ranked or lost)[-1]
    taken = f"slot {numbers[place] + 1}"
    if obstacles := broken(max(place, sum(slot.promoted for slot in slots))):
        return obstacles
    if slots[place].promoted:
        return [Obstacle(name="pin", detail=f"a rule pinned another home to {taken}")]
    if not ranked:
        return [Obstacle(name="explore", detail=f"{taken} was drawn at random")]
    if (
        board.is_out_of_season(row)
        and place < len(shown)
        and not board.is_out_of_season(shown[place])
    ):
        return [Obstacle(name="season", detail=f"{taken} went to a home that is bookable soon")]
    if board.is_implausible(row):
        detail = (
            f"it has another room type, is over {LIKE_METRES / 1000:g} km away, or its price "
            f"differs by a factor of over {LIKE_PRICE_FACTOR}, and like homes were free"
        )
        return [Obstacle(name="unlike", detail=detail)]
    if row not in board.candidates.shortlist.rows:
        detail = "it was not among the best before the guessed price and party were weighed"
        return [Obstacle(name="shortlist", detail=detail)]
    detail = f"{taken} went to a listing less like the earlier ones"
    return [Obstacle(name="diversity", detail=detail)]


def _broken(
    board: Scoreboard, limits: caps.Caps, row: int, shown: Array, ids: dict[int | None, str]
) -> Iterator[Obstacle]:
    facts, anchor = board.facts, board.query.anchor

    def tally(after: Array) -> int:
        return int(caps.open_pool(facts, np.array([row], np.int32), anchor, after, limits).tally[0])

    def those(unit: int) -> str:
        """The earlier slots that add to one count of the tally."""
        alone = tally(shown[:0])
        adding = [one for one in shown[:, None] if (tally(one) - alone) & unit]
        return ", ".join(ids[one[0]] for one in adding)

    crowded = caps.anchor_is_crowded(facts, anchor, shown, limits)
    broken, near = caps.broken_caps(tally(shown), crowded, limits), f"{limits.metres:g} m"
    if broken & caps.TWIN:
        yield Obstacle(name="twin", detail=f"it is a twin of {those(caps.TWIN) or 'the anchor'}")
    if broken & caps.SAME_HOST:
        yield Obstacle(name="host_cap", detail=f"its host already has {those(caps.SAME_HOST)}")
    if broken & caps.NEARBY:
        yield Obstacle(name="nearby_cap", detail=f"{those(caps.NEARBY)} lie within {near} of it")
    if broken & caps.NEAR_ANCHOR:
        detail = f"it is within {near} of the anchor, and {limits.nearby} slots already are"
        yield Obstacle(name="anchor_cap", detail=detail)
