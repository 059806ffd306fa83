"""Write a snapshot's vectors to Parquet, with their ids and the model's identity.

Vectors have unit length, so a dot product is a cosine. Compare only those with the same `model`:
vectors of two builds give plausible nonsense and no error.

Example:
  coview vectors --store store --out vectors.parquet
"""

from pathlib import Path

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, say
from coview.storage.settings import StoreUrl


class VectorsOptions(CommandOptions):
    everyday = ("store", "out")

    store: StoreUrl
    out: Path
    """The Parquet file to write."""
    snapshot: str | None = None
    """A version from `coview snapshots list`. By default, the one being served."""


def run(options: VectorsOptions, as_json: bool) -> None:
    from coview.indexer.content.vectors_file import write_vectors
    from coview.storage.releases import Store

    store = Store(options.store)
    version = options.snapshot or store.current()[1]
    snapshot = store.snapshot(version)
    write_vectors(snapshot, version, options.out)
    listings, width = snapshot.vectors.shape
    if as_json:
        written = {"out": options.out, "listings": listings, "width": width}
        print_json(written | {"model": snapshot.identity, "snapshot_version": version})
    else:
        say(f"Wrote {listings:,} vectors of {width} numbers to {options.out}")
        say(f"Model {snapshot.identity}, snapshot {version}")
