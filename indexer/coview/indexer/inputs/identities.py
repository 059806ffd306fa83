"""Ids that do not mean what they seem: a zero for "none", and one session id for strangers."""

from collections.abc import Mapping

from coview.indexer.inputs.workspace import Connection, Workspace, literal

# Ids that count from zero have these too.
SMALL_IDS = [str(number) for number in range(100)]


def zero_is_placeholder(rows_by_id: Mapping[str, int]) -> bool:
    """From how many rows have each of SMALL_IDS: whether 0 has far more than any other."""
    others = (rows for name, rows in rows_by_id.items() if name != "0")
    return rows_by_id.get("0", 0) > max(2, 5 * max(others, default=0))


def zero_is_placeholder_in(db: Connection, rows: str, hashes: str) -> bool:
    """The same for a column of hashed ids."""
    if not db.execute(f"FROM {rows} WHERE {hashes} = hash('0') LIMIT 1").fetchall():
        return False
    counts = db.execute(f"""
        SELECT id, count(*) FROM {rows} JOIN (SELECT unnest({SMALL_IDS}) AS id)
        ON {hashes} = hash(id) GROUP BY id
    """).fetchall()
    return zero_is_placeholder(dict(counts))


def with_strangers_apart(db: Connection, workspace: Workspace, rows: str) -> tuple[str, int]:
    """The log with a session for each visitor of a shared id, and how many ids were shared.

    Google Analytics names a session after the second in which it began. A session that only gains
    a visitor, at log-in, has one visitor and stays whole.
    """
    path = literal(workspace.new_file(".parquet"))
    ((shared,),) = db.execute(f"""
        COPY (
            SELECT session, true AS _shared FROM {rows} WHERE session IS NOT NULL
            GROUP BY session HAVING min(visitor) <> max(visitor)
        ) TO {path}
    """).fetchall()
    if not shared:
        return rows, 0
    return (
        f"""(
        SELECT * EXCLUDE (_shared) REPLACE (
            CASE WHEN _shared THEN hash(session, visitor) ELSE session END AS session)
        FROM {rows} LEFT JOIN read_parquet({path}, hive_partitioning = false) USING (session))""",
        shared,
    )
