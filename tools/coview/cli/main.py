"""The entry point: find the command, resolve its options, and report faults without a traceback."""

import argparse
import ast
import gc
import importlib
import importlib.metadata
import inspect
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from types import ModuleType

from coview.cli import commands
from coview.cli.options import CommandOptions, add_flags, flag_like, resolve
from coview.cli.topics import COMMANDS
from coview.core.errors import CoviewError
from coview.runtime.cores import limit_library_threads
from coview.runtime.precompiled import use_precompiled_kernels

_NAMES = list(chain(*COMMANDS.values()))


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or arguments[0] not in _NAMES:
        _overview().parse_args(arguments or ["--help"])
    # Imports make many objects and little garbage.
    gc.set_threshold(50_000)
    limit_library_threads()
    use_precompiled_kernels()
    name = arguments[0]
    command, options = _load(name)
    parser = argparse.ArgumentParser(
        prog=f"coview {name}",
        usage=" ".join(["%(prog)s", *map(str.upper, options.positional), "[options]"]),
        description=command.__doc__,
        epilog="Each option is also a COVIEW_* variable and a key of coview.toml.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    add_flags(parser, options)
    known, strange = parser.parse_known_intermixed_args(arguments[1:])
    if strange:
        flag = strange[0].partition("=")[0]  # Its value may be a secret.
        parser.error(f"unrecognized argument {flag}{flag_like(flag, options)}")
    flags = vars(known)
    try:
        return command.run(resolve(options, flags, _every_setting), flags["json"]) or 0
    except (CoviewError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"coview {name}: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _load(name: str) -> tuple[ModuleType, type[CommandOptions]]:
    """A command is a module with `run(options, as_json)`. Its docstring is its help."""
    command = importlib.import_module(f"{commands.__name__}.{name}")
    return command, inspect.get_annotations(command.run)["options"]


def _every_setting() -> set[str]:
    return {setting for _, options in map(_load, _NAMES) for setting in options.flat_fields()}


def _overview() -> argparse.ArgumentParser:
    lines = ["Similar listings that a traveller can really book."]
    for title, names in COMMANDS.items():
        lines += [f"\n{title}:", *(f"  {name:12}{_summary(name)}" for name in names)]
    parser = argparse.ArgumentParser(
        prog="coview",
        usage="%(prog)s COMMAND [options]",
        description="\n".join(lines),
        epilog="`coview COMMAND --help` shows a command's options, with an example.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("coview"))
    parser.add_argument("command", metavar="COMMAND", choices=_NAMES, help=argparse.SUPPRESS)
    return parser


def _summary(name: str) -> str:
    """Read, not imported: the commands together take seconds to import."""
    source = Path(commands.__file__).with_name(f"{name}.py").read_bytes()
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
