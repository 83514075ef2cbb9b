"""Operations, with their proposals, steps and votes.

An operation's seal covers its state, its version and whatever else decides whether it may run, such as that
policy approved it. One whose seal does not hold can still be read and ended, but it can never start.
"""

from collections.abc import Collection
from functools import lru_cache
from itertools import compress
from operator import attrgetter, ne

import msgspec

from sayso.core.canonical import decode, encode, sha256
from sayso.core.errors import Conflict, EvidenceError
from sayso.core.operation import Dossier, Operation, Requirement, StepResult, Vote
from sayso.core.origin import Origin
from sayso.core.people import Agent, Proof
from sayso.core.proposal import Proposal
from sayso.core.states import RunMode, State
from sayso.store.backend import Row
from sayso.store.seals import SealedTable, holds, seal_of
from sayso.store.transaction import Reader, Transaction, marks

_FIELDS = Operation.__struct_fields__
_CONVERTED = ("state", "run_mode", "requirement")
_PLAIN = tuple(name for name in _FIELDS if name not in _CONVERTED)
_FLAGS = tuple(_FIELDS.index(name) for name in ("escalated", "by_policy", "handed_over", "erased"))
_STATE, _RUN_MODE, _REQUIREMENT = map(_FIELDS.index, _CONVERTED)

_COLUMNS = ", ".join(f"operations.{name}" for name in _FIELDS)
_SELECT = f"SELECT {_COLUMNS} FROM operations"
_BY_ID = f"SELECT {', '.join(_FIELDS)}, seal FROM operations WHERE id = ?"
_WRITTEN = (*_CONVERTED, "wake_at", *_PLAIN)
_INSERT = f"INSERT INTO operations ({', '.join(_WRITTEN)}, seal) VALUES ({marks(len(_WRITTEN) + 1)})"
_plain = attrgetter(*_PLAIN)
_SEALED = (
    *("id", "number", "state", "version", "agent", "owner", "tenant", "server", "step_count", "run_mode"),
    *("deadline", "escalate_at", "escalated", "by_policy", "approved_at", "started_at", "allowance"),
    *(f"requirement.{name}" for name in ("tier", "quorum", "circles", "four_eyes", "confirm", "use_within")),
)
_sealed = attrgetter(*_SEALED)

# Erasure blanks `assertion` and `terms`. The audit chain commits to both, and neither makes a vote count.
VOTES = SealedTable(
    "votes",
    "number approver version proof at passkey assertion terms seconds_looked void",
    key=2,
    unsealed="assertion terms seconds_looked",
)


@lru_cache(maxsize=1024)
def _requirement(text: str) -> Requirement:
    return msgspec.json.decode(text, type=Requirement)


def _from_row(row: Row) -> Operation:
    values = list(row)
    values[_STATE] = State(row[_STATE])
    values[_RUN_MODE] = RunMode(row[_RUN_MODE])
    values[_REQUIREMENT] = _requirement(row[_REQUIREMENT])
    for position in _FLAGS:
        values[position] = bool(row[position])
    return Operation(*values)


@lru_cache(maxsize=1024)
def _requirement_text(requirement: Requirement) -> str:
    return encode(requirement).decode()


def _to_row(operation: Operation) -> Row:
    """Return the operation's values in the order of `_WRITTEN`."""
    requirement = _requirement_text(operation.requirement)
    return str(operation.state), str(operation.run_mode), requirement, operation.wake_at, *_plain(operation)


def select(db: Reader, clause: str, *parameters: object) -> list[Operation]:
    return [_from_row(row) for row in db.all(f"{_SELECT} {clause}", *parameters)]


def numbered(db: Reader, numbers: Collection[int]) -> list[Operation]:
    """The newest comes first."""
    return select(db, f"WHERE number IN ({marks(len(numbers))}) ORDER BY number DESC", *numbers)


def find(db: Reader, operation_id: str) -> Operation | None:
    if not operation_id.isprintable():
        return None
    rows = db.look_up("operations", _BY_ID, operation_id)
    return _from_row(rows[0][:-1]) if rows else None


def get(db: Reader, operation_id: str) -> Operation:
    """Use this for an id that is known to exist. Operations are never deleted."""
    operation = find(db, operation_id)
    if operation is None:
        raise EvidenceError(f"Operation {operation_id} is missing from the store.")
    return operation


def due(db: Reader, now: float, limit: int) -> list[Operation]:
    return select(db, "WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit)


def in_state(db: Reader, *states: State) -> list[Operation]:
    return select(db, f"WHERE state IN ({marks(len(states))})", *(state.value for state in states))


def ready_to_run(db: Reader) -> list[str]:
    rows = db.all(
        "SELECT id FROM operations WHERE state = 'approved' AND run_mode = 'on_approval' ORDER BY number"
    )
    return [operation_id for (operation_id,) in rows]


def any_for_someone_else(db: Reader, agent: Agent) -> bool:
    """Tell whether an agent of this name has asked for anything under another owner or tenant."""
    sql = "SELECT 1 FROM operations WHERE agent = ? AND (tenant <> ? OR coalesce(owner, '') <> ?) LIMIT 1"
    return db.one(sql, agent.name, agent.tenant, agent.owner or "") is not None


def count_awaiting(db: Reader, agent: str) -> int:
    count: int = db.value("SELECT count(*) FROM operations WHERE state = 'awaiting' AND agent = ?", agent)
    return count


def _seal_of(db: Reader, operation: Operation) -> str:
    return seal_of(db, "operations", _SEALED, _sealed(operation))


def is_sealed(db: Reader, operation: Operation) -> bool:
    """Whether this is the operation as Sayso itself last wrote it."""
    rows = db.look_up("operations", _BY_ID, operation.id)
    return bool(rows) and holds(rows[0][-1], _seal_of(db, operation))


def seal_as_found(tx: Transaction) -> None:
    """Seal the operations of an earlier store that can still grant something: open ones, and specs."""
    matter = (
        "WHERE state IN ('awaiting', 'approved', 'running') OR number IN (SELECT number FROM spec_revisions)"
    )
    seals = [(_seal_of(tx, operation), operation.number) for operation in select(tx, matter)]
    tx.run_many("UPDATE operations SET seal = ? WHERE number = ?", seals)


def insert(tx: Transaction, operation: Operation, proposal: bytes, secrets: bytes | None) -> None:
    tx.run(_INSERT, *_to_row(operation), _seal_of(tx, operation))
    tx.run("INSERT INTO proposals VALUES (?, ?, ?)", operation.number, proposal, secrets)


def swap(tx: Transaction, before: Operation, after: Operation) -> None:
    """Write `after`, provided that the state is still that of `before`.

    Only the columns that differ are written, which spares the indexes.
    """
    row = _to_row(after)
    differs = tuple(map(ne, _to_row(before), row, strict=False))
    if not any(differs):
        return
    if after.state is State.RUNNING and before.state is not State.RUNNING and not is_sealed(tx, before):
        raise EvidenceError(f"Operation {before.id} was changed outside Sayso, so it cannot run.")
    values = (
        *compress(row, differs),
        _seal_of(tx, before),
        _seal_of(tx, after),
        before.number,
        str(before.state),
    )
    if not tx.run(_update(differs), *values):
        raise Conflict("The operation has changed in the meantime.", "Look at it again.")


@lru_cache(maxsize=256)
def _update(differs: tuple[bool, ...]) -> str:
    columns = " = ?, ".join(compress(_WRITTEN, differs))
    reseal = "seal = CASE WHEN seal = ? THEN ? END"  # The seal is renewed only if it held.
    return f"UPDATE operations SET {columns} = ?, {reseal} WHERE number = ? AND state = ?"


def proposal_bytes(db: Reader, operation: Operation) -> bytes | None:
    """Return the proposal, or None once it is erased. Bytes that do not hash to the version are refused."""
    rows = db.look_up("proposals", "SELECT body FROM proposals WHERE number = ?", operation.number)
    return checked_proposal(db, operation.id, operation.version, rows[0][0]) if rows else None


def checked_proposal(db: Reader, operation_id: str, version: str, body: bytes) -> bytes:
    """Return a stored proposal's bytes, provided that they hash to its operation's version."""
    db.about_to_decode(body)
    if sha256(body) != version:
        raise EvidenceError(f"The stored proposal of operation {operation_id} does not match its version.")
    return body


def is_from(db: Reader, operation: Operation, project: str) -> bool:
    """Tell whether it was requested in this project folder. One that is erased may be from any."""
    body = proposal_bytes(db, operation)
    return body is None or msgspec.json.decode(body, type=_OnlyOrigin).origin.project == project


class _OnlyOrigin(msgspec.Struct):
    origin: Origin = Origin()


def encrypted_secrets(db: Reader, operation: Operation) -> bytes | None:
    stored: bytes | None = db.value("SELECT secrets FROM proposals WHERE number = ?", operation.number)
    return stored


def dossier(db: Reader, operation: Operation) -> Dossier:
    body = proposal_bytes(db, operation)
    proposal = Proposal.from_bytes(body) if body else None
    may_start = operation.state in (State.AWAITING, State.APPROVED)
    tampered = may_start and not is_sealed(db, get(db, operation.id))
    return Dossier(operation, proposal, results(db, operation), votes(db, operation), tampered)


def results(db: Reader, operation: Operation) -> tuple[StepResult, ...]:
    if operation.started_at is None:
        return ()
    sql = "SELECT * FROM steps WHERE number = ? ORDER BY position"
    return tuple(map(_result, db.look_up("steps", sql, operation.number)))


def _result(row: Row) -> StepResult:
    values = dict(zip(StepResult.__struct_fields__, row[1:], strict=True))
    values["moved"] = decode(values["moved"] or b"[]")
    return msgspec.convert(values, StepResult, strict=False)


def anything_sent(db: Reader, operation: Operation) -> bool:
    return db.one("SELECT 1 FROM steps WHERE number = ? AND sent LIMIT 1", operation.number) is not None


_STEP_FIELDS = StepResult.__struct_fields__
_SAVE_RESULT = (
    f"INSERT INTO steps VALUES ({marks(len(_STEP_FIELDS) + 1)}) ON CONFLICT (number, position) "
    f"DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _STEP_FIELDS[1:])}"
)


def save_result(tx: Transaction, operation: Operation, step: StepResult) -> None:
    tx.run(
        _SAVE_RESULT,
        *(operation.number, step.position, step.state.value, step.sent, step.witness and step.witness.value),
        *(step.note, step.result, step.error, encode(step.moved) if step.moved else None),
        *(step.done_before, step.contradicted, step.started_at, step.finished_at),
    )


def _vote(row: Row) -> Vote:
    _, approver, _, proof, at, passkey, assertion, terms, looked, void = row
    signed = assertion and decode(assertion)
    return Vote(approver, Proof(proof), at, passkey, signed, decode(terms), looked, bool(void))


def votes(db: Reader, operation: Operation) -> tuple[Vote, ...]:
    rows = VOTES.where(db, number=operation.number, version=operation.version)
    return tuple(sorted(map(_vote, rows), key=attrgetter("at", "approver")))


def add_vote(tx: Transaction, operation: Operation, vote: Vote) -> None:
    """It replaces an earlier vote of the same person, which no longer counts."""
    VOTES.save(
        tx,
        *(operation.number, vote.approver, operation.version, vote.proof.value, vote.at, vote.passkey),
        *(vote.assertion and encode(vote.assertion), encode(vote.terms), vote.seconds_looked, vote.void),
    )


def void_vote(tx: Transaction, operation: Operation, approver: str) -> None:
    VOTES.update(tx, {"void": True}, number=operation.number, approver=approver)


def unspent_votes(db: Reader, approver: str, passkey: str | None) -> list[Operation]:
    """Operations that have not started and that carry this person's, or this passkey's, vote."""
    column, value = ("passkey", passkey) if passkey else ("approver", approver)
    return select(
        db,
        "WHERE state IN ('awaiting', 'approved') AND EXISTS "
        f"(SELECT 1 FROM votes WHERE votes.number = operations.number AND {column} = ? AND NOT void)",
        value,
    )
