"""Say why a listing is in a strip, or is not.

With --json it prints the response of Explain.

Example:
  coview explain 42 57 --store store --check-in 2027-07-04 --check-out 2027-07-08
"""

from coview.cli.options import CommandOptions
from coview.cli.output import print_message, print_table, say
from coview.cli.request import RequestOptions
from coview.core.strip.settings import StripSettings
from coview.storage.ledger.settings import CurrentSettings
from coview.v1.similar_pb2 import ExplainRequest


class ExplainOptions(CommandOptions):
    positional = ("anchor_id", "candidate_id")
    everyday = ("store", "check_in", "check_out", "guests", "max_price", "max_total", "where")

    request: RequestOptions
    current: CurrentSettings
    strip: StripSettings

    candidate_id: str = ""
    """The listing to ask about. With none, only the funnel is shown."""

    request_id: str = ""
    """Repeat the random slots of a strip that was served with no session."""


def run(options: ExplainOptions, as_json: bool) -> None:
    from coview.core.strip.explain.answer import explain
    from coview.core.strip.recommender import Recommender
    from coview.storage.ledger.current import open_current

    index = open_current(options.current)
    asked = ExplainRequest(
        request=options.request.message(index),
        candidate_id=options.candidate_id,
        request_id=options.request_id,
    )
    answer = explain(Recommender(options.strip), index, asked)
    answer.strip.region = options.current.region
    if as_json:
        print_message(answer)
        return
    say(f"{answer.summary}\n")
    details = {obstacle.name: obstacle.detail for obstacle in answer.removed_by}
    steps = [[step.name, f"{step.count:,}", details.get(step.name)] for step in answer.funnel]
    columns = 3 if details else 2
    print_table(["Step", "Left", "The candidate"][:columns], [step[:columns] for step in steps])
    if answer.rules:
        say(f"\nRules that affect it: {', '.join(answer.rules)}")
    if answer.eligible:
        terms = [(term.name, term.value) for term in answer.score.terms]
        terms.append(("total", answer.score.total))
        say()
        print_table(["Term", "Value"], [(name, f"{value:+.3f}") for name, value in terms])
