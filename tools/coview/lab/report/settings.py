"""Settings of `coview report`."""

from datetime import date
from typing import Literal

from pydantic import Field

from coview.core.settings import Settings

GuardrailName = Literal[
    "stale_strips",
    "booked_homes_shown",
    "eligible_median",
    "eligible_first_percentile",
    "top_1_percent_share",
    "host_gini",
    "new_host_days_to_first_booking",
    "cancellations",
    "review_score",
    "anchor_to_booked_km",
    "population_stability",
]


class ReportSettings(Settings):
    report_days: int = Field(default=7, ge=1, le=366)
    """How many days the report is on."""
    baseline_days: int = Field(default=28, ge=1, le=1100)
    """How many days before those it compares them with."""
    until: date | None = None
    """The report's last day, in UTC. By default, each log's newest."""
    limits: dict[GuardrailName, float] = Field(default_factory=dict)
    """Your own limits for guardrails, such as {"host_gini": 0.8}."""
