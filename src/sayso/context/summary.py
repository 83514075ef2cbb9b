"""The one line by which lists show a request."""

from sayso.context.parties import parties_of
from sayso.core.canonical import as_text
from sayso.core.invisible import one_line
from sayso.core.proposal import Proposal


def summary_of(proposal: Proposal) -> str:
    """It holds the records, whom the first step is for, and its plain arguments."""
    first = proposal.steps[0]
    records = dict.fromkeys(name for step in proposal.steps for name in step.records)
    values = (value for name, value in first.arguments.items() if name not in first.secret + first.restated)
    texts = sorted(
        (as_text(value)[:500] for value in values if not isinstance(value, dict | list | bool | None)),
        key=len,
    )
    if any(isinstance(value, dict | list) for value in first.arguments.values()):
        texts = [*dict.fromkeys([*(party.value for party in parties_of(first)[:5]), *texts])]
    others = (
        [text for text in texts if text not in records] if len(proposal.steps) == 1 or not records else []
    )
    return one_line(" · ".join(filter(None, (", ".join(records), *others))), 120)
