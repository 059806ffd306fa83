"""Remove a visitor from every store and log.

The strip log and this region's sessions are cleared before the command returns. Every other region
that follows the store clears its own within seconds, or when it comes back.
"""

from pathlib import Path

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.core.errors import InputError
from coview.storage.sessions.settings import SessionMemorySettings
from coview.storage.strips.settings import StripFileSettings
from coview.storage.visitors.settings import VisitorSettings


class Options(CommandOptions):
    positional = ("visitor_id",)

    strips: StripFileSettings
    sessions: SessionMemorySettings
    visitors: VisitorSettings
    visitor_id: str | None = None
    """The visitor, as requests name them."""
    visitors_file: Path | None = None
    """A file of visitors, one a line. The log is read once for all of them."""
    defer_log: bool = False
    """Leave the strip log to the hourly sweep of a running server or consumer."""


def run(options: Options, as_json: bool) -> None:
    from contextlib import ExitStack, closing

    from coview.storage.housekeeping import Housekeeper
    from coview.storage.ledger.current import has_ledger
    from coview.storage.releases import Store
    from coview.storage.sessions.opening import open_sessions
    from coview.storage.strips.files import StripFiles
    from coview.storage.visitors.opening import open_visitors

    visitor_ids = [options.visitor_id] if options.visitor_id else []
    if options.visitors_file:
        try:
            lines = options.visitors_file.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise InputError(f"{options.visitors_file} is not UTF-8 text") from None
        visitor_ids += filter(str.strip, lines)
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
