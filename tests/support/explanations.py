"""Does Explain agree with the strip that was served, and with the oracle?"""

import math
from itertools import pairwise

FILTERS = (
    *("listed", "nights", "stay_rules", "bookable_soon"),
    *("guests", "price", "amenities", "excluded"),
)
CAPS = ("twin", "host_cap", "nearby_cap", "anchor_cap")
# The oracle knows no scores, so of these it can only say that no cap was the cause.
OTHERS = ("diversity", "explore", "season", "shortlist", "unlike")
FATES = ("shown", "outranked", "market", *FILTERS, *CAPS, "diversity", "explore")


class Judge:
    """Of the explanations of one served strip."""

    def __init__(self, oracle, question, served):
        self.oracle, self.question, self.served = oracle, question, served
        self.anchor, self.funnel = oracle.homes[question.anchor], oracle.funnel(question)
        self.strip = [oracle.homes[slot.listing_id] for slot in served.listings]

    def candidates(self, rng, rivals=()):
        """A home that is shown, one that is not, and one for each filter and each cap. One more
        comes from `rivals`, which may have missed a slot narrowly."""
        stages = [self.oracle.homes.values(), *self.funnel.values(), self.strip]
        stages = [{home.id for home in stage} for stage in stages]
        groups = [sorted(stages[-1]), *(sorted(more - fewer) for more, fewer in pairwise(stages))]
        capped = {cap: [] for cap in CAPS}
        for id in rng.sample(groups[-1], min(200, len(groups[-1]))):
            for cap in self.oracle.caps(self.oracle.homes[id], self.strip, self.question):
                capped[cap].append(id)
        groups += [*capped.values(), [id for id in rivals if id not in stages[-1]]]
        return [self.oracle.homes[rng.choice(ids)] for ids in groups if ids]

    def faults(self, home, answer):
        """Each begins with the part of the answer that is wrong."""
        if answer.strip.listings != self.served.listings:
            yield "strip is not the one served"
        counts = {name: len(left) for name, left in self.funnel.items()}
        counts["shortlist"] = min(counts["excluded"], max(100, 2 * self.question.count))
        counts["strip"] = len(self.strip)
        if [(step.name, step.count) for step in answer.funnel] != list(counts.items()):
            yield f"funnel should be {counts}"

        stops = self._stops(home)
        slot = self.strip.index(home) + 1 if home in self.strip else 0
        if (answer.eligible, answer.shown, answer.slot) != (not stops, slot > 0, slot):
            yield f"fate should be slot {slot}, with {stops}"
        said = {obstacle.name: obstacle.detail for obstacle in answer.removed_by}
        wording = {name: words.split(", ") for name, words in stops.items() if words is not True}
        if self.question.flexible_days:  # Each shift may fail in its own way.
            if bool(said) != bool(stops):
                yield f"removed_by should be like {stops}"
        elif list(said) != list(stops) or not all(
            words in said[name] for name in wording for words in wording[name]
        ):
            yield f"removed_by should be {stops}"
        if answer.eligible:
            yield from self._score_faults(answer, slot)
        if answer.eligible and not slot:
            yield from self._cap_faults(home, answer)
        elif answer.skipped_by:
            yield "skipped_by should be empty"

    def _stops(self, home):
        within_days, _, offers = self.oracle.search(self.question)
        stay = offers.get(home.id, (self.question.check_in, self.question.check_out))
        filters = self.oracle.filters(self.question, stay, within_days)
        stops = {name: words for name, stop in filters.items() if (words := stop(home))}
        # A home that is not on offer in the market is put to no other filter.
        return next(({x: stops[x]} for x in ("market", "listed") if x in stops), stops)

    def _score_faults(self, answer, slot):
        total, scores = answer.score.total, [each.score for each in self.served.listings]
        if not math.isclose(total, sum(term.value for term in answer.score.terms), abs_tol=1e-4):
            yield "score is not the sum of its terms"
        if slot and total != scores[slot - 1]:
            yield f"score should be {scores[slot - 1]}"
        better, worse = sum(x > total for x in scores), sum(x < total for x in scores)
        if not better < answer.rank <= self.served.eligible_count - worse:
            yield f"rank should leave room for {better} better slots and {worse} worse"

    def _cap_faults(self, home, answer):
        """What barred the first slot that its score would have won must be named, and whatever is
        named must be true of the finished strip."""
        # A random slot would otherwise have gone to one of the best, whatever was drawn.
        best = answer.rank <= self.question.count
        scores = [x.score if best or not x.explore else math.inf for x in self.served.listings]
        scores += [-math.inf] * (self.question.count - len(scores))
        won = next((place for place, x in enumerate(scores) if x < answer.score.total), None)
        said = {obstacle.name: obstacle.detail for obstacle in answer.skipped_by}
        needed, true = (
            self.oracle.caps(home, earlier, self.question)
            for earlier in (self.strip[: won or 0], self.strip)
        )
        if self.anchor in needed.get("twin", ()):
            needed = {"twin": [self.anchor]}
        elif bool(said) != (won is not None):
            yield f"skipped_by does not fit a score that would win place {won}"
        if not needed.keys() <= said.keys() <= {*true, *OTHERS}:
            yield f"skipped_by should have {list(needed)}, and no cap but {list(true)}"
        for cap in said.keys() & true.keys() - {"anchor_cap"}:
            words = set(said[cap].replace(",", "").split())
            named = {other.id for other in self.strip} & words
            least, most = ({x.id for x in caps.get(cap, ())} for caps in (needed, true))
            if not least - {self.anchor.id} <= named <= most:
                yield f"skipped_by should name {least} for {cap}"
