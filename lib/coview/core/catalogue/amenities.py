"""One name for each amenity, in files, requests and events alike."""

import re
import unicodedata
from collections.abc import Mapping

_SEPARATORS = re.compile(r"[\s_]+")
# True synonyms only. A filter is a promise, and a "pool table" or a "pool view" is no pool.
_ALIASES = {
    "wi-fi": "wifi",
    "wi fi": "wifi",
    "wireless internet": "wifi",
    "wlan": "wifi",
    "a/c": "air conditioning",
    "ac": "air conditioning",
    "aircon": "air conditioning",
    "air-conditioning": "air conditioning",
    "television": "tv",
    "swimming pool": "pool",
    "jacuzzi": "hot tub",
    "washing machine": "washer",
    "tumble dryer": "dryer",
    "hairdryer": "hair dryer",
    "fridge": "refrigerator",
    "lift": "elevator",
    "elevator in building": "elevator",
    "smoke detector": "smoke alarm",
    "carbon monoxide detector": "carbon monoxide alarm",
}


def canonical_amenity(name: str, aliases: Mapping[str, str]) -> str:
    """`aliases` are the user's own, from `canonical_aliases`, and come before ours."""
    name = _plain(name)
    if name in aliases:
        return aliases[name]
    name = _ALIASES.get(name, name)
    return aliases.get(name, name)


def canonical_aliases(aliases: Mapping[str, str]) -> dict[str, str]:
    """The user's aliases in the form that an export keeps."""
    return {_plain(alias): canonical_amenity(name, {}) for alias, name in aliases.items()}


def _plain(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return _SEPARATORS.sub(" ", folded).strip()
