"""The answer to Explain."""

from coview.core.catalogue.listing import MAX_ID_BYTES
from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.strip.explain.funnel import funnel
from coview.core.strip.explain.ranking import scored, skipped_by
from coview.core.strip.explain.scoreboard import scoreboard_of
from coview.core.strip.fill import caps_for
from coview.core.strip.plan import Plan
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
    filled = recommender.fill(plan)
    steps, obstacles = funnel(plan, candidate_id)
    strip, board = filled.response, scoreboard_of(plan)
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
            home, caps = plan.home, plan.policy.caps
            if plan.legs is None:
                caps = caps_for(home.market.columns, home.filters, plan.query.anchor, caps)
            answer.skipped_by.extend(skipped_by(board, strip, caps, row, terms.total))
    pinned_by = ""
    if answer.shown and (slot := filled.slots.records[answer.slot - 1])["promoted"]:
        pinned_by = plan.rules.favouring[slot["rule"]].rule.name
    if candidate_id:
        answer.rules.extend(_rules(plan, candidate_id, pinned_by))
    answer.summary = _summary(answer, candidate_id, pinned_by)
    return answer


def _rules(plan: Plan, candidate_id: str, pinned_by: str) -> list[str]:
    home, row = plan.home.index.find(candidate_id)
    named = {pinned_by} | {
        each.rule.name
        for search in plan.searches()
        for each in (*plan.rules.hiding, *plan.rules.favouring)
        if search.market is home and not each.rule.pin and each.matches(search, row)
    }
    return [name for name in plan.rules.names if name in named]


def _summary(answer: ExplainResponse, candidate_id: str, pinned_by: str) -> str:
    strip = answer.strip
    if not candidate_id:
        return f"{len(strip.listings)} of {strip.eligible_count:,} eligible listings are shown."
    if not answer.eligible:
        return f"{candidate_id} is not eligible: {'; '.join(x.detail for x in answer.removed_by)}."
    ranks = f"ranks {answer.rank:,} of {strip.eligible_count:,}"
    if answer.shown:
        slot = strip.listings[answer.slot - 1]
        how = "was drawn at random for" if slot.explore else "takes"
        how = f"is pinned by the rule {pinned_by!r} to" if pinned_by else how
        dates = f", from {slot.check_in} to {slot.check_out}" if slot.check_in else ""
        return f"{candidate_id} {ranks} and {how} slot {answer.slot}{dates}."
    if answer.skipped_by:
        return f"{candidate_id} {ranks}, but {'; '.join(x.detail for x in answer.skipped_by)}."
    return f"{candidate_id} is eligible but {ranks}, and the strip has {len(strip.listings)} slots."
