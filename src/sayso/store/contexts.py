"""What a page shows beside each operation, and what an agent's earlier requests say about a new one."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal

import msgspec

from sayso.core.canonical import encode
from sayso.core.context import Context, Mention, Past, Precedent, RequestWarning
from sayso.core.operation import Operation
from sayso.core.proposal import Proposal
from sayso.core.states import State
from sayso.store import operations
from sayso.store.transaction import Reader, Transaction, in_batches, marks

_MOST_MENTIONS = 200  # for one operation
_RECENT_PARTIES = 1000
_MOST_ALIKE = 10
_LONGEST_COMPARED = 256 * 2**10

_context = msgspec.json.Decoder(Context, float_hook=Decimal)
_warnings = msgspec.json.Decoder(tuple[RequestWarning, ...])

_OF_THE_AGENT = "FROM mentions JOIN operations USING (number) WHERE mentions.agent = ? AND tenant = ?"
# An approval that was withdrawn, or that a rule gave, vouches for nobody.
_APPROVED = "approved_at IS NOT NULL AND NOT by_policy AND state NOT IN ('cancelled', 'rejected', 'awaiting')"


def add(tx: Transaction, operation: Operation, context: Context, mentions: Collection[Mention]) -> None:
    if context == Context():
        return
    # The warnings have a column of their own, so that the inbox can list them without reading the rest.
    warnings = encode(context.warnings) if context.warnings else None
    tx.run("INSERT INTO contexts VALUES (?, ?, ?)", operation.number, warnings, encode(context))
    kept = sorted(mentions, key=lambda each: each.is_party)[:_MOST_MENTIONS]
    rows = [(operation.agent, each.topic, operation.number, each.is_party) for each in kept]
    tx.run_many("INSERT INTO mentions VALUES (?, ?, ?, ?)", rows)


def load(db: Reader, operation: Operation) -> Context:
    body = db.value("SELECT body FROM contexts WHERE number = ?", operation.number)
    return _context.decode(body) if body else Context()


def warnings(db: Reader, listed: Iterable[Operation]) -> dict[str, tuple[RequestWarning, ...]]:
    """The warnings of each of these operations that has any, by its id."""
    ids = {operation.number: operation.id for operation in listed}
    sql = "SELECT number, warnings FROM contexts WHERE number IN ({}) AND warnings IS NOT NULL"
    rows = (row for some in in_batches(ids) for row in db.all(sql.format(marks(len(some))), *some))
    return {ids[number]: _warnings.decode(body) for number, body in rows}


def past(db: Reader, proposal: Proposal, mentions: Collection[Mention]) -> Past:
    """Only the same agent's operations count, so that no page quotes those of another."""
    whose = proposal.agent, proposal.tenant
    parties = [each.topic for each in mentions if each.is_party][:_MOST_MENTIONS]
    approved = {party for party in parties if _was_approved(db, whose, party)}
    used = Counter[str]()
    if len(approved) < len(parties):
        edited = proposal.edit.of if proposal.edit else ""
        for party, is_approved in db.all(
            f"SELECT topic, {_APPROVED} {_OF_THE_AGENT} AND is_party AND id <> ? "
            "AND state NOT IN ('cancelled', 'rejected') ORDER BY mentions.number DESC LIMIT ?",
            *(*whose, edited, _RECENT_PARTIES),
        ):
            used[party] += 1
            if is_approved:
                approved.add(party)
    aims = [each.topic for each in mentions if not each.is_party]
    return Past(frozenset(approved), used, tuple(_alike(db, whose, aims)))


def _was_approved(db: Reader, whose: tuple[str, str], party: str) -> bool:
    return (
        db.one(f"SELECT 1 {_OF_THE_AGENT} AND topic = ? AND {_APPROVED} LIMIT 1", *whose, party) is not None
    )


def _alike(db: Reader, whose: tuple[str, str], aims: list[str]) -> Iterator[Precedent]:
    """The newest comes first. One whose proposal is erased or very long is left out."""
    sql = (
        f"SELECT number {_OF_THE_AGENT} AND topic = ? AND state || '' IN "
        "('rejected', 'running', 'succeeded', 'partial') ORDER BY mentions.number DESC LIMIT ?"
    )
    numbers = {number for aim in aims for (number,) in db.all(sql, *whose, aim, _MOST_ALIKE)}
    if not (newest := sorted(numbers)[-_MOST_ALIKE:]):
        return
    for operation_id, state, changed_at, note, version, body in db.all(
        "SELECT id, state, changed_at, note, version, body FROM operations JOIN proposals USING (number) "
        f"WHERE number IN ({marks(len(newest))}) AND length(body) <= ? ORDER BY number DESC",
        *(*newest, _LONGEST_COMPARED),
    ):
        proposal = Proposal.from_bytes(operations.checked_proposal(db, operation_id, version, body))
        yield Precedent(operation_id, State(state), changed_at, note, proposal)


def erase(tx: Transaction, numbers: Collection[int]) -> None:
    these = f"number IN ({marks(len(numbers))})"
    tx.run(f"DELETE FROM contexts WHERE {these}", *numbers)
    # The agent is named so that the index can be used.
    theirs = f"SELECT agent, number FROM operations WHERE {these}"
    tx.run(f"DELETE FROM mentions WHERE (agent, number) IN ({theirs})", *numbers)


def erased_until(db: Reader) -> float:
    """The time of the newest audit entry that has been erased, or 0."""
    rows = db.look_up("erasures", "SELECT at FROM audit WHERE seq = (SELECT max(last_seq) FROM erasures)")
    return float(rows[0][0]) if rows else 0.0
