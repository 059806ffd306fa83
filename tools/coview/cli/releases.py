"""The releases of one kind, as the commands list them."""

from typing import Any

from coview.core.errors import CorruptReleaseError
from coview.storage.releases import Shelf, written_at


def describe_releases(shelf: Shelf) -> list[dict[str, Any]]:
    at = shelf.position()
    states = {
        **dict.fromkeys(at.earlier, "served before"),
        **dict.fromkeys(at.earlier[-1:], "rollback target"),
        **dict.fromkeys(at.withdrawn, "rolled back"),
    }
    releases = []
    for version in shelf.versions():
        state = "current" if version == at.version else states.get(version, "not served")
        try:
            facts = shelf.facts(version)
        except CorruptReleaseError:
            state, facts = f"{state}; incomplete or unreadable", {}
        releases.append(
            {
                "version": version,
                "written_at": written_at(version).isoformat(),
                "current": version == at.version,
                "state": state,
                "facts": facts,
            }
        )
    return releases
