"""What a replica loads next."""

from typing import NamedTuple

from coview.core.days import Horizon

_FIRST_WAIT, _LONGEST_WAIT = 2.0, 120.0


class Release(NamedTuple):
    """All that an index is made from."""

    export: str
    snapshot: str
    horizon: Horizon


def candidates(serving: Release | None, wanted: Release) -> list[Release]:
    """Best first. A bad snapshot must not hold back the calendar, nor a bad export the model."""
    if serving is None:
        return [wanted]
    ranked = [
        wanted,
        wanted._replace(snapshot=serving.snapshot),
        wanted._replace(export=serving.export),
        serving._replace(horizon=wanted.horizon),
        serving,
    ]
    return list(dict.fromkeys(ranked[: ranked.index(serving)]))


class Refusals:
    """Releases that failed to load. Each is tried again, less and less often."""

    def __init__(self) -> None:
        self._retries: dict[Release, tuple[float, float]] = {}

    def add(self, release: Release, now: float) -> None:
        wait = self._retries.get(release, (now, _FIRST_WAIT / 2))[1]
        wait = min(2 * wait, _LONGEST_WAIT)
        self._retries[release] = now + wait, wait

    def due(self, releases: list[Release], now: float) -> list[Release]:
        """Those that may be tried now. Refusals of any other release are forgotten."""
        self._retries = {key: self._retries[key] for key in releases if key in self._retries}
        return [release for release in releases if self._retries.get(release, (now,))[0] <= now]
