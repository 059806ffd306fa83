"""The headings under which --help lists commands and options."""

import inspect
from collections.abc import Iterator, Sequence

from coview.core.settings import Settings

COMMANDS = {
    "Start": ("demo", "check", "build", "similar", "explain"),
    "Serve": ("serve", "send", "consume"),
    "Maintain": ("reconcile", "exports", "snapshots", "erase", "vectors"),
    "Measure": ("evaluate", "experiment", "report", "simulate"),
}
# By the class that declares an option. These are names, so that no command imports them all.
OPTIONS = {
    "The trip": ("TripOptions",),
    "The request": ("RequestOptions", "SurfaceOptions"),
    "Your tables": ("CatalogueSource", "Source", "CatalogueSettings", "InputSettings"),
    "Reading files": ("FormatSettings", "ReadingSettings"),
    "Learning": ("SessionSettings", "TrainingSettings"),
    "Text and photos": ("EncoderSettings",),
    "Building on Dask": ("DaskSettings",),
    "Access and load": ("ApiSettings", "InspectorSettings"),
    "Ranking": ("StripSettings", "RankerSettings", "RuleSettings"),
    "Experiments": ("ExperimentSettings", "SignificanceSettings", "SizeSettings"),
    "The calendar": ("ClockSettings", "IndexSettings", "LedgerSettings", "ReplicaSettings"),
    "Sessions and visitors": ("SessionMemorySettings", "VisitorSettings"),
    "The strip log": ("StripLogSettings", "StripFileSettings", "ArchiveSettings"),
    "Redis": ("RedisSettings",),
    "Kafka": ("KafkaSettings",),
    "Logs and metrics": ("TelemetrySettings",),
}
_TITLES = {owner: title for title, owners in OPTIONS.items() for owner in owners}
_FIRST, _SECOND = "Everyday options", "More options"


def groups_of(options: type[Settings], everyday: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {title: [] for title in (_FIRST, _SECOND, *OPTIONS)}
    groups[_FIRST] += everyday
    owners = dict(_declared(options))
    for name in options.flat_fields():
        if name not in everyday:
            groups[_TITLES.get(owners.get(name, ""), _SECOND)].append(name)
    return groups


def _declared(settings: type[Settings]) -> Iterator[tuple[str, str]]:
    """Each field's name, with that of the class that declares it."""
    for part in settings.parts().values():
        yield from _declared(part)
    for base in settings.__mro__:
        for name in inspect.get_annotations(base).keys() - settings.parts().keys():
            yield name, base.__name__
