"""Settings of `coview experiment`."""

from pydantic import Field

from coview.core.settings import Settings
from coview.core.strip.settings import ExperimentSettings


class SignificanceSettings(Settings):
    alpha: float = Field(default=0.05, ge=1e-6, le=0.5)
    """The chance of finding an effect where there is none."""


class SizeSettings(SignificanceSettings):
    baseline: float | None = Field(default=None, ge=1e-9)
    """For `size`: bookings per visitor today."""
    std_dev: float | None = Field(default=None, gt=0, le=1e9)
    """For `size`: the standard deviation of bookings per visitor."""
    effect: float | None = Field(default=None, ge=1e-6)
    """For `size`: the smallest lift worth finding, as a fraction. 0.01 is 1%."""
    power: float = Field(default=0.8, ge=0.5, lt=1)
    """For `size`: the chance of finding a lift of that size."""
    daily_visitors: int | None = Field(default=None, ge=1)
    """For `size`: first-time visitors a day, to say how long two arms of 50% would take."""


class AnalysisSettings(SignificanceSettings):
    design: ExperimentSettings
    control: str | None = None
    """For `analyze`: the arm that the others are compared with. By default, the first of `arms`."""
    against: str | None = None
    """For `analyze`: another experiment that had the same arms at other shares. By default, the
    latest such one in the log."""
