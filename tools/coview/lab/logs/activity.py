"""What visitors did: bookings with their cancellations, and clicks with their bookings."""

from coview.lab.logs.logs import DAY, LogDatabase

# A booking is credited to the visitor's last click on its listing, if that was this recent.
CREDIT_DAYS = 7

_NO_INTERACTIONS = """(
    SELECT 0 AS row, 0::BIGINT AS time, '' AS visitor_id, '' AS session_id, '' AS kind,
        NULL::DATE AS check_in, NULL::DATE AS check_out, 0 AS guests, '' AS request_id,
        0::FLOAT AS score
    LIMIT 0)"""
_NO_REVIEWS = "(SELECT 0 AS row, NULL::DATE AS date, 0::FLOAT AS score LIMIT 0)"


def add_activity(logs: LogDatabase, interactions: str | None, reviews: str | None) -> None:
    """Each argument is SQL for a table with the columns of its empty stand-in above."""
    _add_interactions(logs, interactions or _NO_INTERACTIONS)
    logs.execute(f"""
        CREATE VIEW reviews AS
        SELECT row, epoch_us(date::TIMESTAMP) AS time, score FROM {reviews or _NO_REVIEWS}
        WHERE score IS NOT NULL
    """)
    _add_bookings(logs)
    _add_clicks(logs)


def _add_interactions(logs: LogDatabase, source: str) -> None:
    """Where only the session is given, the strip log may know its visitor."""
    visitor = "hashed(visitor_id)"
    if logs.has(f"{source} WHERE visitor_id IS NULL"):
        logs.execute("""
            CREATE TABLE owners AS
            SELECT trim(session_id) AS session_id, arg_min(who, time) AS owner FROM strips
            WHERE session_id IS NOT NULL AND visitor_id IS NOT NULL GROUP BY 1
        """)
        visitor, source = (
            f"coalesce({visitor}, owner)",
            f"{source} LEFT JOIN owners USING (session_id)",
        )
    logs.execute(f"""
        CREATE VIEW interactions AS
        SELECT row, time, coalesce({visitor}, hashed(session_id)) AS who,
            {visitor} IS NOT NULL AS named, kind, check_in, check_out, guests, request_id, score
        FROM {source}
    """)


def _add_bookings(logs: LogDatabase) -> None:
    """A cancellation undoes one booking: the latest that it could mean."""
    logs.execute("""
        CREATE TABLE booking_events AS
        SELECT row_number() OVER () AS id, * FROM (
            SELECT DISTINCT kind, row, time, who, named, check_in, check_out FROM interactions
            WHERE kind IN ('book', 'cancel'));

        CREATE TABLE bookings AS
        WITH booked AS (FROM booking_events WHERE kind = 'book'),
        undone AS (
            SELECT arg_max(b.id, (b.who = c.who, b.time)) AS id, c.time
            FROM booking_events c JOIN booked b USING (row)
            WHERE c.kind = 'cancel' AND b.time <= c.time
                -- With dates on both, they decide: a host or an agent may be the one to cancel.
                AND coalesce(b.check_in = c.check_in, b.who = c.who OR NOT (b.named AND c.named))
            GROUP BY c.id, c.time)
        SELECT * EXCLUDE (kind) FROM booked
        LEFT JOIN (SELECT id, min(time) AS cancelled FROM undone GROUP BY id) USING (id)
    """)


def _add_clicks(logs: LogDatabase) -> None:
    logs.execute(f"""
        CREATE TABLE strip_interactions AS
        SELECT request_id, row, who, time FROM interactions
        WHERE request_id IS NOT NULL AND kind IN ('view', 'save', 'book');

        CREATE TABLE credits AS
        SELECT b.id, b.cancelled, row, arg_max(t.request_id, t.time) AS request_id
        FROM bookings b JOIN strip_interactions t USING (who, row)
        WHERE b.time - t.time BETWEEN 0 AND {CREDIT_DAYS * DAY} GROUP BY ALL;

        CREATE TABLE clicks AS
        SELECT request_id, listing_id, who, coalesce(booked, false) AS booked
        FROM (SELECT request_id, row, min(who) AS who FROM strip_interactions GROUP BY ALL)
        LEFT JOIN (
            SELECT DISTINCT request_id, row, true AS booked FROM credits WHERE cancelled IS NULL
        ) USING (request_id, row)
        JOIN listings USING (row);

        DROP TABLE strip_interactions
    """)
