"""What each arm's visitors went on to do, from their first exposure."""

from dataclasses import dataclass

from coview.core.errors import MissingDataError
from coview.lab.experiments.statistics import SampleMoments
from coview.lab.logs.logs import DAY, SECOND, LogDatabase, Period, moment

MEASURES = ("bookings", "gross_bookings", "cancellations", "clicks")


@dataclass(frozen=True)
class Outcomes:
    period: Period
    # For each arm, a sample of each of MEASURES.
    arms: dict[str, dict[str, SampleMoments]]
    # The arms that showed no strip to anyone.
    blank: list[str]
    # Visitors left out: those seen in two arms, and those who came after the interactions end.
    mixed: int
    late: int
    # The visitors of those days, whether in the experiment or not.
    everyone: int

    def visitors(self, arm: str) -> int:
        return self.arms[arm]["bookings"].visitors if arm in self.arms else 0


def logged_experiments(logs: LogDatabase) -> dict[str, list[str]]:
    """Each one's arms. The latest experiment comes last."""
    return dict(
        logs.rows("""
            SELECT experiment, list(DISTINCT arm) FROM pages
            WHERE experiment IS NOT NULL AND arm IS NOT NULL GROUP BY 1 ORDER BY max(time)
        """)
    )


def outcomes_of(logs: LogDatabase, experiment: str) -> Outcomes:
    # The first exposure is rounded down, since many logs give whole seconds.
    logs.execute(
        f"""CREATE OR REPLACE TABLE exposed AS
        SELECT who, min(arm) AS arm, min(arm) <> max(arm) AS mixed,
            min(time - time % {SECOND}) AS first, max(time) AS last,
            bool_or(anchor_id IS NOT NULL AND len(listing_ids) > 0) AS shown
        FROM pages WHERE experiment = $experiment AND arm IS NOT NULL GROUP BY who""",
        experiment=experiment,
    )
    first, last = logs.row("SELECT min(first), max(last) FROM exposed")
    # Once the arms are served alike again, more days would only dilute the difference.
    period = Period(first - 1, last + DAY)
    newest = _newest_interaction(logs, period)
    late = f"first > {newest + DAY}"
    moments = ", ".join(f"avg({name}), coalesce(var_samp({name}), 0)" for name in MEASURES)
    rows = logs.rows(
        f"""
        WITH booked AS (
            SELECT who, count(*) AS made, count(cancelled) AS undone
            FROM bookings JOIN exposed USING (who)
            WHERE time BETWEEN first AND {period.end} GROUP BY who),
        clicked AS (
            SELECT s.who, count(*) AS clicked FROM strips s JOIN clicks USING (request_id)
            WHERE experiment = $experiment AND list_contains(listing_ids, listing_id)
            GROUP BY s.who),
        visitors AS (
            SELECT arm, shown, coalesce(made, 0) AS gross_bookings,
                coalesce(undone, 0) AS cancellations, coalesce(made - undone, 0) AS bookings,
                coalesce(clicked, 0) AS clicks
            FROM exposed LEFT JOIN booked USING (who) LEFT JOIN clicked USING (who)
            WHERE NOT (mixed OR {late}))
        SELECT arm, bool_or(shown), count(*), {moments} FROM visitors GROUP BY arm ORDER BY arm
        """,
        experiment=experiment,
    )
    arms = {
        arm: {
            name: SampleMoments(count, *values[2 * place : 2 * place + 2])
            for place, name in enumerate(MEASURES)
        }
        for arm, _, count, *values in rows
    }
    mixed, too_late = logs.row(f"""
        SELECT count(*) FILTER (mixed), count(*) FILTER (NOT mixed AND {late}) FROM exposed
    """)
    everyone = logs.value(f"""
        SELECT count(DISTINCT who) FROM pages
        WHERE visitor_id IS NOT NULL AND (anchor_id IS NOT NULL OR arm IS NOT NULL)
            AND time BETWEEN {first} AND {min(last, newest + DAY)}
    """)
    blank = [arm for arm, shown, *_ in rows if not shown]
    return Outcomes(Period(period.start, last), arms, blank, mixed, too_late, everyone)


def _newest_interaction(logs: LogDatabase, period: Period) -> int:
    """Interactions that cannot be tied to the experiment would pass for a test with no effect."""
    newest: int | None = logs.value("SELECT max(time) FROM interactions")
    if newest is None:
        raise MissingDataError(
            "bookings count from a visitor's first exposure, so the interactions need timestamps. "
            "Pass them with --interactions."
        )
    if newest <= period.start:
        raise MissingDataError(
            f"the interactions end on {moment(newest):%Y-%m-%d at %H:%M} UTC, before the "
            f"experiment began on {moment(period.start + 1):%Y-%m-%d at %H:%M}. Pass newer ones."
        )
    if not logs.has("interactions SEMI JOIN exposed USING (who)"):
        raise MissingDataError(
            "no visitor of the experiment is in the interactions. They must have the visitor_id "
            "or the session_id that the requests had."
        )
    return newest
