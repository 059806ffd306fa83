"""The fields inside a cell that holds a structure, named like properties.listing_id."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from coview.indexer.inputs.parsing.layouts import FileColumn, FileLayout, header_key, json_pointer
from coview.indexer.inputs.workspace import Connection, literal

_ROWS_SAMPLED = 100
_MAX_DEPTH = 4


def nested_cells(db: Connection, layout: FileLayout, headers: Iterable[str]) -> list[FileColumn]:
    """A cell for each of these headers that names a field which some row has."""
    outer = {header_key(cell.header): cell for cell in layout.cells}
    plain = {cell.header.casefold() for cell in layout.cells}
    cells = []
    for header in dict.fromkeys(headers):
        first, *keys = header.split(".")
        if keys and header.casefold() not in plain and (cell := outer.get(header_key(first))):
            field = f"{_as_json(cell)}, {literal(json_pointer(keys))}"
            if db.execute(f"FROM {layout.relation} WHERE json_exists({field}) LIMIT 1").fetchall():
                cells.append(FileColumn(header, f"json_extract_string({field})"))
    return cells


def nested_headers(db: Connection, layout: FileLayout) -> list[str]:
    """The fields that a file's first rows have, to suggest in a message."""
    if not layout.cells:
        return []
    texts = ", ".join(map(_as_json, layout.cells))
    found: list[str] = []
    for row in db.sql(f"SELECT {texts} FROM {layout.relation} LIMIT {_ROWS_SAMPLED}").fetchall():
        for cell, text in zip(layout.cells, row, strict=True):
            if text and text.startswith("{"):
                with suppress(ValueError, RecursionError):
                    found += _paths(cell.header, json.loads(text))
    return list(dict.fromkeys(found))


def _as_json(cell: FileColumn) -> str:
    return f"try_cast({cell.sql} AS JSON)"


def _paths(path: str, value: object) -> Iterator[str]:
    if not isinstance(value, dict):
        yield path
    elif path.count(".") < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _paths(f"{path}.{key}", inner)
