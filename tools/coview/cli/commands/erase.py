"""Remove a visitor from every store and log.

The strip log and this region's sessions are cleared before the command returns. Every other region
that follows the store clears its own within seconds, or when it comes back.

Examples:
  coview erase visitor-42 --store store
  coview erase --visitors-file leavers.txt --store store
"""

import re
from pathlib import Path

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.core.errors import InputError
from coview.storage.sessions.settings import SessionMemorySettings
from coview.storage.strips.settings import StripFileSettings
from coview.storage.visitors.settings import VisitorSettings


class EraseOptions(CommandOptions):
    positional = ("visitor_id",)
    everyday = ("store", "visitors_file")

    strips: StripFileSettings
    sessions: SessionMemorySettings
    visitors: VisitorSettings
    visitor_id: str | None = None
    """The visitor, as requests name them."""
    visitors_file: Path | None = None
    """A file of visitors, one a line. The log is read once for all of them."""
    defer_log: bool = False
    """Leave the strip log to the hourly sweep of a running server or consumer."""


def run(options: EraseOptions, as_json: bool) -> None:
    from contextlib import ExitStack, closing

    from coview.storage.housekeeping import Housekeeper
    from coview.storage.ledger.current import has_ledger
    from coview.storage.releases import Store
    from coview.storage.sessions.opening import open_sessions
    from coview.storage.strips.files import StripFiles
    from coview.storage.visitors.opening import open_visitors

    visitor_ids = [options.visitor_id] if options.visitor_id else []
    if options.visitors_file:
        visitor_ids += _read_visitors(options.visitors_file)
    store = Store(options.strips.store)
    # A mistyped store must not pass for one that holds nothing of the visitor.
    store.current()
    with ExitStack() as stack:
        files = StripFiles(options.strips)
        if has_ledger(options.sessions, store):
            sessions = stack.enter_context(closing(open_sessions(options.sessions, store)))
            visitors = stack.enter_context(closing(open_visitors(options.visitors, store)))
            housekeeper = Housekeeper(files, sessions.erase, visitors.erase)
        else:
            housekeeper = Housekeeper(files)
        removed = housekeeper.erase(visitor_ids, defer_log=options.defer_log)
    if not files.days():
        progress(
            f"There is no strip log in {files.place}. If yours is elsewhere, give --strip-log."
        )
    if as_json:
        print_json({"removed": removed})
    else:
        counts = ", ".join(f"{kind}: {count:,}" for kind, count in removed.items())
        say(f"Removed {counts}. Running regions follow within seconds.")


def _read_visitors(file: Path) -> list[str]:
    """A line that was misread would erase nobody, and look like a visitor with nothing stored."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text") from None
    visitor_ids = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if quoted := re.fullmatch(r'"((?:[^"]|"")*)"', line):
            line = quoted[1].replace('""', '"')
        elif re.search(r"[,;\t\0]", line):
            raise InputError(
                f"{file}: line {number} has several columns. Give one visitor a line, and put an "
                "id that contains a comma or a semicolon in double quotes."
            )
        visitor_ids.append(line)
    return list(filter(str.strip, visitor_ids))
