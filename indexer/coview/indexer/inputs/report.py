"""What the tables hold, what was left out and why, and which filters they can support."""

import json
import re
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.attributes import PREFIX
from coview.core.catalogue.export import Calendar, Export, Runs, StayRules
from coview.core.catalogue.twins import comparable_share
from coview.core.days import Clock, date_of, date_text
from coview.indexer.inputs.calendar import CalendarCoverage
from coview.indexer.inputs.declarable import likely_type
from coview.indexer.inputs.findings import Effect, TableReport
from coview.indexer.inputs.interactions import Interactions
from coview.indexer.inputs.listings import Listings
from coview.indexer.inputs.reviews import Reviews

# Each filter of a request, and the column that it needs.
_FILTERS = {"guests": "capacity", "price": "price", "amenities": "amenities", "area": "latitude"}
_ALWAYS_KNOWN = ("listing_id", "market", "active")
_NAMES_SHOWN = 8
_FEW = 0.1
_KEPT = {Effect.UNREADABLE: "kept without a value", Effect.NOTED: "kept with a note"}
# A header that suggests rows which no longer count, and the column that would say so.
_WITHDRAWS = re.compile(r"(?i)delet|archiv|suspend|publish|cancel(?!l?ation)")
_WITHDRAWING = {"listings": "active", "blocks": "cancelled"}


@dataclass(frozen=True)
class InputReport:
    listings: int
    markets: int
    delisted: int
    # Not delisted, but not offered, since a rule of a stay could not be read.
    withheld: int
    # Listings that share a cluster with another, and those clusters.
    twins: int
    twin_clusters: int
    # The share of the listings for which each column is known.
    coverage: dict[str, float]
    # The share of the listings that each filter can judge. The others fail it.
    filters: dict[str, float]
    # Each attribute's type, similarity, public and follows, and how many `listings` have a value.
    attributes: dict[str, dict[str, Any]]
    # The likely type of each unused column that could be declared as an attribute.
    declarable: dict[str, str]
    calendar: dict[str, Any] | None
    interaction_kinds: dict[str, int]
    tables: list[TableReport]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"tables": {table.name: _table_json(table) for table in self.tables}}

    def lines(self, *, with_attributes: bool = False) -> list[str]:
        lines = [f"{_count(self.listings, 'listing')} in {_count(self.markets, 'market')}"]
        if self.delisted:
            lines[0] += f", {self.delisted:,} delisted"
        if self.withheld:
            lines[0] += f", {self.withheld:,} withheld for an unreadable rule of a stay"
        if self.twins:
            lines[0] += f"; {self.twins:,} are twins, in {_count(self.twin_clusters, 'cluster')}"
        for table in self.tables:
            lines += self._table_lines(table)
        known = [f"{name} {_share(share)}" for name, share in self.coverage.items() if share]
        lines.append(f"Known: {', '.join(known) or 'only ids and markets'}")
        lines.append("Filters:")
        for name, share in self.filters.items():
            needs = _FILTERS.get(name, "a calendar or blocks")
            able = f"yes, for {_share(share)} of listings" if share else f"no, for lack of {needs}"
            lines.append(f"  {name:<10} {able}")
        if with_attributes:
            lines += self._attribute_lines()
        return lines + [f"Note: {warning}" for warning in self.warnings]

    def _attribute_lines(self) -> list[str]:
        lines, width = ["Attributes:"], max(map(len, self.attributes))
        for name, facts in self.attributes.items():
            line = f"  {name:<{width}}  {facts['type']:<8}  {_count(facts['listings'], 'listing')}"
            line += ", for similarity too" if facts["similarity"] else ""
            line += f", follows {facts['follows']}" if facts["follows"] else ""
            lines.append(line if facts["public"] else f"{line}, for rules alone")
        if self.declarable:
            lines.append("Unused columns that could be declared under [attributes] in coview.toml:")
            for kind in sorted(set(self.declarable.values())):
                headers = ", ".join(name for name, its in self.declarable.items() if its == kind)
                line = f"{kind + ':':<10}{headers}"
                lines += textwrap.wrap(line, 100, initial_indent="  ", subsequent_indent=" " * 12)
            header, kind = min(self.declarable.items(), key=lambda pair: pair[1] != "flag")
            column = json.dumps(header, ensure_ascii=False)
            lines.append(f'  For example: my_name = {{ type = "{kind}", column = {column} }}')
        return lines

    def _table_lines(self, table: TableReport) -> list[str]:
        line = f"{table.name.capitalize()}: {table.kept:,} of {_count(table.rows, 'row')} kept"
        if table.name == "calendar" and self.calendar:
            line += "; {first_night} to {last_night}, {open_share:.0%} open".format(**self.calendar)
        if table.name == "interactions" and self.interaction_kinds:
            line += "; " + ", ".join(f"{n:,} {kind}" for kind, n in self.interaction_kinds.items())
        lines = [line]
        if table.name == "calendar" and self.calendar:
            lines += [
                f"  {count:,} {name.replace('_', ' ')}"
                for name, count in self.calendar.items()
                if count and name.startswith(("listings_with", "dates_"))
            ]
        if table.repeated:
            lines.append(f"  {table.repeated:,} repeated, and merged")
        for finding in table.findings:
            effect = _KEPT.get(finding.effect, f"skipped as {finding.effect}")
            lines.append(f"  {finding.rows:,} {effect}, such as {finding.explain()}".rstrip())
        if table.unused_columns:
            lines.append(f"  Columns not used: {_some(table.unused_columns)}")
        return lines


def report_on(
    export: Export,
    listings: Listings,
    calendar: CalendarCoverage | None,
    blocks: TableReport | None,
    log: Interactions | None,
    reviews: Reviews | None,
    clock: Clock,
) -> InputReport:
    table, count = export.listings, export.listings.num_rows
    coverage = {
        name: 1 - pc.sum(table[name].is_null(nan_is_null=True)).as_py() / count
        for name in table.column_names
        if name not in _ALWAYS_KNOWN
    }
    for name in table.column_names:
        if pa.types.is_list(table[name].type) and not len(pc.list_flatten(table[name])):
            coverage[name] = 0
    attributes = {
        name: {
            "type": each.type,
            "similarity": each.similarity,
            "public": each.public,
            "follows": each.follows,
            "listings": round(coverage[each.column] * count),
        }
        for name, each in export.attributes.items()
    }
    samples = listings.staged.unused_samples
    coverage |= {
        name: float(np.isfinite(v[:, 0]).mean()) for name, v in listings.embeddings.items()
    }
    sizes = {row["values"]: row["counts"] for row in pc.value_counts(table["market"]).to_pylist()}
    dated = calendar.listings_covered if calendar else 0
    dated += sum(
        size
        for market, size in sizes.items()
        if export.has_blocks(market) and market not in export.calendar_ends
    )
    filters = {"dates": dated / count} | {name: coverage[of] for name, of in _FILTERS.items()}
    priced = table["price"].is_valid().to_numpy()
    if export.prices:
        priced = priced | (np.diff(export.prices.starts) > 0)
    filters["price"] = float(priced.mean())
    clusters = np.bincount(export.founders)

    warnings = _run_out(calendar, clock) if calendar else []
    if 0 < dated < count:
        warnings.append(
            f"{_count(count - dated, 'listing')} with no known nights cannot be booked for dates."
        )
    if not dated:
        warnings.append("With no calendar or blocks, only undated requests can be answered.")
    if filters["price"] and not coverage["currency"]:
        warnings.append("Prices have no currency, since a symbol sets none. Pass --currency.")
    if dated and not coverage["timezone"]:
        warnings.append("With no time zone, a day ends at UTC-12. Pass --timezone.")
    if coverage["latitude"] and (unsought := 1 - comparable_share(table)) > _FEW:
        warnings.append(
            f"{_share(unsought)} of listings lack a place, capacity or room_type, so "
            "their twins are not found. Give those, or a unit_id."
        )
    parts = (listings.staged, calendar, log, reviews)
    tables = [part.report for part in parts if part]
    if blocks:
        tables.insert(2 if calendar else 1, blocks)
    for each in tables:
        warnings += [*each.notes, *_unused_withdrawals(each)]
    withheld = pc.sum(export.unread_rules["active"]).as_py() if export.unread_rules else 0
    return InputReport(
        listings=count,
        markets=len(sizes),
        delisted=count - pc.sum(table["active"]).as_py() - withheld,
        withheld=withheld,
        twins=int(clusters[clusters > 1].sum()),
        twin_clusters=int((clusters > 1).sum()),
        coverage={name.removeprefix(PREFIX): share for name, share in coverage.items()},
        attributes=attributes,
        declarable={name: kind for name, some in samples.items() if (kind := likely_type(some))},
        filters=filters,
        calendar=_calendar_json(export, calendar),
        interaction_kinds=log.kind_counts if log else {},
        tables=tables,
        warnings=warnings,
    )


def _unused_withdrawals(table: TableReport) -> list[str]:
    return [
        f"The {table.name} have a column {header}, which is not used. If it marks rows that no "
        f"longer count, leave those out, or give them a column {_WITHDRAWING[table.name]}."
        for header in table.unused_columns
        if table.name in _WITHDRAWING and _WITHDRAWS.search(header)
    ]


def _run_out(calendar: CalendarCoverage, clock: Clock) -> list[str]:
    today = clock.local_day(None)[0]
    over = [
        (market, span) for market, span in sorted(calendar.spans.items()) if span.end_day <= today
    ]
    warnings = [
        f"The calendar of {market} has run out: its last night was {date_of(span.end_day - 1)}. "
        f"To try it as it was, pass --today {date_of(span.first_day)}."
        for market, span in over[:_NAMES_SHOWN]
    ]
    if len(over) > _NAMES_SHOWN:
        warnings.append(f"So have the calendars of {len(over) - _NAMES_SHOWN:,} more markets.")
    return warnings


def _calendar_json(export: Export, coverage: CalendarCoverage | None) -> dict[str, Any] | None:
    if not (export.calendar and coverage):
        return None
    span = export.calendar.span
    return {
        "first_night": date_text(span.first_day),
        "last_night": date_text(span.end_day - 1),
        "listings": coverage.listings_covered,
        "open_share": _dates(export.calendar) / max(coverage.report.kept, 1),
        "listings_with_dated_rules": _having_runs(export.rules),
        "listings_with_nightly_prices": _having_runs(export.prices),
        "listings_with_units_left": _having_runs(export.units_left),
        "dates_closed_to_arrival": _dates(export.closed_to_arrival),
        "dates_closed_to_departure": _dates(export.closed_to_departure),
    }


def _having_runs(runs: Runs | StayRules | None) -> int:
    return int(np.count_nonzero(np.diff(runs.starts))) if runs else 0


def _dates(calendar: Calendar | None) -> int:
    return int(np.bitwise_count(calendar.open).sum()) if calendar else 0


def _table_json(table: TableReport) -> dict[str, Any]:
    findings = [
        vars(finding) | {"samples": [sample._asdict() for sample in finding.samples]}
        for finding in table.findings
    ]
    return asdict(table) | {"kept": table.kept, "findings": findings}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _share(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
