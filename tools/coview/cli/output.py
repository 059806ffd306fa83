"""Results go to standard output, and progress to standard error."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Users' text must not be read as markup, or reach the terminal as an escape sequence.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    print(_CONTROL.sub(" ", text), flush=True)


def say_in_style(text: str, style: str, *, stderr: bool = False) -> None:
    Console(stderr=stderr).print(Text(_CONTROL.sub(" ", text), style=style), soft_wrap=True)


def progress(text: str) -> None:
    say_in_style(text, "dim", stderr=True)


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, default=str, allow_nan=False), flush=True)


def print_message(message: Message) -> None:
    """In protobuf's JSON form, with the field names of the .proto files and no field left out."""
    print_json(
        MessageToDict(
            message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
    )


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(Text(header), overflow="fold")
    for row in rows:
        cells = ("" if cell is None else str(cell) for cell in row)
        table.add_row(*(Text(_CONTROL.sub(" ", cell)) for cell in cells))
    console = Console()
    # In a pipe there is no width to fit, and a folded id could not be copied.
    (console if console.is_terminal else Console(width=400)).print(table)
