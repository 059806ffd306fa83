"""`coview build`, from data frames as well as files."""

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from coview.api.keywords import Location, settings_of
from coview.core.errors import CoviewError, InputError

_log = logging.getLogger(__name__)


class Frame(Protocol):
    """A table of pandas, Polars or Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table: TypeAlias = Frame | Location | Sequence[Frame | Location]


@dataclass(frozen=True)
class BuildResult:
    # None if the store already serves a newer export.
    export_version: str | None
    snapshot_version: str
    # What was read and what was skipped, as `coview check` tells it.
    report: str

    def __repr__(self) -> str:
        return f"{self.report}\n\nExport {self.export_version}, snapshot {self.snapshot_version}"


def build(
    *,
    store: Location | None = None,
    listings: Table | None = None,
    calendar: Table | None = None,
    blocks: Table | None = None,
    interactions: Table | None = None,
    reviews: Table | None = None,
    config: Location | None = None,
    **settings: Any,
) -> BuildResult:
    """Learn from the tables, and publish an export and a snapshot to the store.

    A table is a data frame, a path, glob or URL, or a list of those. The settings are those of
    `coview build`, such as `currency="EUR"`. It raises CoviewError where the command would fail.
    """
    from coview.indexer.build import build as run
    from coview.indexer.settings import BuildSettings

    tables = {"listings": listings, "calendar": calendar, "blocks": blocks}
    tables |= {"interactions": interactions, "reviews": reviews}
    if (scratch := settings.get("scratch")) and not Path(scratch).is_dir():
        raise InputError(f"scratch: {scratch} is not a folder")
    with tempfile.TemporaryDirectory(prefix="coview-", dir=scratch) as folder:
        for name, table in tables.items():
            if table is not None:
                parts = table if isinstance(table, list | tuple) else [table]
                settings[name] = [
                    _as_file(part, name, Path(folder, f"{name}-{number}.parquet"))
                    for number, part in enumerate(parts, 1)
                ]
        built = run(settings_of(BuildSettings, config, {"store": store, **settings}), _log.info)
    if refusals := built.refusals():
        raise CoviewError("\n".join(refusals))
    assert built.snapshot_version is not None
    report = "\n".join(built.report.lines())
    return BuildResult(built.export_version, built.snapshot_version, report)


def _as_file(table: Any, name: str, path: Path) -> str:
    """A frame goes through a file, so that it is read and checked exactly as one is."""
    import duckdb

    if isinstance(table, str | os.PathLike):
        return str(table)
    # DuckDB ignores the index of a pandas frame, which often holds the ids.
    if hasattr(table, "reset_index") and set(table.index.names) - {None, *table.columns}:
        table = table.reset_index()
    # A pandas column may mix numbers and text, and a sample of it would not show that.
    config: dict[str, Any] = {"pandas_analyze_sample": 2**62, "temp_directory": str(path.parent)}
    try:
        with duckdb.connect(config=config) as connection:
            connection.register("frame", table).table("frame").write_parquet(str(path))
    except duckdb.Error as error:
        raise InputError(
            f"{name} must be a path or a pandas, Polars or Arrow table, and this"
            f" {type(table).__name__} cannot be read: {str(error).splitlines()[0]}"
        ) from None
    return str(path)
