"""What an approver is shown: one operation, and the history."""

from msgspec import Struct
from msgspec.structs import replace

from sayso.core.canonical import as_text, decode
from sayso.core.config import Config
from sayso.core.confirmation import to_confirm
from sayso.core.context import Context
from sayso.core.entitlement import may_decide, may_see, visibility_of
from sayso.core.operation import Dossier, Operation
from sayso.core.people import Approver
from sayso.core.proposal import Facts
from sayso.core.states import State
from sayso.engine import Engine
from sayso.gate import open_for, record_keys, records_now, why_not, without_sealed_answers
from sayso.reports import uncertainty
from sayso.reports.uncertainty import Uncertainty
from sayso.store import audit_search, contexts, listing, relations
from sayso.store.listing import Filter
from sayso.store.transaction import Reader

__all__ = ["Filter", "Page", "Review", "history", "of_dossier", "review"]

_MOST_SWAPS = 5


class Swap(Struct, frozen=True):
    """A refused attempt to send other details under this operation's key."""

    at: float
    changed: dict[str, str]


class Review(Struct, frozen=True):
    dossier: Dossier
    may_decide: bool  # This person may reject, withdraw, edit or resolve it.
    obstacle: str | None  # While it is awaiting, this says why this person cannot approve.
    confirmations: dict[str, str]  # For each `confirm.NAME` input, this is the text that it expects.
    uncertainties: tuple[Uncertainty, ...]
    siblings: tuple[Operation, ...] = ()  # These others of the same agent wait on the same record.
    last_run: Operation | None = None  # This is the last run of the same action.
    context: Context = Context()
    fresh: dict[int, Facts] = {}  # If the outcome is unknown, this is each step's record as it is now.
    swaps: tuple[Swap, ...] = ()


class Page(Struct, frozen=True):
    operations: list[Operation]
    next_before: int | None  # This is the cursor of the next page, if there is one.


async def review(engine: Engine, approver: Approver, operation_id: str) -> Review:
    dossier = without_sealed_answers(await open_for(engine, approver, operation_id))
    operation, fresh = dossier.operation, await records_now(engine, dossier)

    def job(db: Reader) -> Review:
        undecided = operation.state in (State.AWAITING, State.APPROVED)
        return replace(
            of_dossier(engine, db, approver, dossier),
            siblings=_siblings(engine, db, approver, dossier),
            last_run=uncertainty.last_same_run(db, operation) if undecided else None,
            fresh=fresh,
        )

    return await engine.store.read(job, slow=True)  # It goes through the whole proposal.


def of_dossier(engine: Engine, db: Reader, approver: Approver, dossier: Dossier) -> Review:
    """What any page says of a request. Its own page adds its siblings, its last run and a fresh read."""
    operation, proposal = dossier.operation, dossier.proposal
    doubts = list(uncertainty.of_proposal(proposal)) if proposal else []
    if operation.state in (State.AWAITING, State.APPROVED):
        doubts += uncertainty.of_surroundings(engine, db, approver, dossier)
    return Review(
        dossier,
        may_decide(approver, operation, engine.config),
        why_not(engine.config, db, approver, operation) if operation.state is State.AWAITING else None,
        {name: as_text(value) for name, value in to_confirm(proposal).items()} if proposal else {},
        tuple(doubts),
        context=contexts.load(db, operation),
        swaps=_swaps(db, operation),
    )


def _swaps(db: Reader, operation: Operation) -> tuple[Swap, ...]:
    details = ((at, decode(body)) for at, body in audit_search.refusals_about(db, operation.id, _MOST_SWAPS))
    return tuple(Swap(at, detail["swapped"]) for at, detail in details if "swapped" in detail)


def _siblings(engine: Engine, db: Reader, approver: Approver, dossier: Dossier) -> tuple[Operation, ...]:
    operation = dossier.operation
    records = record_keys(engine.keys, operation.tenant, dossier.steps)
    waiting = relations.awaiting_on(db, records) if records else []
    return tuple(
        other
        for other in waiting
        if other.id != operation.id
        and other.agent == operation.agent
        and other.created_at <= (operation.approved_at or engine.now())
        and may_see(approver, other, engine.config)
        and may_decide(approver, other, engine.config)
    )


def _only_visible(config: Config, approver: Approver, wanted: Filter) -> Filter:
    owner = approver.name if approver.own_agents_only else None  # This lets the store use its index.
    return replace(wanted, visibility=visibility_of(approver, config), owner=owner, tenant=approver.tenant)


def _page(db: Reader, wanted: Filter) -> Page:
    found = listing.page(db, replace(wanted, limit=wanted.limit + 1))
    shown = found[: wanted.limit]
    return Page(shown, shown[-1].number if len(found) > len(shown) else None)


async def history(engine: Engine, approver: Approver | None, wanted: Filter) -> Page:
    """Return a page of what this person may see, or of everything if there is no approver."""
    return await engine.store.read(
        lambda db: _page(db, _only_visible(engine.config, approver, wanted) if approver else wanted),
        slow=True,
    )
