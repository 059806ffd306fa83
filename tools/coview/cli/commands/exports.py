"""List exports, or roll back to the one before.

`rollback` serves the earlier export again, with every event since applied to it. It is refused if
the ledger no longer has those events, and needs --force if it would open nights.

Examples:
  coview exports list --store store
  coview exports rollback --store store
"""

from typing import Literal

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, print_table, say
from coview.cli.releases import describe_releases
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.releases import Store


class ExportsOptions(CommandOptions):
    positional = ("action",)
    everyday = ("store", "force")

    current: CurrentSettings
    action: Literal["list", "rollback"] = "list"
    """list or rollback."""
    force: bool = False
    """Roll back even if that opens nights."""


def run(options: ExportsOptions, as_json: bool) -> None:
    store = Store(options.current.store)
    store.current()  # A store that was never built is most likely a mistyped one.
    if options.action == "list":
        _list(store, as_json)
    else:
        _roll_back(options, as_json)


def _list(store: Store, as_json: bool) -> None:
    exports = describe_releases(store.exports)
    if as_json:
        print_json({"exports": exports})
        return
    print_table(
        ["export", "as of", "listings", "state"],
        [
            (each["version"], *map(each["facts"].get, ("as_of", "listings")), each["state"])
            for each in exports
        ],
    )


def _roll_back(options: ExportsOptions, as_json: bool) -> None:
    from coview.indexer.reconcile import roll_back_export

    done = roll_back_export(options.current, force=options.force)
    if as_json:
        drift = done.drift and done.drift.as_json()
        print_json({"current": done.version, "previous": done.replaced, "drift": drift})
    else:
        lines = done.drift.lines() if done.drift else []
        say("\n".join([*lines, f"Serving export {done.version} in place of {done.replaced}"]))
