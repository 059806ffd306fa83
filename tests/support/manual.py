"""Taking examples from the manual's pages, and the files that they need."""

import csv
import gzip
import re
import shlex
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.catalogue import TODAY

ROOT = Path(__file__).parents[2]
IDS = ["42", "815", "1042", "4711", *map(str, range(5000, 5056))]


def write_city():
    """The files that the tutorial starts from, in Inside Airbnb's layout."""
    listings = [["id", "latitude", "longitude", "price", "accommodates", "room_type"]]
    listings += [
        [id, 42.3 + n / 200, -71.1, f"${100 + n}.00", 4, "Entire home/apt"]
        for n, id in enumerate(IDS)
    ]
    calendar = [["listing_id", "date", "available"]]
    calendar += [[id, TODAY + timedelta(days=day), "t"] for id in IDS for day in range(120)]
    for name, rows in ("listings", listings), ("calendar", calendar):
        with gzip.open(f"{name}.csv.gz", "wt", newline="") as file:
            csv.writer(file).writerows(rows)
    views = [
        {"session_id": str(session), "listing_id": IDS[(7 * session + step) % len(IDS)]}
        for session in range(600)
        for step in range(4)
    ]
    Path("events").mkdir()
    pq.write_table(pa.Table.from_pylist(views), "events/july.parquet")


def examples(page, language, names=None):
    """A page's blocks of code, with the placeholders in `names` filled in."""
    text = page.read_text()
    if names:
        text = re.sub("|".join(map(re.escape, names)), lambda x: str(names[x[0]]), text)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(blocks, first_word):
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    chosen = [line for line in lines if line.startswith(f"{first_word} ")]
    return [shlex.split(line, comments=True)[1:] for line in chosen]
