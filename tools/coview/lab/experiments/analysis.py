"""Reading an experiment: each arm against the control, and whether the test can be trusted."""

from dataclasses import dataclass

from coview.core.errors import InputError, MissingDataError, NotFoundError
from coview.lab.experiments import interference
from coview.lab.experiments.outcomes import MEASURES, Outcomes, logged_experiments, outcomes_of
from coview.lab.experiments.settings import AnalysisSettings
from coview.lab.experiments.statistics import (
    SAMPLE_RATIO_ALPHA,
    Interval,
    TreatmentEffect,
    compare,
    mean_of,
    sample_ratio,
)
from coview.lab.logs.logs import LogDatabase

# With more of the visitors in two arms, leaving them out could bias the result.
_MOST_MIXED = 0.01


@dataclass(frozen=True)
class ArmResult:
    name: str
    visitors: int
    # For each measure. The control has no effects.
    per_visitor: dict[str, Interval]
    effects: dict[str, TreatmentEffect | None]
    # Of bookings per visitor, for sizing the next test.
    std_dev: float


@dataclass(frozen=True)
class SampleRatio:
    expected_shares: dict[str, float]
    visitors: dict[str, int]
    p_value: float
    mismatch: bool


@dataclass(frozen=True)
class Analysis:
    experiment: str
    period: str
    control: str
    # Of each interval. It rises with the number of arms, so that `alpha` holds for them together.
    confidence: float
    arms: list[ArmResult]
    visitors_in_two_arms: int
    visitors_after_interactions_end: int
    # None unless the arms are declared.
    sample_ratio: SampleRatio | None
    interference: list[interference.Interference]
    # Why the result cannot be trusted.
    faults: list[str]


def analyze(logs: LogDatabase, settings: AnalysisSettings) -> Analysis:
    logged = logged_experiments(logs)
    name = _chosen(logged, settings.design.experiment)
    outcomes = outcomes_of(logs, name)
    declared = [arm.name for arm in settings.design.arms]
    control = _control(outcomes, settings.control or next(iter(declared), None))
    names = [
        arm for arm in dict.fromkeys([control, *declared, *outcomes.arms]) if arm in outcomes.arms
    ]
    alpha = settings.alpha / max(1, len(names) - 1)
    ratio = _sample_ratio(outcomes, settings)

    found = list(interference.within(name, outcomes, settings.design.arms, control, settings.alpha))
    if other := _companion(logs, logged, name, settings.against):
        both = {name: outcomes} | other
        found += interference.between(both, names, control, settings.alpha)
    return Analysis(
        experiment=name,
        period=str(outcomes.period),
        control=control,
        confidence=1 - alpha,
        arms=[_result(outcomes, arm, control, alpha) for arm in names],
        visitors_in_two_arms=outcomes.mixed,
        visitors_after_interactions_end=outcomes.late,
        sample_ratio=ratio,
        interference=found,
        faults=_faults(outcomes, declared, ratio),
    )


def _chosen(logged: dict[str, list[str]], name: str | None) -> str:
    if not logged:
        raise MissingDataError(
            "the strip log holds no experiment. Serve with `experiment` and `arms` set, and send "
            "a visitor_id with each request."
        )
    if name is not None and name not in logged:
        raise NotFoundError(f"the strip log has no experiment {name!r}, only {', '.join(logged)}.")
    return name or list(logged)[-1]


def _companion(
    logs: LogDatabase, logged: dict[str, list[str]], name: str, named: str | None
) -> dict[str, Outcomes]:
    """The experiment named, or else the latest other with the same arms, if it can be read."""
    if named == name:
        raise InputError(f"--against must name another experiment than {name!r}.")
    if named:
        return {named: outcomes_of(logs, _chosen(logged, named))}
    alike = [other for other in logged if other != name and {*logged[other]} == {*logged[name]}]
    try:
        return {other: outcomes_of(logs, other) for other in alike[-1:]}
    except MissingDataError:
        return {}


def _control(outcomes: Outcomes, named: str | None) -> str:
    if not outcomes.arms:
        raise MissingDataError("every visitor was seen in two arms. Give each split its own name.")
    control = named or next(
        iter([a for a in outcomes.arms if a == "control"] + outcomes.blank), None
    )
    if control not in outcomes.arms:
        problem = f"the arm {control!r} has no visitors" if control else "no arm is the control"
        raise InputError(f"{problem}. Pass --control with one of: {', '.join(outcomes.arms)}.")
    return control


def _result(outcomes: Outcomes, name: str, control: str, alpha: float) -> ArmResult:
    own, other = outcomes.arms[name], outcomes.arms[control]
    compared = MEASURES if name != control else ()
    return ArmResult(
        name=name,
        visitors=outcomes.visitors(name),
        per_visitor={measure: mean_of(own[measure], alpha) for measure in MEASURES},
        effects={measure: compare(own[measure], other[measure], alpha) for measure in compared},
        std_dev=own["bookings"].variance ** 0.5,
    )


def _sample_ratio(outcomes: Outcomes, settings: AnalysisSettings) -> SampleRatio | None:
    shares = {arm.name: arm.share for arm in settings.design.arms}
    visitors = {name: outcomes.visitors(name) for name in shares}
    if len(shares) < 2 or not any(visitors.values()):
        return None
    p_value = sample_ratio(list(visitors.values()), list(shares.values()))
    return SampleRatio(shares, visitors, p_value, p_value < SAMPLE_RATIO_ALPHA)


def _faults(outcomes: Outcomes, declared: list[str], ratio: SampleRatio | None) -> list[str]:
    faults = []
    if ratio and ratio.mismatch:
        faults.append("the arms' sizes do not match their shares")
    if declared and (strangers := sorted(outcomes.arms.keys() - declared)):
        faults.append(f"the log has arms that the settings lack ({', '.join(strangers)})")
    if outcomes.mixed > _MOST_MIXED * sum(map(outcomes.visitors, outcomes.arms)):
        faults.append(f"{outcomes.mixed:,} visitors were seen in two arms")
    return faults
