"""The entry point: find the command, resolve its options, and report faults without a traceback."""

import argparse
import ast
import importlib
import importlib.metadata
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from coview.cli import commands
from coview.cli.options import add_flags, flag_like, resolve
from coview.core.errors import CoviewError

_COMMANDS = {path.stem: path for path in sorted(Path(commands.__file__).parent.glob("[a-z]*.py"))}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or arguments[0] not in _COMMANDS:
        _overview().parse_args(arguments or ["--help"])
    name = arguments[0]
    command = _load(name)
    parser = argparse.ArgumentParser(
        prog=f"coview {name}",
        usage=" ".join(["%(prog)s", *map(str.upper, command.Options.positional), "[options]"]),
        description=command.__doc__,
        epilog="Each option is also a COVIEW_* variable and a key of coview.toml.",
        allow_abbrev=False,
    )
    add_flags(parser, command.Options)
    parser.add_argument("--json", action="store_true", help="Print results as JSON.")
    known, strange = parser.parse_known_intermixed_args(arguments[1:])
    if strange:
        flag = strange[0].partition("=")[0]  # Its value may be a secret.
        parser.error(f"unrecognized argument {flag}{flag_like(flag, command.Options)}")
    flags = vars(known)
    try:
        return command.run(resolve(command.Options, flags, _every_setting), flags["json"]) or 0
    except (CoviewError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"coview {name}: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _load(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}")


def _every_setting() -> set[str]:
    return {setting for name in _COMMANDS for setting in _load(name).Options.flat_fields()}


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="coview", description="Similar listings that a traveller can really book."
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("coview"))
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, path in _COMMANDS.items():
        # Read, not imported: the commands together take seconds to import.
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        choices.add_parser(name, help=summary.partition("\n")[0])
    return parser
