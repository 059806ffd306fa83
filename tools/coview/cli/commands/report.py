"""Check the guardrails, from the strip log and your interactions.

Writes one self-contained page. Exits with 3 if a guardrail is broken, and with 4 if there is too
little recent data to judge any.

Example:
  coview report --store store --interactions 'events/*.parquet'
"""

from pathlib import Path

from pydantic import Field

from coview.cli.logs import ActivitySettings, open_logs
from coview.cli.options import CommandOptions
from coview.cli.request import SurfaceOptions
from coview.indexer.inputs.settings import Files
from coview.lab.report.settings import ReportSettings
from coview.storage.strips.settings import StripLogSettings

BROKEN, NOT_JUDGED = 3, 4


class ReviewedActivitySettings(ActivitySettings):
    reviews: Files = Field(default_factory=list)
    """Guests' reviews: listing_id, date and score."""


class ReportOptions(CommandOptions):
    everyday = ("store", "interactions", "reviews", "html", "until")

    strips: StripLogSettings
    activity: ReviewedActivitySettings
    page: SurfaceOptions
    report: ReportSettings
    html: Path = Path("coview-report.html")
    """The page to write."""
    stale_seconds: float = Field(default=30, gt=0)
    """A strip is stale if its calendar may have been this far behind."""


def run(options: ReportOptions, as_json: bool) -> int:
    from coview.cli.reports import show_report
    from coview.lab.report.describe import describe
    from coview.lab.report.findings import measure
    from coview.storage.releases import Store

    snapshot = Store(options.strips.store).snapshot()
    with open_logs(options.strips, options.activity) as logs:
        surface = options.page.surface.replace("-", "_")
        today, _ = options.clock.local_day("UTC")
        findings = measure(logs, snapshot, options.report, surface, options.stale_seconds, today)
    show_report(describe(findings), findings.as_json() if as_json else None, options.html)
    return BROKEN if findings.broken else 0 if findings.ok else NOT_JUDGED
