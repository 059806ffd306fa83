"""The strip protocol's results in words, tables and plots."""

from coview.indexer.evaluation.baselines import NEIGHBOURS
from coview.indexer.evaluation.ladder import MARKET_COSINE, Ladder, Purpose
from coview.indexer.evaluation.measures import Basis, Measures
from coview.indexer.evaluation.replay import COVIEW, UNCAPPED
from coview.indexer.evaluation.strip import StripResults
from coview.reporting.report import (
    NOT_MEASURED,
    Bars,
    Cell,
    Headline,
    Lines,
    Report,
    Section,
    Table,
    percent,
    who_wins,
)

_MADE_FROM_COVIEW = (UNCAPPED, NEIGHBOURS)
_TARGETS = {"bookings": "the booked listing", "views": "the next listing viewed"}


def strip_report(results: StripResults) -> Report:
    warmth = (
        f"By the target. A cold listing was seen in fewer than {results.cold_sessions} training "
        "sessions, and those never seen are among them. A model finds more of one kind by giving "
        "it more slots, and so can be beaten here by one that is worse over all cases."
    )
    novelty = (
        "Much of what recent views gain is travellers going back to a listing. The targets that "
        "were new to their session show the rest."
    )
    sections = [
        _overall(results),
        _recalls("Warm and cold listings", warmth, results.by_warmth),
        _recalls("New and returning", novelty, results.by_novelty),
        _recalls("Market size", "By the number of listings in the market.", results.by_market_size),
        _left_out(results),
    ]
    if results.ladder:
        sections += [ladder_section(results.ladder), purposes_section(results.ladder)]
    return Report("coview evaluation", _headline(results), results.notes, sections)


def ladder_section(ladder: Ladder) -> Section:
    rungs = {rung.name: rung for rung in ladder.rungs}
    rows = [
        (
            name,
            percent(rung.figures.recall_at_10),
            percent(rung.gain, "+") if rung is not ladder.rungs[0] else "",
            percent(rung.figures.mrr),
            percent(rung.figures.coverage),
            percent(rung.figures.top_share),
            NOT_MEASURED if rung.market_cosine is None else f"{rung.market_cosine:.2f}",
        )
        for name, rung in rungs.items()
    ]
    headers = ("Adding", "Recall at 10", "Gain", "MRR", "Coverage", "Top 1%", "Market cosine")
    last = ladder.rungs[-1].name
    return Section(
        "The ladder",
        [
            f"Each rung adds one decision to those above it. Learned from the first "
            f"{ladder.training_sessions:,} sessions and judged on the last "
            f"{ladder.test_sessions:,}, with no exploration: {_basis(ladder.at_10)}.",
            "Market cosine is the mean cosine of two listings of one market. Near 1, the vectors "
            "have collapsed, and tell little but the market.",
            *_without_gain(ladder),
        ],
        Table(headers, rows, last),
        [
            Bars("Recall at 10", {n: rung.figures.recall_at_10 for n, rung in rungs.items()}, last),
            Bars(
                "The top 1%'s share of slots",
                {name: rung.figures.top_share for name, rung in rungs.items()},
                last,
            ),
        ],
    )


def purposes_section(ladder: Ladder) -> Section:
    def row(purpose: Purpose) -> tuple[str | Cell, ...]:
        ends = purpose.before, purpose.after
        plain = purpose.measure == MARKET_COSINE
        figures = (f"{end:.2f}" if plain else f"{100 * end:.1f}" for end in ends)
        gain = percent(purpose.gain, "+") if purpose.gain else ""
        return purpose.rung, purpose.measure, *figures, gain

    return Section(
        "What each decision is for",
        ["Some decisions serve only some cases, or something other than recall."],
        Table(("Adding", "Measure", "Without", "With", "Gain"), list(map(row, ladder.purposes))),
    )


def _without_gain(ladder: Ladder) -> list[str]:
    gains = {rung.name: rung.gain for rung in ladder.rungs if rung.gain}
    groups = {
        "No change in recall beyond noise": [n for n, x in gains.items() if x.low <= 0 <= x.high],
        "A loss of recall": [name for name, gain in gains.items() if gain.high < 0],
    }
    return [f"{verdict}: {'; '.join(names)}." for verdict, names in groups.items() if names]


def _headline(results: StripResults) -> Headline:
    models = results.overall.models
    leads = {
        name: figures.coview_lead
        for name, figures in models.items()
        if figures.coview_lead and name not in _MADE_FROM_COVIEW
    }
    if not leads:
        needs = "It needs sessions with more than ten eligible listings."
        return Headline("Recall is not measured.", "faint", needs)
    rival = min(leads, key=lambda name: leads[name].value)
    ours, theirs = (percent(models[name].recall_at_10).text for name in (COVIEW, rival))
    detail = (
        f"coview's strip of ten held {_TARGETS[results.targets]} in {ours}% of "
        f"{results.overall.at_10.cases:,} cases, against {theirs}%."
    )
    return who_wins(COVIEW, f"the best baseline, {rival}", leads[rival], detail)


def _overall(results: StripResults) -> Section:
    models = results.overall.models
    rows: list[tuple[str | Cell, ...]] = [
        (
            name,
            *map(percent, (each.recall_at_10, each.recall_at_100, each.mrr)),
            *map(percent, (each.coverage, each.top_share)),
        )
        for name, each in models.items()
    ]
    recalls = {name: each.recall_at_10 for name, each in models.items()}
    plots: list[Bars | Lines] = [Bars("Recall at 10", recalls, COVIEW)]
    if results.recall_curves:
        title = "Recall at k, with over 100 eligible"
        plots.append(Lines(title, "k", range(1, 101), results.recall_curves))
    return Section(
        "All cases",
        [
            f"In per cent, with 95% intervals. At 10: {_basis(results.overall.at_10)}. "
            f"At 100: {_basis(results.overall.at_100)}.",
            "Coverage is the share of eligible listings that some strip showed. Top 1% is the "
            "share of slots that the most shown 1% of them took.",
            "Only coview's first row keeps to the caps on hosts and places, which bind "
            "harder in a strip of a hundred. Attribute neighbours ranks by the cosine of coview's "
            "vectors, giving a listing that nobody viewed the mean of those most like it.",
        ],
        Table(
            ("Model", "Recall at 10", "Recall at 100", "MRR", "Coverage", "Top 1%"), rows, COVIEW
        ),
        plots,
    )


def _recalls(title: str, explanation: str, groups: dict[str, Measures]) -> Section:
    columns = list(groups.values())
    rows: list[list[str | Cell]] = [
        [name, *(percent(group.models[name].recall_at_10) for group in columns)]
        for name in columns[0].models
    ]
    rows.append(["Cases", *(f"{group.at_10.cases:,}" for group in columns)])
    rows.append(
        ["Median eligible", *(f"{group.at_10.median_eligible or 0:,}" for group in columns)]
    )
    plots = [
        Bars(f"Recall at 10: {name}", {n: x.recall_at_10 for n, x in group.models.items()}, COVIEW)
        for name, group in groups.items()
        if group.models[COVIEW].recall_at_10
    ]
    return Section(title, [explanation], Table(("Recall at 10", *groups), rows, COVIEW), plots)


def _left_out(results: StripResults) -> Section:
    counts = results.left_out | {
        "ten or fewer were eligible (at 10, and MRR)": results.overall.at_10.left_out,
        "a hundred or fewer were eligible (at 100)": results.overall.at_100.left_out,
    }
    return Section(
        "Cases left out",
        [f"Of those in {results.test_sessions:,} held-out sessions."],
        Table(("Why", "Cases"), [(reason, f"{count:,}") for reason, count in counts.items()]),
    )


def _basis(basis: Basis) -> str:
    if not basis.cases:
        return "no case had more eligible listings than that"
    return (
        f"{basis.cases:,} cases, with a median of {basis.median_eligible:,} eligible listings "
        f"and a 1st percentile of {basis.least_eligible:,}"
    )
