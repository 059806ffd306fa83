"""A report's findings in words, tables and plots."""

from datetime import date

from coview.core.intervals import Estimate
from coview.lab.report.exploration import ExploreCost, ExploreGain
from coview.lab.report.findings import StripFindings
from coview.lab.report.guardrail import Guardrail
from coview.reporting.report import (
    NOT_MEASURED,
    Bars,
    Cell,
    Headline,
    Lines,
    Report,
    Section,
    Table,
    Tone,
)

_FORMATS = {"share": ".2%", "count": ",.0f", "number": ".2f"}
_TONES: dict[str, Tone] = {"ok": "good", "broken": "bad"}
_Row = list[str | Cell]


def describe(findings: StripFindings) -> Report:
    served, activity = findings.served, findings.activity
    strips = f"{findings.strips:,} {findings.surface.replace('_', '-')} strips"
    notes = [f"{strips} from {served.recent}, against {served.baseline}."]
    if str(activity.recent) != str(served.recent):
        notes.append(f"The interactions end on another day, so theirs are from {activity.recent}.")
    notes.append("A guardrail is broken when the whole of its 95% interval is beyond its limit.")
    sections = [
        _guardrails(findings),
        _traffic(findings),
        _pinned(findings),
        _drift(findings),
        _random_slots(findings),
        _explore_slot(findings),
    ]
    present = [section for section in sections if section]
    return Report("Strip report", _headline(findings), notes, present)


def _headline(findings: StripFindings) -> Headline:
    held, total = len(findings.held), len(findings.guardrails)
    if findings.broken:
        return Headline(f"Broken: {'; '.join(each.title for each in findings.broken)}.", "bad")
    if findings.ended:
        return Headline(
            f"A log ends on {findings.ended}, so this week cannot be judged.",
            "bad",
            "Check that strips are being logged and that the interactions are current. To report "
            "on an old log, name its last day with --until.",
        )
    if not held:
        return Headline("No guardrail could be judged.", "faint", f"All {total} lack data.")
    if held < total:
        rest = f"The other {total - held} could not be judged."
        return Headline(f"{held} of {total} guardrails hold, and none is broken.", "good", rest)
    return Headline(f"All {total} guardrails hold.", "good")


def _guardrails(findings: StripFindings) -> Section:
    rows: list[_Row] = [
        [
            each.title,
            Cell(each.status, tone=_TONES.get(each.status, "faint")),
            _figure(each.value, _FORMATS[each.unit]),
            _figure(each.baseline, _FORMATS[each.unit]),
            _limit(each),
        ]
        for each in findings.guardrails
    ]
    advice = list(dict.fromkeys(each.advice for each in findings.broken))
    needs = [
        f"{each.title}: {each.status}; needs {each.needs}."
        for each in findings.guardrails
        if each.needs
    ]
    table = Table(["Guardrail", "Status", "Now", "Before", "Limit"], rows)
    return Section("Guardrails", advice, table, footnotes=needs)


def _limit(guardrail: Guardrail) -> str:
    if guardrail.limit is None:
        return ""
    side = "at most" if guardrail.worse == "higher" else "at least"
    return f"{side} {guardrail.limit:{_FORMATS[guardrail.unit]}}"


def _traffic(findings: StripFindings) -> Section | None:
    days, plots = findings.days, []
    if not days:
        return None
    strips = sum(day.strips for day in days)
    clicked = sum(day.strips * day.click_rate for day in days) / strips
    short = sum(day.strips * day.short_share for day in days) / strips
    if len(days) > 1:
        last = date.fromisoformat(days[-1].day)
        axis = f"days to {last}", [(date.fromisoformat(day.day) - last).days for day in days]
        shares = {"clicked": [day.click_rate for day in days]} if clicked else {}
        shares["short"] = [day.short_share for day in days]
        eligible = {"median": [day.eligible_median for day in days]}
        plots = [
            Lines("Strips a day", *axis, {"strips": [day.strips for day in days]}, percent=False),
            Lines("Share of strips", *axis, shares),
            Lines("Eligible homes", *axis, eligible, percent=False),
        ]
    if curves := findings.exposure_curves:
        plots.append(Lines("Share of slots", "% of homes, most shown first", range(101), curves))
    clicks = f"{clicked:.1%} were clicked" if clicked else "no click is known"
    words = f"Of both periods' {strips:,} strips, {short:.1%} were short and {clicks}."
    return Section("Strips", [words], plots=plots)


def _pinned(findings: StripFindings) -> Section | None:
    if not (pinned := findings.pinned):
        return None
    words = (
        "Rules chose these homes, and the model did not. They are left out of the click rate, "
        "the two measures of exposure and the cost of exploring."
    )
    counts = (
        f"{pinned.slots:,}",
        f"{pinned.share:.1%}",
        f"{pinned.clicks:,}",
        f"{pinned.bookings:,}",
    )
    table = Table(["", "Slots", "Of all slots", "Clicks", "Bookings"], [["Pinned", *counts]])
    return Section("Pinned slots", [words], table)


def _drift(findings: StripFindings) -> Section | None:
    if not findings.drift:
        return None
    words = (
        "Recent sessions against those that the snapshot learned from. A stability index under "
        "0.1 is little change."
    )
    rows: list[_Row] = [
        [
            each.feature,
            _figure(each.psi, ".3f"),
            each.bin,
            f"{each.trained:.1%}",
            f"{each.recent:.1%}",
        ]
        for each in findings.drift
    ]
    table = Table(["Feature", "Index", "Moved most", "In training", "Now"], rows)
    return Section("Drift", [words], table)


def _random_slots(findings: StripFindings) -> Section:
    title, found = "Estimates from the random slots", findings.exploration
    if not found.estimates:
        return Section(title, [f"{NOT_MEASURED.capitalize()}; needs {found.needs}."])
    words = (
        "What a home that the ranker passed over gets in the random slot. Each draw is weighted by "
        "one over its probability, so that it stands for every home that could have been drawn. "
        "If the score is sound, its best third is clicked most."
    )
    rows: list[_Row] = [
        [
            f"{each.pool}: {each.homes}",
            Cell(f"{each.draws:,}", f"worth {each.effective_draws:,.0f}"),
            _figure(each.click_rate, ".2%"),
            _figure(each.booking_rate, ".3%"),
        ]
        for each in found.estimates
    ]
    plots = [
        Bars(
            f"Clicked: {pool}",
            {e.homes: e.click_rate for e in found.estimates if e.pool == pool},
            "all",
        )
        for pool in dict.fromkeys(each.pool for each in found.estimates)
    ]
    return Section(title, [words], Table(["Drawn from", "Draws", "Clicked", "Booked"], rows), plots)


def _explore_slot(findings: StripFindings) -> Section:
    title, found = "What the explore slot costs and brings", findings.exploration
    if found.needs:
        return Section(title, [f"{NOT_MEASURED.capitalize()}; needs {found.needs}."])
    words = [
        _cost(found.cost),
        _gain(found.gain),
        "The cost is a ceiling: most guests who miss a ranked home book another one, and only an "
        "experiment with an arm of explore_slots = 0 shows how many do not. The gain leaves out "
        "the bookings that new hosts lose with that ranked slot.",
    ]
    plots = []
    if gain := found.gain:
        lines = {"as it was": gain.waiting, "with no explore slot": gain.waiting_without}
        days = range(1, gain.of_first_days + 1)
        plots = [Lines("New hosts still waiting for a booking", "days since joining", days, lines)]
    return Section(title, words, plots=plots)


def _cost(cost: ExploreCost | None) -> str:
    if cost is None:
        return f"Cost: {NOT_MEASURED}; needs bookings through the random slot or the one before it."
    share = _figure(cost.lost_share, "+.1%")
    lost = f" The difference is {share} of all bookings." if cost.lost_share else ""
    doubt = " That is within chance of nothing." if cost.lost.low <= 0 <= cost.lost.high else ""
    return (
        f"Cost, at most: 1,000 random slots led to {1000 * cost.explored.value:.2f} bookings, "
        f"and the ranked slots beside them to {1000 * cost.ranked.value:.2f}.{lost}{doubt}"
    )


def _gain(gain: ExploreGain | None) -> str:
    if gain is None:
        return f"Gain: {NOT_MEASURED}; needs new hosts, by host_id and host_since in the listings."
    saved = f", so it saved {_figure(gain.days_saved, '.1f')}" if gain.days_saved else ""
    return (
        f"Gain: of their first {gain.of_first_days} days, {gain.hosts:,} new hosts waited "
        f"{gain.days.value:.1f} for a booking. Without the bookings that began at a random slot "
        f"they would have waited {gain.days_without.value:.1f}{saved}."
    )


def _figure(estimate: Estimate | None, style: str) -> Cell:
    if estimate is None:
        return Cell("")
    value, low, high = (f"{part:{style}}" for part in estimate)
    return Cell(value, f"{low} to {high}" if low != high else "")
