"""Sends the events in the outbox of COVIEW_DATABASE to coview: python relay.py 127.0.0.1:50051"""

import logging
import os
import re
import sys
import time

import grpc
import psycopg

from coview.client import Client


def send_batch(database: psycopg.Connection, coview: Client) -> int:
    """A row is deleted only once coview has acknowledged it. Sending one twice does no harm."""
    rows = database.execute(
        "select id, event from coview_outbox where error is null order by id limit 1000"
    ).fetchall()
    if rows:
        _send(database, coview, rows)
    return len(rows)


def _send(database: psycopg.Connection, coview: Client, rows: list[tuple[int, dict]]) -> None:
    ids = [row_id for row_id, _ in rows]
    try:
        # The row's id is the revision, so the later change to a stay always wins.
        coview.apply_events(event | {"revision": row_id} for row_id, event in rows)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
            raise
        reason = error.details()
    except ValueError as error:  # The client could not even make a message of it.
        reason = str(error)
    else:
        database.execute("delete from coview_outbox where id = any(%s)", [ids])
        return
    # One bad event refuses its whole call, and must not hold back the others.
    if len(rows) > 1:
        _send(database, coview, rows[: len(rows) // 2])
        _send(database, coview, rows[len(rows) // 2 :])
    else:
        logging.error("coview refused outbox row %s: %s", ids[0], reason)
        database.execute("update coview_outbox set error = %s where id = %s", [reason, ids[0]])


def main(*regions: str) -> None:
    if not regions or "COVIEW_DATABASE" not in os.environ:
        sys.exit(__doc__)
    # coview also takes SQLAlchemy's postgresql+psycopg://, which psycopg would refuse and print.
    database_url = re.sub(r"^(\w+)\+\w+://", r"\1://", os.environ["COVIEW_DATABASE"].strip())
    with (
        psycopg.connect(database_url, autocommit=True) as database,
        Client(regions, token=os.environ.get("COVIEW_WRITE_TOKEN")) as coview,
    ):
        database.execute("listen coview_outbox")
        while True:
            try:
                while send_batch(database, coview):
                    pass
                list(database.notifies(timeout=5, stop_after=1))
            except grpc.RpcError as error:
                logging.warning("coview did not take the events, so they wait: %s", error.details())
                time.sleep(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
