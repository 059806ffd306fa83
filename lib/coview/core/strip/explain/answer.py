"""The answer to Explain."""

import numpy as np

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.strip.explain.funnel import steps
from coview.core.strip.explain.ranking import scored, skipped_by
from coview.core.strip.fill import retrieve
from coview.core.strip.recommender import Recommender
from coview.v1.similar_pb2 import ExplainRequest, ExplainResponse


def explain(
    recommender: Recommender, index: Index, asked: ExplainRequest, memory: bytes | None = None
) -> ExplainResponse:
    if len(asked.request_id) > MAX_ID_BYTES:
        raise InputError(f"request_id may have {MAX_ID_BYTES} characters")
    plan = recommender.plan(index, asked.request, memory, asked.request_id)
    candidate_id, market = asked.candidate_id.strip(), plan.market
    home, row = index.find(candidate_id) if candidate_id else (None, 0)
    strip = recommender.fill(index, plan)
    candidates = retrieve(market.columns, index.links, plan.filters, plan.ask)
    answer = ExplainResponse(strip=strip.response)

    if home is not None and home is not market:
        answer.removed_by.add(name="market", detail=f"it is in {home.name}, not {market.name}")
    remaining = np.ones(market.size, bool)
    answer.funnel.add(name="market", count=len(remaining))
    for step in steps(index, plan):
        remaining &= step.passes[: len(remaining)]
        answer.funnel.add(name=step.name, count=int(remaining.sum()))
        if home is market and not step.passes[row]:
            answer.removed_by.add(name=step.name, detail=step.why(index.listing(candidate_id), row))
    answer.funnel.add(name="shortlist", count=len(candidates.shortlist.rows))
    answer.funnel.add(name="strip", count=strip.shown)

    if home is market and row in candidates.survivors.rows:
        terms, answer.rank = scored(plan, candidates, row)
        answer.score.CopyFrom(terms)
        shown_ids = [slot.listing_id for slot in strip.response.listings]
        answer.eligible, answer.shown = True, candidate_id in shown_ids
        if answer.shown:
            answer.slot = shown_ids.index(candidate_id) + 1
        else:
            policy = recommender.policy(market)
            answer.skipped_by.extend(skipped_by(index, strip, policy, candidates, row, terms.total))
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
