"""What a review page adds to a proposal: warnings, names for ids, and the server's own words.

It helps a person decide, and no promise rests on it. It is stored beside the proposal and is no part of the
version, because it depends on what the agent happened to read, and a preview must still match after further
reads. Agents are never shown it.
"""

from enum import StrEnum

from msgspec import Struct

from sayso.core.canonical import Json, JsonObject, as_text
from sayso.core.proposal import Facts, Proposal
from sayso.core.states import State


class WarningKind(StrEnum):
    """The kinds of warning, in the order in which a page lists them: the gravest first."""

    LOOKALIKE = "lookalike"
    ONLY_IN_TEXT = "only_in_text"
    NEVER_SEEN = "never_seen"
    REJECTED_BEFORE = "rejected_before"
    JUST_RAN = "just_ran"
    PAST_DATE = "past_date"
    UNFOUNDED_QUOTE = "unfounded_quote"


class RequestWarning(Struct, frozen=True, omit_defaults=True):
    """A likely mistake in a request. Its texts quote agents and servers, so they stay text."""

    kind: WarningKind
    text: str  # These are whole sentences that say what was found and where.
    step: int = 0  # This is the position of the step that the warning is about.
    value: str = ""  # This is the value that it is about, as the request has it.
    likely: str = ""  # For a lookalike, this is the value that was probably meant.
    passage: str = ""  # These are the words around the value, in what the agent read.
    other: str = ""  # If it speaks of another operation of the same agent, this is its id.


class Name(Struct, frozen=True, omit_defaults=True):
    """What an id stands for."""

    field: str  # This is the key that holds the id, or the list that the id is in.
    value: str
    text: str  # An example is "Mastercard, last four 7334".
    tool: str  # The name comes from an answer of this tool.
    own_read: bool = False  # Sayso made that call itself. Otherwise the agent made it earlier.
    key: dict[str, str] = {}  # This is the rest of the record's key, such as a date beside the id.


class StepContext(Struct, frozen=True, omit_defaults=True):
    description: str = ""  # This is the server's own description of the tool.
    # The arguments in the schema's order, each with its title or "". A nested one is "flights.date".
    titles: dict[str, str] = {}
    # For each key of an inferred `Step.after`, the argument that it repeats. A nested one is "patch.status".
    compared: dict[str, str] = {}
    order: tuple[str, ...] = ()  # These are an inferred probe's fields, in the server's order.
    names: tuple[Name, ...] = ()
    owner: Name | None = None  # The record belongs to them. `value` is "" if the record gives no id.
    record_title: str = ""  # This is what the record calls itself, such as an event's summary.
    # Where Sayso could not read the record: the record as the agent read it, which is not rechecked, and
    # the new values that the arguments give its fields.
    earlier: Facts | None = None
    earlier_after: JsonObject = {}

    def name_of(self, field: str, value: Json, beside: JsonObject) -> Name | None:
        """The name for a value in the arguments, the facts or `after`. `beside` is the object around it."""
        if not self.names or isinstance(value, bool) or not isinstance(value, str | int):
            return None
        fitting = (
            name
            for name in self.names
            if (name.field, name.value) == (field, str(value))
            and all(part in beside and as_text(beside[part]) == text for part, text in name.key.items())
        )
        return max(fitting, key=lambda name: len(name.key), default=None)


class Context(Struct, frozen=True, omit_defaults=True):
    """An operation that was stored without one has the empty context."""

    steps: tuple[StepContext, ...] = ()
    warnings: tuple[RequestWarning, ...] = ()
    # How many of the agent's results the request was compared with. With none there was no trail, so
    # the lack of a warning says little, and the page must say so.
    reads: int = 0

    def step(self, position: int) -> StepContext:
        return self.steps[position] if position < len(self.steps) else StepContext()


class Mention(Struct, frozen=True):
    """Something by which later requests of the same agent find an operation."""

    topic: str
    is_party: bool  # The topic is a recipient, an account or a host. If not, it is a hash of a step's aim.


class Precedent(Struct, frozen=True):
    """An earlier request, with as much of its operation as a warning needs."""

    id: str
    state: State
    changed_at: float
    note: str
    proposal: Proposal


class Past(Struct, frozen=True):
    """What the store knows of an agent's other requests. Parties are in their plain form."""

    # A person has approved a request that names each of these parties.
    approved: frozenset[str] = frozenset()
    used: dict[str, int] = {}  # For each party, this counts the requests that name it and still stand.
    # These had the same aim, and were rejected or sent. The newest comes first.
    alike: tuple[Precedent, ...] = ()
