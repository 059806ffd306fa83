"""Read the same inputs as build, and report on them.

Example:
  coview check --listings listings.csv --calendar calendar.csv --market Boston --currency USD
"""

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.indexer.inputs.settings import InputSettings


class CheckOptions(CommandOptions):
    everyday = (
        *("listings", "calendar", "blocks", "interactions", "reviews", "database"),
        *("market", "currency", "timezone"),
    )

    inputs: InputSettings
    store: str | None = None
    """Not used: accepted so that a build's flags can be checked as they are."""


def run(options: CheckOptions, as_json: bool) -> None:
    from coview.indexer.inputs.read import read_inputs

    with read_inputs(options.inputs, progress) as inputs:
        if as_json:
            print_json(inputs.report.as_json())
        else:
            say("\n".join(inputs.report.lines(with_attributes=True)))
