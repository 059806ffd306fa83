"""List, promote or roll back snapshots, and prune old releases.

`list` shows the snapshots, and the export in use. `promote` serves the snapshot named, or else the
newest. `rollback` serves the one before again, with today's calendar and listings. `prune` removes
old snapshots and exports, but none that an experiment's arm names. Servers follow by themselves.

Examples:
  coview snapshots rollback --store store
  coview snapshots prune --keep 3 --dry-run --store store
"""

from typing import Literal

from pydantic import Field

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, print_table, say
from coview.cli.releases import describe_releases
from coview.core.errors import InputError, NotFoundError
from coview.core.strip.settings import ExperimentSettings
from coview.storage.releases import Store
from coview.storage.settings import StoreUrl


class SnapshotsOptions(CommandOptions):
    positional = ("action", "version")
    everyday = ("store",)

    store: StoreUrl
    experiment: ExperimentSettings
    action: Literal["list", "promote", "rollback", "prune"] = "list"
    """list, promote, rollback or prune."""
    version: str | None = None
    """The snapshot to promote, as `list` shows it."""
    keep: int = Field(default=3, ge=1, le=100)
    """How many of the releases last served `prune` keeps. It always keeps one to roll back to."""
    dry_run: bool = False
    """Say what would be pruned, and remove nothing."""


def run(options: SnapshotsOptions, as_json: bool) -> None:
    if options.version and options.action != "promote":
        raise InputError(f"`{options.action}` takes no version; use `promote {options.version}`")
    if options.dry_run and options.action != "prune":
        raise InputError("--dry-run goes only with `prune`")
    store = Store(options.store)
    if not store.snapshots.versions():
        raise NotFoundError(f"{store.place} holds no snapshot. Run `coview build` first.")
    if options.action == "list":
        _list(store, as_json)
    elif options.action == "prune":
        _prune(store, options, as_json)
    else:
        _move(store, options, as_json)


def _list(store: Store, as_json: bool) -> None:
    snapshots, exports = describe_releases(store.snapshots), describe_releases(store.exports)
    if as_json:
        print_json({"snapshots": snapshots, "exports": exports})
        return
    print_table(
        ["snapshot", "written", "state"],
        [(each["version"], each["written_at"], each["state"]) for each in snapshots],
    )
    for export in exports:
        if export["current"]:
            as_of = export["facts"].get("as_of")
            say(f"\nExport {export['version']}" + (f", as of {as_of}" if as_of else ""))


def _move(store: Store, options: SnapshotsOptions, as_json: bool) -> None:
    shelf = store.snapshots
    before = shelf.current()
    if options.action == "rollback":
        version = shelf.roll_back()
    else:
        version = options.version or shelf.versions()[-1]
        # Replicas would refuse a bad one too, but the operator should hear of it here.
        store.snapshot(version)
        shelf.point_to(version)
    if as_json:
        print_json({"current": version, "previous": before})
    else:
        say(f"Serving {version}" + (f" in place of {before}" if before != version else ""))


def _prune(store: Store, options: SnapshotsOptions, as_json: bool) -> None:
    in_arms = [arm.snapshot for arm in options.experiment.arms if arm.snapshot]
    removed = {
        kind: (shelf.prunable if options.dry_run else shelf.prune)(options.keep, in_arms)
        for kind, shelf in {"snapshot": store.snapshots, "export": store.exports}.items()
    }
    if as_json:
        print_json({f"{kind}s": each for kind, each in removed.items()})
        return
    verb = "Would remove" if options.dry_run else "Removed"
    lines = [f"{verb} {kind} {version}" for kind, each in removed.items() for version in each]
    say("\n".join(lines) or "Nothing to remove")
