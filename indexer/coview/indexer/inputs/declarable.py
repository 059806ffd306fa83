"""Which of the listings' unused columns could be attributes, judged by their first rows."""

import re
from collections.abc import Sequence

from coview.core.catalogue.attributes import AttributeType

_SPELLINGS: dict[AttributeType, str] = {
    "flag": r"(?i)t|f|true|false|y|n|yes|no|0|1",
    "number": r"[-$€£]?\d[\d.,]{0,13} ?[%€]?|-?\d+\.\d+",
    "set": r"(?s)[\[{](?!\s*(\{|\"[^\"]*\"\s*:)).*|[^;|\[{]{1,40}([;|][^;|]{1,40})*",
}
_NO_CATEGORY = re.compile(r"(?s)\d{4}-\d\d-\d\d.*|\w+://.*|[\[{].*|.{61,}")
_FEW_ROWS = 20


def likely_type(values: Sequence[str]) -> AttributeType | None:
    """None for prose, dates, addresses and whatever else is different in every row."""
    if not values:
        return None
    for kind, spelling in _SPELLINGS.items():
        if all(re.fullmatch(spelling, value) for value in values) and (
            kind != "set" or any(re.search(r"^[\[{]|[;|]", value) for value in values)
        ):
            return kind
    repeats = len(set(values)) <= max(len(values) / 2, _FEW_ROWS)
    return "category" if repeats and not any(map(_NO_CATEGORY.fullmatch, values)) else None
