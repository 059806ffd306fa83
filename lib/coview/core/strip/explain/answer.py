"""The answer to Explain."""

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.strip.explain.funnel import funnel
from coview.core.strip.explain.ranking import scored, skipped_by
from coview.core.strip.explain.scoreboard import scoreboard_of
from coview.core.strip.recommender import Recommender
from coview.core.strip.request import read_request
from coview.v1.similar_pb2 import ExplainRequest, ExplainResponse


def explain(
    recommender: Recommender, index: Index, asked: ExplainRequest, memory: bytes | None = None
) -> ExplainResponse:
    if len(asked.request_id) > MAX_ID_BYTES:
        raise InputError(f"request_id may have {MAX_ID_BYTES} characters")
    plan = recommender.plan(index, read_request(index, asked.request, memory), asked.request_id)
    candidate_id = asked.candidate_id.strip()
    steps, obstacles = funnel(plan, candidate_id)
    strip, board = recommender.fill(plan).response, scoreboard_of(plan)
    answer = ExplainResponse(strip=strip, funnel=steps, removed_by=obstacles)
    answer.funnel.add(name="shortlist", count=len(board.candidates.shortlist.rows) if board else 0)
    answer.funnel.add(name="strip", count=len(strip.listings))

    if board and candidate_id and (row := board.row_of(candidate_id)) is not None:
        terms, answer.rank = scored(board, row)
        answer.score.CopyFrom(terms)
        shown_ids = [slot.listing_id for slot in strip.listings]
        answer.eligible, answer.shown = True, candidate_id in shown_ids
        if answer.shown:
            answer.slot = shown_ids.index(candidate_id) + 1
        else:
            caps = plan.policy.caps
            answer.skipped_by.extend(skipped_by(board, strip, caps, row, terms.total))
    answer.summary = _summary(answer, candidate_id)
    return answer


def _summary(answer: ExplainResponse, candidate_id: str) -> str:
    strip = answer.strip
    if not candidate_id:
        return f"{len(strip.listings)} of {strip.eligible_count:,} eligible listings are shown."
    if not answer.eligible:
        return f"{candidate_id} is not eligible: {'; '.join(x.detail for x in answer.removed_by)}."
    ranks = f"ranks {answer.rank:,} of {strip.eligible_count:,}"
    if answer.shown:
        how = "was drawn at random for" if strip.listings[answer.slot - 1].explore else "takes"
        return f"{candidate_id} {ranks} and {how} slot {answer.slot}."
    if answer.skipped_by:
        return f"{candidate_id} {ranks}, but {'; '.join(x.detail for x in answer.skipped_by)}."
    return f"{candidate_id} is eligible but {ranks}, and the strip has {len(strip.listings)} slots."
