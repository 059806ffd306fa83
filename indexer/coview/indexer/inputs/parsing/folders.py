"""Folders as warehouses and notebooks write them: what in them is data, and what is not."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from posixpath import commonprefix, dirname
from typing import Any
from urllib.parse import unquote

_TABLE_FILE = r".*\.(csv|tsv|jsonl|ndjson|parquet)(\.(gz|zst|bz2|xz|lz4))?"
# Such as .ipynb_checkpoints, Spark's _temporary and _SUCCESS, Excel's ~$ locks and editors' copies.
_NOT_DATA = re.compile(
    rf"(?i)[.~].*|(?!{_TABLE_FILE}$)_[^=]*|te?mp"
    r"|.*(~|\$folder\$|\.(te?mp|bak|swp|part|crdownload|_COPYING_))"
)
_KEY = re.compile(r"([^=?]+)=([^=]*)")
# The files of these tables are Parquet, but only a log says which of them are current.
_TABLE_LOGS = {
    "_delta_log/*": "a Delta",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie/hoodie.properties": "a Hudi",
}
_TABLES_TRIED = 100


def is_passed_over(path: str, pattern: str) -> bool:
    """Whether a file is hidden or temporary, or in such a folder that `pattern` does not name."""
    asked = pattern.rstrip("/").split("/")
    fixed = len(commonprefix([asked, path.split("/")]))
    return any(_NOT_DATA.fullmatch(part) for part in {*path.split("/")[fixed:]} - {*asked[fixed:]})


def looks_like_a_table(path: str) -> bool:
    return bool(re.fullmatch(_TABLE_FILE, path, re.IGNORECASE))


def folder_keys(path: str) -> dict[str, str | None]:
    """The columns that folders such as market=Porto/ give to the files under them."""
    keys = filter(None, map(_KEY.fullmatch, PurePosixPath(path).parent.parts))
    return {
        unquote(key[1]): None if key[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(key[2])
        for key in keys
    }


def table_format(system: Any, paths: Iterable[str]) -> str | None:
    """The kind of versioned table that some of these files belong to, if any."""
    if "http" in system.protocol:
        return None
    parents = {dirname(path) for path in paths if path.endswith(".parquet")}
    roots = {re.sub(r"(/[^/=]+=[^/]*)+$", "", parent) for parent in parents}
    # Iceberg's files are under data/, and Delta's may be under random prefixes.
    roots |= {dirname(root) for root in roots if re.search(r"/(data|\w\w)$", root)}
    for root in sorted(roots)[:_TABLES_TRIED]:
        for log, name in _TABLE_LOGS.items():
            # A reader of a bucket's files may have no right to list the folders beside them.
            with suppress(OSError):
                if system.isdir(f"{root}/{dirname(log)}") and system.glob(f"{root}/{log}"):
                    return name
    return None
