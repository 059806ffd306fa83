"""Plots, as images that need no other file."""

import base64
import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from coview.reporting.report import Bars, Lines

_STRESSED, _PLAIN, _INK = "#0b6e75", "#a9bcc2", "#24323a"
_COLOURS = (_STRESSED, "#6cc0c0", "#d9822b", "#7b5ea7", "#5b9bd5", "#b5535f", "#8b979c")
_WIDTH = 5.6


def draw(plot: Bars | Lines) -> str:
    """A data URL."""
    # A name from the user's data may hold dollar signs, which must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "text.color": _INK}):
        height = 0.75 + 0.29 * len(plot.bars) if isinstance(plot, Bars) else 2.5
        figure = Figure((_WIDTH, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(plot.title, loc="left", fontsize=10, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(_PLAIN)
        axes.tick_params(color=_PLAIN, labelcolor=_INK)
        axes.set_axisbelow(True)
        values = axes.xaxis if isinstance(plot, Bars) else axes.yaxis
        values.grid(color="#e6ecee")
        if plot.percent:
            values.set_major_formatter(PercentFormatter(1))
        if isinstance(plot, Bars):
            _bars(axes, plot)
        else:
            _lines(axes, plot)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _bars(axes: Axes, plot: Bars) -> None:
    for place, (name, bar) in enumerate(plot.bars.items()):
        if bar is not None:
            value, low, high = bar
            axes.barh(place, value, 0.65, color=_STRESSED if name == plot.stressed else _PLAIN)
            axes.hlines(place, low, high, color=_INK, linewidth=1.2)
    axes.set_yticks(range(len(plot.bars)), list(plot.bars))
    axes.set_ylim(len(plot.bars) - 0.5, -0.5)


def _lines(axes: Axes, plot: Lines) -> None:
    axes.set_prop_cycle(color=_COLOURS)
    for place, (name, values) in enumerate(plot.lines.items()):
        axes.plot(
            plot.x, values, label=name, linewidth=1.2 if place else 2.2, zorder=3 - bool(place)
        )
    axes.set_xlabel(plot.x_label)
    axes.margins(x=0)
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
