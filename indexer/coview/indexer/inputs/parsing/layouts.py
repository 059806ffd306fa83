"""CSV, JSON Lines and Parquet, each as a relation of cells under the names in its header."""

import csv
import glob
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow.parquet as pq

from coview.core.errors import InputError
from coview.indexer.inputs.parsing.files import is_gzipped, open_bytes
from coview.indexer.inputs.workspace import Connection, literal, literals, quoted

MAX_ROW_BYTES = 2 << 20
MAX_COLUMNS = 2000
_LEAST_BUFFER_BYTES = 4 * MAX_ROW_BYTES
_TITLE_ROWS = 50
_SAMPLED_ROWS = 500
_SEPARATORS = ",;\t|"
# DuckDB does not count empty lines. Up to here it is quick to count them again for a message.
_EXACT_ROWS = 100_000


class EmptyFileError(InputError):
    """A file has not even a header."""


class FileColumn(NamedTuple):
    header: str
    sql: str
    type: str = "VARCHAR"
    # Of a Parquet column of times, whose dates are those of that zone.
    zone: str | None = None
    # The key of a folder, as in market=Porto/, and no column of the file.
    is_folder_key: bool = False


@dataclass(frozen=True)
class FileLayout:
    """`relation` has the cells and `_record`, which counts from 1. The rest is SQL over it."""

    relation: str
    cells: list[FileColumn]
    misshapen: str = "false"
    unclosed_quote: str = "false"
    # JSON's numbers always have a decimal point.
    decimal_mark: str | None = None
    path: Path | None = None
    separator: str = ","
    header_row: int = 0
    # How many records there are, if the file says so.
    records: int | None = None

    def row_of(self, record: int) -> int:
        """The number that a spreadsheet or an editor shows beside a record."""
        if self.path is None or not self.path.exists() or record > _EXACT_ROWS:
            return self.header_row + record
        with io.TextIOWrapper(open_bytes(self.path), "utf-8", "replace", newline="") as text:
            rows = _rows(text, self.separator) if self.header_row else map(str.strip, text)
            numbers = (n for n, row in enumerate(rows, 1) if row and n > self.header_row)
            return next(islice(numbers, record - 1, None), self.header_row + record)


@lru_cache(10_000)
def header_key(name: str) -> str:
    """What is left of a header without its case, its spacing and a unit in brackets."""
    return re.sub(r"(?<=\S)\s*\(.*\)\s*$|[\W_]", "", name.casefold())


def file_format(path: Path, name: str) -> Literal["parquet", "json", "csv"]:
    head = _head(path)
    if head.startswith(b"PAR1"):
        return "parquet"
    if not head.strip():
        raise EmptyFileError(f"{name}: the file is empty. Export it again, with its header.")
    if re.match(rb"\s*(\[\s*)?\{", head):
        return "json"
    if b"\0" in head[:32]:
        raise UnicodeError
    return "csv"


def find_layout(db: Connection, path: Path, name: str, known: Collection[str]) -> FileLayout:
    """`known` holds the keys of the headers that are looked for."""
    kind, head = file_format(path, name), _head(path)
    # The path is of one file, even if it has the characters of a glob.
    source = literal(glob.escape(str(path)))
    if kind == "parquet":
        return _parquet(db, path, source)
    compression = "gzip" if is_gzipped(path) else "none"
    source += f", hive_partitioning = false, compression = '{compression}'"
    if kind == "json":
        return _json(db, path, source, name, is_array=head.lstrip().startswith(b"["))
    return _csv(path, source, name, head.decode("utf-8-sig", "replace"), known)


def sample_cells(
    db: Connection, layout: FileLayout, cells: Sequence[FileColumn]
) -> list[list[str]]:
    """For each of these columns, what the first rows hold, as text. Blanks are left out."""
    texts = ", ".join(f"left(optional({cell.sql}::VARCHAR), 300)" for cell in cells)
    rows = db.execute(f"SELECT {texts} FROM {layout.relation} LIMIT {_SAMPLED_ROWS}").fetchall()
    return [[row[place] for row in rows if row[place]] for place in range(len(cells))]


def json_pointer(keys: list[str]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def row_too_long(name: str) -> str:
    return f"{name}: a row is over {MAX_ROW_BYTES >> 20} MB. Look for an unclosed quote."


def _head(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(1 << 18)


def _survey(path: Path, name: str, separator: str) -> tuple[int, str]:
    """A text's size unpacked, and what it puts before a quote that lies inside quotes.

    A long line is refused here, as DuckDB would hold all of it first.
    """
    mark = re.escape(separator).encode()
    opening = rb'(?m)(?:^|%b)"[^"\n]{0,1000}?' % mark
    # Spark and MySQL write \" where the standard has "".
    escaped = re.compile(opening + rb'(?<!\\)\\"(?:[^"%b\r\n]|"[%b\r\n])' % (mark, mark))
    doubled = re.compile(opening + rb'[^"\\\n]""[^"%b\r\n]' % mark)
    size = line_start = lead = 0
    tail = b""
    with open_bytes(path) as stream:
        while block := stream.read(1 << 16):
            if (end := max(block.rfind(b"\n"), block.rfind(b"\r"))) >= 0:
                line_start = size + end + 1
            size, tail = size + len(block), tail[-1000:] + block[-1000:]
            if size - line_start > MAX_ROW_BYTES:
                raise InputError(row_too_long(name))
            if b"\\" in block and b'\\"' in block:
                lead += len(escaped.findall(block)) - len(doubled.findall(block))
    # 2027-07-28 without its last digit is still a date, and would open a booking's last nights.
    short = [date.end() for date in re.finditer(rb"\d{4}-\d\d?-\d\b|\d{4}-\d-", tail)]
    if short == [len(tail)] and re.search(rb"\d{4}-\d\d-\d\d", tail):
        raise InputError(
            f"{name}: ends in the middle of a date. It was cut short: export it again."
        )
    return size, "\\" if lead > 0 else '"'


def _buffer_size(size: int) -> int:
    """DuckDB drops a last row that has no line break and lies across two of its buffers.

    With buffers that divide the file evenly, the last of them holds that row whole.
    """
    buffers = max(size // _LEAST_BUFFER_BYTES, 1)
    return max(size // buffers + 1, _LEAST_BUFFER_BYTES)


def _parquet(db: Connection, path: Path, source: str) -> FileLayout:
    # Parquet's statistics leave NaN out, and DuckDB would trust them to skip our test for it.
    scan = f"""read_parquet({source}, hive_partitioning = false, binary_as_string = true,
        can_have_nan = true)"""
    described = db.execute(f"DESCRIBE FROM {scan}").fetchall()
    zones = {field.name: getattr(field.type, "tz", None) for field in pq.read_schema(path)}
    metadata = pq.read_metadata(path)
    # Spark writes instants in this old type, which names no zone.
    instants = {column.path for column in metadata.schema if column.physical_type == "INT96"}
    cells = [
        FileColumn(header, f"{quoted(header)}::TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", "UTC")
        if header in instants
        else FileColumn(header, quoted(header), kind, zones.get(header))
        for header, kind, *_ in described
    ]
    relation = f"(SELECT *, file_row_number + 1 AS _record FROM {scan})"
    return FileLayout(relation, cells, records=metadata.num_rows)


def _json(db: Connection, path: Path, source: str, name: str, is_array: bool) -> FileLayout:
    shape = "'array'" if is_array else "'newline_delimited', ignore_errors = true"
    scan = f"read_json_objects({source}, format = {shape})"
    # Every line is looked at, since a key such as `cancelled` may first appear in the last.
    found = db.execute(
        f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM {scan} LIMIT {MAX_COLUMNS + 1}"
    )
    keys = sorted(key for (key,) in found.fetchall())
    if not keys:
        raise InputError(f"{name}: no line is a JSON object. Write one object on each line.")
    pointers = (json_pointer([key]) for key in keys)
    # Lines from different writers may differ in the case of a key.
    spellings: dict[str, list[FileColumn]] = {}
    for place, key in enumerate(keys, 1):
        spellings.setdefault(key.casefold(), []).append(FileColumn(key, f"cells[{place}]"))
    return FileLayout(
        f"""(SELECT json_extract_string(json, {literals(pointers)}::VARCHAR[]) AS cells,
            json IS NULL AS invalid, ordinality AS _record FROM {scan} WITH ORDINALITY)""",
        [
            FileColumn(cells[0].header, f"coalesce({', '.join(cell.sql for cell in cells)})")
            for cells in spellings.values()
        ],
        misshapen="invalid",
        decimal_mark="point",
        path=None if is_array else path,
    )


def _csv(path: Path, source: str, name: str, head: str, known: Collection[str]) -> FileLayout:
    """The header is the early row with the most known names, under any of the separators."""
    candidates = [
        (separator, number, row)
        for separator in _SEPARATORS
        for number, row in enumerate(
            islice(_rows(io.StringIO(head, newline=""), separator), _TITLE_ROWS), 1
        )
    ]

    def likeness(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        headers = candidate[2]
        return len({header_key(header) for header in headers} & set(known)), len(headers) > 1

    separator, number, headers = max(candidates, key=likeness)
    size, escape = _survey(path, name, separator)
    # One column more than the header, to catch the cells of a row that has too many.
    names = [f"c{place}" for place in range(len(headers) + 1)]
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    # Nothing is left to DuckDB's sniffer, which sees a sample and would round long ids.
    scan = f"""read_csv({source}, auto_detect = false, header = false, skip = {number},
        columns = {{{columns}}}, delim = {literal(separator)}, quote = '"', escape = '{escape}',
        nullstr = ['', '\\N'], null_padding = true, strict_mode = false, parallel = false,
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {_buffer_size(size)})"""
    # A quote that is never closed swallows the rows after it, which then lie inside a cell.
    mark = re.escape(separator)
    whole_row = literal(rf"\n[^{mark}\n]+({mark}([^{mark}\n ][^{mark}\n]*)?){{{len(headers) - 1}}}")
    swallowed = (
        f"CASE WHEN contains({name}, chr(10)) THEN regexp_matches({name}, {whole_row}) END"
        for name in names
    )
    return FileLayout(
        f"(SELECT *, ordinality AS _record FROM {scan} WITH ORDINALITY)",
        [FileColumn(header.strip(), name) for header, name in zip(headers, names, strict=False)],
        misshapen=f"trim({names[-1]}) <> ''",
        unclosed_quote=" OR ".join(swallowed) if 1 < len(headers) < 200 else "false",
        path=path,
        separator=separator,
        header_row=number,
    )


def _rows(text: Iterator[str], separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    return csv.reader(text, delimiter=separator, skipinitialspace=True)
