"""Do arms compete for homes? If so, a treatment's lift shrinks as its share of visitors grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from coview.core.strip.settings import Arm
from coview.lab.experiments.outcomes import Outcomes
from coview.lab.experiments.statistics import Interval, SampleMoments, compare, gap_between

# Shares closer than this factor would show too little of any competition.
LEAST_RATIO = 3


@dataclass(frozen=True)
class TreatmentAtShare:
    """A treatment at one share of all visitors."""

    experiment: str
    arm: str
    share: float
    lift: Interval


@dataclass(frozen=True)
class Interference:
    small: TreatmentAtShare
    large: TreatmentAtShare
    # The small share's lift less the large one's.
    gap: Interval
    found: bool


def within(
    experiment: str, outcomes: Outcomes, arms: Sequence[Arm], control: str, alpha: float
) -> Iterator[Interference]:
    """Arms of one experiment that differ only in their shares."""
    treated = [arm for arm in arms if arm.name != control and arm.name in outcomes.arms]
    for pair in combinations(sorted(treated, key=lambda arm: arm.share), 2):
        first, second = (arm.model_dump(exclude={"name", "share"}) for arm in pair)
        small, large = (_at_share(experiment, outcomes, arm.name, control, alpha) for arm in pair)
        if first == second and small and large and _far_apart(small, large):
            # The two lifts share a control, whose noise cancels in their difference.
            one, other = (_bookings(outcomes, arm.name) for arm in pair)
            if effect := compare(one, other, alpha):
                gap = effect.difference.in_units_of(_bookings(outcomes, control).mean)
                yield Interference(small, large, gap, effect.significant)


def between(
    experiments: dict[str, Outcomes], arms: Sequence[str], control: str, alpha: float
) -> Iterator[Interference]:
    """Arms of the same name in two experiments."""
    for arm in (arm for arm in arms if arm != control):
        one, other = (
            _at_share(*experiment, arm, control, alpha) for experiment in experiments.items()
        )
        if one and other:
            small, large = sorted((one, other), key=lambda dose: dose.share)
            if _far_apart(small, large):
                gap = gap_between(small.lift, large.lift, alpha)
                yield Interference(small, large, gap, gap.excludes_zero)


def _at_share(
    experiment: str, outcomes: Outcomes, arm: str, control: str, alpha: float
) -> TreatmentAtShare | None:
    if not {arm, control} <= outcomes.arms.keys():
        return None
    effect = compare(_bookings(outcomes, arm), _bookings(outcomes, control), alpha)
    if effect is None or effect.lift is None:
        return None
    return TreatmentAtShare(
        experiment, arm, outcomes.visitors(arm) / outcomes.everyone, effect.lift
    )


def _bookings(outcomes: Outcomes, arm: str) -> SampleMoments:
    return outcomes.arms[arm]["bookings"]


def _far_apart(small: TreatmentAtShare, large: TreatmentAtShare) -> bool:
    return large.share >= LEAST_RATIO * small.share
