"""The requests that one link names. An agent can write such a link, so it may name anything."""

from collections.abc import Sequence

from msgspec import Struct

from sayso import gate
from sayso.core.errors import InvalidInput, NotFound
from sayso.core.operation import Operation
from sayso.core.people import Approver
from sayso.engine import Engine
from sayso.reports import reviews
from sayso.reports.reviews import Review
from sayso.store import inbox
from sayso.store.transaction import Reader

_MOST_BYTES = 2 * 2**20  # The proposals on one page may add up to this much.


class Several(Struct, frozen=True):
    kinds: list[list[Operation]]  # All that this person may see, grouped by what can share a signature.
    missing: int  # This many ids lead to nothing that this person may see.
    reviews: list[Review]  # This is empty unless all are of one kind.
    apart: list[Operation]  # Those that are too large for the page, or erased.


def by_kind(engine: Engine, listed: Sequence[Operation]) -> list[list[Operation]]:
    kinds: dict[tuple[str, ...], list[Operation]] = {}
    for operation in listed:
        kinds.setdefault(gate.kind_of(engine.rules, operation), []).append(operation)
    return list(kinds.values())


async def named(engine: Engine, approver: Approver, ids: Sequence[str]) -> list[Operation]:
    """Those of the named operations that this person may see, oldest first."""
    if len(ids) > gate.MOST_TOGETHER:
        raise InvalidInput(
            f"One page takes {gate.MOST_TOGETHER} requests, and this link names {len(ids)}.",
            "The inbox offers them in groups of that size.",
        )

    def find(db: Reader, operation_id: str) -> Operation | None:
        try:
            return gate.visible(engine.config, db, approver, operation_id)
        except NotFound:
            return None

    found = await engine.store.read(lambda db: [find(db, each) for each in ids], slow=True)
    if not any(found):
        raise NotFound("There are no such requests.", "Check the link.")
    return sorted(filter(None, found), key=lambda operation: operation.number)


async def load(engine: Engine, approver: Approver, ids: Sequence[str]) -> Several:
    listed = await named(engine, approver, ids)
    kinds, missing = by_kind(engine, listed), len(ids) - len(listed)
    if len(kinds) > 1 or len(listed) == 1:
        return Several(kinds, missing, [], [])
    sizes = await engine.store.read(lambda db: inbox.proposal_sizes(db, listed))
    room, dossiers = _MOST_BYTES, []
    for operation in listed:
        if 0 < (size := sizes.get(operation.number, 0)) <= room:
            room -= size
            dossier = await gate.open_for(engine, approver, operation.id)
            dossiers += [gate.without_sealed_answers(dossier)] if dossier.proposal else []
    shown = await engine.store.read(
        lambda db: [reviews.of_dossier(engine, db, approver, dossier) for dossier in dossiers], slow=True
    )
    numbers = {dossier.operation.number for dossier in dossiers}
    return Several(kinds, missing, shown, [each for each in listed if each.number not in numbers])
