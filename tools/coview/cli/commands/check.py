"""Read the same inputs as build, report on them, and check your rules against them.

Example:
  coview check --listings listings.csv --calendar calendar.csv --market Boston --currency USD
"""

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.core.strip.settings import ExperimentSettings, RuleSettings, StripSettings
from coview.indexer.inputs.settings import InputSettings


class CheckOptions(CommandOptions):
    everyday = (
        *("listings", "calendar", "blocks", "interactions", "reviews", "database"),
        *("market", "currency", "timezone"),
    )

    inputs: InputSettings
    usual: RuleSettings
    trial: ExperimentSettings
    store: str | None = None
    """Not used: accepted so that a build's flags can be checked as they are."""


def run(options: CheckOptions, as_json: bool) -> None:
    from coview.core.filters.rule_check import check_rules
    from coview.indexer.inputs.read import read_inputs

    tried = (rule for arm in options.trial.arms for rule in arm.over(StripSettings()).rules)
    with read_inputs(options.inputs, progress) as inputs:
        inputs.report.warnings.extend(check_rules([*options.usual.rules, *tried], inputs.export))
        if as_json:
            print_json(inputs.report.as_json())
        else:
            say("\n".join(inputs.report.lines(with_attributes=True)))
