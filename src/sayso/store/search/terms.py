"""What an operation can be found by: its words, and labels for its state and whose it is."""

import re
from collections.abc import Iterable
from itertools import islice

from sayso.core.canonical import as_text
from sayso.core.proposal import Proposal
from sayso.core.states import TRANSITIONS

_WORD = re.compile(r"[^\W_]{1,40}")  # so it holds no space, no colon and no wildcard of LIKE
_MOST_VALUES = 24
_MOST_NAMES = 10_000

OPEN = "state:open"  # one label for all open states, so that only an operation's end changes its terms


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def words_of(proposal: Proposal) -> set[str]:
    """Every step's tool and records, and the first words of the arguments."""
    names = [proposal.agent]
    values = []
    for step in proposal.steps:
        names += [step.place.server, step.tool, *(record[:200] for record in step.records)]
        shown = (value for name, value in step.arguments.items() if name not in step.secret)
        values += [
            as_text(value)[:200] for value in islice(shown, _MOST_VALUES) if not isinstance(value, dict)
        ]
    values.sort(key=len)  # a recipient or an id says more than the start of a letter
    return {*words_in(" ".join(names))[:_MOST_NAMES], *words_in(" ".join(values))[:_MOST_VALUES]}


def spaced(words: Iterable[str]) -> str:
    """As they are stored: with a space on both sides of each, so that LIKE finds whole words."""
    return f" {' '.join(words)} "


def labels(state: str | None, tenant: str | None, owner: str | None) -> list[str]:
    found = [] if state is None else [OPEN if state in TRANSITIONS else f"state:{state}"]
    if tenant is not None:
        found.append(f"tenant:{tenant}")
    if owner is not None:
        found.append(f"owner:{owner}")
    return found
