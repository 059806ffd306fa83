"""An experiment's analysis in words, tables and plots."""

from coview.lab.experiments.analysis import Analysis, ArmResult
from coview.lab.experiments.interference import TreatmentAtShare
from coview.lab.experiments.statistics import Interval
from coview.reporting.report import (
    NOT_MEASURED,
    Bars,
    Cell,
    Headline,
    Report,
    Section,
    Table,
    tone_of,
)

_NEEDS = {
    "bookings": "these visitors' bookings in the interactions (kind `book`)",
    "clicks": "interactions with their strip's request_id",
    "cancellations": "their cancellations in the interactions (kind `cancel`)",
}


def describe(analysis: Analysis) -> Report:
    notes = [
        f"Exposures from {analysis.period}. A visitor's bookings count from their first exposure "
        "until a day after the experiment's last, unless they were cancelled.",
        f"Intervals are {analysis.confidence:.1%}, and hold for one reading at the planned size. "
        "Stopping when a result first looks good makes false wins far likelier.",
    ]
    if mixed := analysis.visitors_in_two_arms:
        notes.append(f"Left out: {mixed:,} visitors who were seen in two arms.")
    if late := analysis.visitors_after_interactions_end:
        notes.append(f"Left out: {late:,} visitors who came after the interactions end.")
    sections = [
        _measure(analysis, "bookings", "Bookings per visitor", "The measure that decides."),
        _measure(
            analysis,
            "clicks",
            "Clicks per visitor",
            "A diagnostic only: clicks on the strip can rise while bookings just move about.",
        ),
        _measure(analysis, "cancellations", "Cancellations per visitor", "Of the same bookings."),
        _sample_ratio(analysis),
        _interference(analysis),
    ]
    title = f"Experiment {analysis.experiment}"
    return Report(title, _headline(analysis), notes, sections)


def _headline(analysis: Analysis) -> Headline:
    control, arms = analysis.control, analysis.arms[1:]
    if analysis.faults:
        return Headline(f"Do not trust this result: {'; '.join(analysis.faults)}.", "bad")
    if not arms:
        return Headline(f"Only {control} has visitors, so nothing is compared.", "faint")
    detail = " ".join(_finding(arm, control) for arm in arms)
    gains = {
        arm.name: effect.difference.value
        for arm in arms
        if (effect := arm.effects["bookings"]) and effect.significant
    }
    if winners := [name for name, gain in gains.items() if gain > 0]:
        verb = "beats" if len(winners) == 1 else "beat"
        return Headline(f"{' and '.join(winners)} {verb} {control}.", "good", detail)
    if gains:
        return Headline(f"{control} beats {' and '.join(gains)}.", "bad", detail)
    return Headline(f"No arm clearly beats {control}, or loses to it.", "faint", detail)


def _finding(arm: ArmResult, control: str) -> str:
    bookings, clicks = arm.effects["bookings"], arm.effects["clicks"]
    if bookings is None or not (bookings.lift or bookings.significant):
        return f"There are too few bookings to compare {arm.name} with {control}."
    lift = _lift(bookings.lift) if bookings.lift else f"{bookings.difference.value:+.4f} each"
    if bookings.significant:
        way = "raises" if bookings.difference.value > 0 else "lowers"
        return f"Against {control}, {arm.name} {way} bookings per visitor: {lift}."
    more_clicks = clicks and clicks.significant and clicks.difference.value > 0
    what = "gets more clicks, but shows" if more_clicks else "shows"
    return f"Against {control}, {arm.name} {what} no clear change in bookings per visitor: {lift}."


def _measure(analysis: Analysis, measure: str, title: str, remark: str) -> Section:
    if not any(arm.per_visitor[measure].value for arm in analysis.arms):
        return Section(title, [f"{NOT_MEASURED.capitalize()}. It needs {_NEEDS[measure]}."])
    rows: list[list[str | Cell]] = []
    bars = {}
    for arm in analysis.arms:
        mean, effect = arm.per_visitor[measure], arm.effects.get(measure)
        level = Cell(f"{mean.value:.4f}", f"{max(0, mean.low):.4f} to {mean.high:.4f}")
        lift: str | Cell = ""
        if effect and effect.lift:
            low, high = effect.lift.low, effect.lift.high
            tone = tone_of(-high, -low) if measure == "cancellations" else tone_of(low, high)
            lift = _lift(effect.lift)._replace(tone=tone)
        p_value = _chance(effect.p_value) if effect else ""
        rows.append([arm.name, f"{arm.visitors:,}", level, lift, p_value])
        bars[arm.name] = (mean.value, max(0, mean.low), mean.high)
    table = Table(["Arm", "Visitors", "Per visitor", "Lift", "p"], rows)
    leader = max(bars, key=lambda name: bars[name])
    plots = [Bars(title, bars, leader, percent=False)] if measure == "bookings" else []
    return Section(title, [remark], table, plots)


def _sample_ratio(analysis: Analysis) -> Section:
    title, ratio = "Sample ratio", analysis.sample_ratio
    if ratio is None:
        need = "It needs the shares: set `experiment` and `arms` as the server had them."
        return Section(title, [f"{NOT_MEASURED.capitalize()}. {need}"])
    visitors, shares = sum(ratio.visitors.values()), sum(ratio.expected_shares.values())
    rows = [
        [name, f"{share / shares:.2%}", f"{ratio.visitors[name] / visitors:.2%}"]
        for name, share in ratio.expected_shares.items()
    ]
    finding = (
        "The arms do not match their shares. Look for errors or lost strips in one arm, or for "
        "shares that changed under one name"
        if ratio.mismatch
        else "The arms match their shares"
    )
    words = f"{finding} (p: {_chance(ratio.p_value)})."
    return Section(title, [words], Table(["Arm", "Expected", "Seen"], rows))


def _interference(analysis: Analysis) -> Section:
    title, pairs = "Interference", analysis.interference
    if not pairs:
        need = (
            "It needs one treatment at a small and at a large share, such as 5% and 50%: in two "
            "experiments with the same arms, or in two arms of this one."
        )
        return Section(title, [f"{NOT_MEASURED.capitalize()}. {need}"])
    words = [
        "The lift depends on the share. If it is smaller at the large one, the arms compete for "
        "the same homes, and a full launch would gain less again."
        if any(pair.found for pair in pairs)
        else "The lift is not clearly different at the small and the large share."
    ]
    if any(pair.small.experiment == pair.large.experiment for pair in pairs):
        words.append(
            "Arms that run together draw on the same homes, which hides their competition. "
            "Running the two shares in turn shows it."
        )
    rows: list[list[str | Cell]] = [
        [
            *(_at_share(pair.small), _lift(pair.small.lift)),
            *(_at_share(pair.large), _lift(pair.large.lift), _lift(pair.gap)),
        ]
        for pair in pairs
    ]
    return Section(title, words, Table(["Small", "Lift", "Large", "Lift", "Gap"], rows))


def _at_share(dose: TreatmentAtShare) -> str:
    return f"{dose.experiment}: {dose.arm} at {dose.share:.0%}"


def _lift(lift: Interval) -> Cell:
    return Cell(f"{lift.value:+.1%}", f"{lift.low:+.1%} to {lift.high:+.1%}")


def _chance(p_value: float) -> str:
    return "under 0.001" if p_value < 0.001 else f"{p_value:.3f}"
