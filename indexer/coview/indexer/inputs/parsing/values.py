"""The kinds of value that columns hold, each with the SQL that reads it.

In the SQL, `$v` is the cell, and `$date_order` and the like are the file's formats.
The macros are in spelling.sql.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from coview.core.catalogue import column_types as types
from coview.core.catalogue.column_types import MAX_ID_BYTES, MAX_NAMES
from coview.indexer.inputs.workspace import literals

MAX_EMBEDDING_WIDTH = 8192
FIRST_REAL_TIME = "epoch_us(DATE '1990-01-01')"
_INTEGER = "U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER"
_NUMBER = f"{_INTEGER}|FLOAT|DOUBLE|DECIMAL.*[)]"
_STRUCTURE = r"(STRUCT|MAP|UNION).*|.*\]"
# By way of text, or a 32-bit 49.99 would be above a bound of 49.99.
_FROM_NUMBER = {"FLOAT": "$v::VARCHAR", _NUMBER: "$v"}
_IF_WHOLE = "CASE WHEN $v = floor($v) THEN $v END"


class AmbiguousFormat(NamedTuple):
    """A way of writing that one value may leave open, and that others in its file can settle."""

    setting: str
    problem: str
    remedy: str
    unclear: str  # SQL: this value needs the setting.
    # The answer if nothing in the file settles it. With none, the file is refused.
    default: str | None = None


@dataclass(frozen=True)
class ValueReader:
    type: str
    # For messages. With None, what cannot be read is no fault.
    expected: str | None
    from_text: str
    # For Parquet, by a pattern of the column's type. Other types are read as their text.
    from_typed: Mapping[str, str] = field(default_factory=dict)
    # Of the value read, as `$v`.
    valid: str | None = None
    ambiguities: tuple[AmbiguousFormat, ...] = ()
    # SQL for what this value shows of each ambiguous format.
    shows: Mapping[str, str] = field(default_factory=dict)
    # SQL: in an optional column, this stands for nothing. `$v` is the value, `$text` the cell.
    placeholder: str | None = None
    # SQL for the usual spellings alone, which DuckDB plans several times faster than `from_text`.
    from_usual_text: str | None = None
    # Words that other columns take for a blank, and that are values here.
    real_words: tuple[str, ...] = ()

    def typed_reader(self, stored: str) -> str | None:
        return next(
            (sql for kind, sql in self.from_typed.items() if re.fullmatch(kind, stored)), None
        )


DATE_ORDER = AmbiguousFormat(
    "date_order",
    "could be day first or month first, and the file's other dates do not settle it",
    "Pass --date-order day-first or --date-order month-first (date_order in coview.toml).",
    "order_is_unclear(day_words($v))",
)
DECIMAL_MARK = AmbiguousFormat(
    "decimal_mark",
    "could have decimals or thousands, and the file's other numbers do not settle it",
    "Pass --decimal-mark point or --decimal-mark comma (decimal_mark in coview.toml).",
    "mark_is_unclear(amount(unsigned($v)))",
)
COUNTING = AmbiguousFormat(
    "counting", "could count days or seconds", "", "could_count_days($v)", "days"
)
AMBIGUITIES = (DATE_ORDER, DECIMAL_MARK, COUNTING)
_SHOWS_ORDER = {"date_order": "order_shown(day_words($v))"}

TEXT = ValueReader(
    "VARCHAR", "text", "CASE WHEN NOT is_structure($v) THEN $v END", {_STRUCTURE: "NULL"}
)
LABEL = ValueReader(
    "VARCHAR",
    types.Label.expected,
    "CASE WHEN NOT is_structure($v) THEN nfc_normalize($v) END",
    {_STRUCTURE: "NULL", "FLOAT|DOUBLE": "regexp_replace($v::VARCHAR, '[.]0$$', '')"},
    valid=f"strlen($v) <= {MAX_ID_BYTES}",
)
# NA may be North America, and None a cancellation policy.
CATEGORY = replace(LABEL, real_words=("NA", "None", "none"))
ID = ValueReader(
    "VARCHAR",
    types.Id.expected,
    f"read_id($v, {MAX_ID_BYTES})",
    {
        _STRUCTURE: "NULL",
        _INTEGER: "$v",
        # A warehouse's one type for numbers writes 12 as 12.000000000.
        "DECIMAL.*[)]": "regexp_replace($v::VARCHAR, '[.]0+$$', '')",
        # A column of whole numbers with a gap in it is often saved as floats.
        "DOUBLE": "CASE WHEN $v = floor($v) AND abs($v) < 2 ** 53 THEN $v::BIGINT END",
        "FLOAT": "CASE WHEN $v = floor($v) AND abs($v) < 2 ** 24 THEN $v::BIGINT END",
    },
    placeholder="is_no_id($v)",
)
DAY = ValueReader(
    "DATE",
    types.Date.expected,
    "read_day($v, $date_order)",
    {"DATE|TIMESTAMP.*": "$v"},
    valid="$v BETWEEN DATE '1900-01-01' AND DATE '9999-12-31'",
    ambiguities=(DATE_ORDER,),
    shows=_SHOWS_ORDER,
    from_usual_text="CASE WHEN $v LIKE '____-__-__' THEN try_cast($v AS DATE) END",
    placeholder="CASE WHEN year($v) BETWEEN 1971 AND 9998 THEN false ELSE is_no_time($text) END",
)
MOMENT = ValueReader(
    "BIGINT",
    "a time like 2027-07-04T15:30:00Z, or seconds since 1970",
    "read_moment($v, $date_order, $counting)",
    {"DATE|TIMESTAMP.*": "epoch_us($v)", "U?BIGINT|DOUBLE": "read_epoch($v)"},
    valid="$v BETWEEN 0 AND epoch_us(DATE '2200-01-01')",
    ambiguities=(DATE_ORDER, COUNTING),
    shows=_SHOWS_ORDER | {"counting": "counting_shown($v)"},
    from_usual_text="read_usual_moment($v)",
    # A log's times may count from its own start, so zero is left to each table.
    placeholder="CASE WHEN $v BETWEEN 0 AND 1e16 THEN false ELSE is_no_time($text) END",
)
MONEY = ValueReader(
    "DOUBLE",
    types.Money.expected,
    "read_price($v, $decimal_mark)",
    _FROM_NUMBER,
    valid=f"$v BETWEEN 0 AND {types.Money.most}",
    ambiguities=(DECIMAL_MARK,),
    shows={"decimal_mark": "mark_shown(amount($v))"},
)
# A site's own number, which may be negative, and may have thousands, a currency or a percent sign.
QUANTITY = ValueReader(
    "DOUBLE",
    "a number",
    "read_price(unsigned($v), $decimal_mark) * CASE WHEN $v[1] IN ('-', '−') THEN -1 ELSE 1 END",
    _FROM_NUMBER,
    valid="abs($v) <= 1e15",
    ambiguities=(DECIMAL_MARK,),
    shows={"decimal_mark": "mark_shown(amount(unsigned($v)))"},
)
FRACTION = ValueReader(
    "DOUBLE",
    types.Fraction.expected,
    f"rounded(read_fraction($v), {types.Fraction.places})",
    valid=f"$v BETWEEN 0 AND {types.Fraction.most}",
)
_WEEKDAY_WORDS = rf"""regexp_extract_all(
    regexp_replace(
        regexp_replace(lower($v), '{types.WEEKDAY}', '\1', 'g'), '\s*[-–]\s*| to ', '-', 'g'),
    '[^][\s,;|/&"''{{}}]+')"""
WEEKDAYS = ValueReader(
    "UTINYINT",
    types.Weekdays.expected,
    # An unknown word sets a bit past Sunday's.
    f"""coalesce(list_bit_or([
        coalesce(MAP {types.WEEKDAY_BITS}[word], 128) FOR word IN {_WEEKDAY_WORDS}]),
        CASE WHEN $v IS NOT NULL THEN 0 END)""",
    valid="$v < 128",
)
CURRENCY = ValueReader(
    "VARCHAR", types.Currency.expected, "upper($v)", valid="regexp_full_match($v, '[A-Z]{3}')"
)
NAMES = ValueReader(
    "VARCHAR[]",
    types.Names.expected,
    "read_names($v)",
    {r".*\[\d*\]": "$v"},
    valid=f"len($v) <= {MAX_NAMES} AND NOT is_structure($v[1])",
)
VECTOR = ValueReader(
    "FLOAT[]",
    f"a list of at most {MAX_EMBEDDING_WIDTH} numbers",
    "read_vector($v)",
    {r".*\[\d*\]": "$v"},
    valid=f"len($v) BETWEEN 1 AND {MAX_EMBEDDING_WIDTH}",
)


def flag(yes: tuple[str, ...] = (), no: tuple[str, ...] = ()) -> ValueReader:
    """True or false in the usual spellings, and in a column's own words."""
    words = f"{literals(yes)}::VARCHAR[], {literals(no)}::VARCHAR[]"
    return ValueReader("BOOLEAN", "true or false", f"read_flag($v, {words})", {"BOOLEAN": "$v"})


def flag_or_time(expected: str, flag: ValueReader) -> ValueReader:
    """For a column such as deleted or deleted_at: -1 is true, -2 false, and over 0 a time."""
    return replace(
        MOMENT,
        expected=expected,
        from_text=f"coalesce({flag.from_text}::INTEGER - 2, {MOMENT.from_text})",
        from_usual_text=f"coalesce({flag.from_text}::INTEGER - 2, {MOMENT.from_usual_text})",
        from_typed={"BOOLEAN": "$v::INTEGER - 2", "DATE|TIMESTAMP.*": "epoch_us($v)"},
        valid=f"$v BETWEEN -2 AND 0 OR $v > {FIRST_REAL_TIME} AND {MOMENT.valid}",
        placeholder="$v IS NULL AND $text <> '-1' AND is_no_time($text)",
    )


def whole(least: int, most: int) -> ValueReader:
    return ValueReader(
        "INTEGER" if most < 2**31 else "BIGINT",
        types.Whole(least, most).expected,
        "read_whole($v, $decimal_mark)",
        {_INTEGER: "$v", _NUMBER: _IF_WHOLE},
        valid=f"$v BETWEEN {least} AND {most}",
        ambiguities=(DECIMAL_MARK,),
        shows={"decimal_mark": "mark_of_whole($v)"},
    )


def decimal(least: float, most: float, from_text: str = "read_decimal($v)") -> ValueReader:
    return ValueReader(
        "DOUBLE",
        types.Number(least, most).expected,
        from_text,
        _FROM_NUMBER,
        valid=f"$v BETWEEN {least} AND {most}",
        shows={"decimal_mark": "mark_in($v)"},
    )


def choice(expected: str | None, meanings: Mapping[str, object]) -> ValueReader:
    """One of some words, as what it means. An enum makes the look-up a single hash."""
    words = literals(meanings)[1:-1]
    place = f"enum_code(try_cast(lower($v) AS ENUM({words})))"
    return ValueReader("VARCHAR", expected, f"{literals(meanings.values())}[{place}::INTEGER + 1]")


# A length of stay. Zero is no limit, as are the ways in which sites write "no limit".
NIGHTS = replace(
    whole(0, types.Whole.most),
    from_text=r"""CASE WHEN regexp_full_match($v, '(?i)-1|\d{10,}|unlimited|no limit|any|inf.*|∞')
        THEN 0 ELSE read_whole($v, $decimal_mark) END""",
    from_typed={_NUMBER: "CASE WHEN $v = -1 OR $v >= 1e9 THEN 0 WHEN $v = floor($v) THEN $v END"},
)
# "1.5 shared baths", "Half-bath", "Studio".
ROOMS = decimal(
    types.Rooms.least,
    types.Rooms.most,
    r"""coalesce(read_decimal($v), CASE WHEN $v ILIKE '%half%bath%' THEN 0.5
        WHEN $v ILIKE 'studio' THEN 0
        ELSE read_decimal(regexp_extract($v, '^([\d.,]+) [\pL ]+$', 1)) END)""",
)
_PLAIN = {
    types.Text: TEXT,
    types.Label: LABEL,
    types.Id: ID,
    types.Flag: flag(),
    types.Rooms: ROOMS,
    types.Money: MONEY,
    types.Fraction: FRACTION,
    types.Weekdays: WEEKDAYS,
    types.Currency: CURRENCY,
    types.Date: DAY,
    types.Names: NAMES,
}


def of(kind: types.ColumnType) -> ValueReader:
    """How files spell a type of column."""
    match kind:
        case _ if type(kind) in _PLAIN:
            return _PLAIN[type(kind)]
        case types.Whole(least, most):
            return whole(least, most)
        case types.Number(least, most):
            return decimal(least, most)
        case types.Zone():
            return choice(kind.expected, {name.lower(): name for name in types.zone_names()})
    raise TypeError(f"no reader for {kind}")
