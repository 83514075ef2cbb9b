"""A person approves, rejects or withdraws. An approval counts only with its proof, for one version."""

from msgspec.structs import replace

from sayso.core.canonical import JsonObject
from sayso.core.confirmation import check_confirmation
from sayso.core.entitlement import obstacle
from sayso.core.errors import Conflict, Denied, InvalidInput
from sayso.core.operation import Dossier, Operation, Vote
from sayso.core.people import Approver, Proof
from sayso.core.states import RunMode, State
from sayso.gate import dispatch, faults, signatures, spec_votes
from sayso.gate.deciders import decidable, visible
from sayso.gate.engine import Engine
from sayso.gate.opening import mark_approved
from sayso.gate.refusals import RecordingRefusals
from sayso.gate.standing import brought_up_to_date
from sayso.gate.transitions import move, record
from sayso.gate.votes import counts, has_quorum
from sayso.store import operations
from sayso.store.transaction import Reader, Transaction

_LONGEST_REASON = 4000


async def open_for(engine: Engine, approver: Approver, operation_id: str) -> Dossier:
    stored = await engine.store.read(lambda db: operations.dossier(db, visible(db, approver, operation_id)))
    return await brought_up_to_date(engine, stored)


def why_not(engine: Engine, db: Reader, approver: Approver, operation: Operation) -> str | None:
    """Why this person cannot approve this awaiting operation."""
    if reason := obstacle(approver, operation, engine.config):
        return reason
    own = (vote for vote in operations.votes(db, operation) if vote.approver == approver.name)
    if any(counts(engine, db, operation, vote) for vote in own):
        return "You have approved this. It is waiting for someone else to approve too."
    return None


def require_awaiting(operation: Operation, version: str) -> None:
    if operation.state is not State.AWAITING:
        raise Conflict(f"This request is {operation.state}, so it can no longer be decided.", operation.note)
    if operation.version != version:
        raise Conflict("This is not the version that you were shown.", "Look at it again.")


def _require_approvable(
    engine: Engine, db: Reader, approver: Approver, operation: Operation, version: str, terms: JsonObject
) -> None:
    require_awaiting(operation, version)
    if reason := why_not(engine, db, approver, operation):
        raise Denied(reason)
    spec_votes.require_settled(db, operation, terms)


async def _check(
    engine: Engine, approver: Approver, operation_id: str, version: str, terms: JsonObject
) -> Dossier:
    dossier = await open_for(engine, approver, operation_id)
    require_awaiting(dossier.operation, version)
    if reason := obstacle(approver, dossier.operation, engine.config):
        raise Denied(reason)
    assert dossier.proposal is not None  # only operations that have ended are erased
    typed = terms.get("confirm")
    check_confirmation(dossier.proposal, typed if isinstance(typed, dict) else {})
    return dossier


async def approval_options(
    engine: Engine, approver: Approver, operation_id: str, version: str, terms: JsonObject | None = None
) -> JsonObject:
    """The challenge to sign. `terms` holds what was typed, as `{"confirm": {NAME: text}}`."""
    terms = terms or {}
    async with RecordingRefusals(engine, approver.name):
        operation = (await _check(engine, approver, operation_id, version, terms)).operation
        await engine.store.read(
            lambda db: _require_approvable(engine, db, approver, operation, version, terms)
        )
    intent = signatures.approval_intent(operation_id, version, terms)
    return await signatures.signing_options(engine, approver, intent)


async def approve(
    engine: Engine,
    approver: Approver,
    operation_id: str,
    version: str,
    assertion: JsonObject | None = None,
    terms: JsonObject | None = None,
    seconds_looked: float | None = None,
) -> Operation:
    terms = terms or {}

    def job(tx: Transaction) -> Operation:
        operation = decidable(engine, tx, approver, operation_id)
        _require_approvable(engine, tx, signatures.spend(tx, approver, signed), operation, version, terms)
        vote = Vote(approver.name, Proof.SESSION, tx.now, terms=terms, seconds_looked=seconds_looked)
        if signed:
            vote = replace(vote, proof=Proof.PASSKEY, passkey=signed.passkey.id, assertion=signed.assertion)
        operations.add_vote(tx, operation, vote)
        detail = {"version": version, "proof": vote.proof, "passkey": vote.passkey}
        record(tx, "voted", vote.approver, operation, detail)
        tx.announce(operation_id, "operations")
        if has_quorum(engine, tx, operation):
            approved = mark_approved(tx, operation, approver.name, seconds_looked=seconds_looked)
            return spec_votes.authorize(engine, tx, approved, approver.name)
        return operation

    async with RecordingRefusals(engine, approver.name):
        dossier = await _check(engine, approver, operation_id, version, terms)
        intent = signatures.approval_intent(operation_id, version, terms)
        signed = await signatures.verify_if_able(engine, approver, intent, assertion)
        faults.reached(faults.Point.SIGNED)
        dispatch.start_behind_approval(engine, dossier)
        operation = await engine.store.write(job)
    faults.reached(faults.Point.APPROVED)
    if operation.state is State.APPROVED and operation.run_mode is RunMode.ON_APPROVAL:
        dispatch.start(engine, operation_id)
    return operation


async def reject(
    engine: Engine,
    approver: Approver,
    operation_id: str,
    reason: str = "",
    seconds_looked: float | None = None,
) -> Operation:
    """One rejection rejects, and needs only a sign-in. The agent receives the reason."""
    if len(reason) > _LONGEST_REASON:
        raise InvalidInput(f"A reason may have {_LONGEST_REASON} characters.", "Shorten it.")

    def job(tx: Transaction) -> Operation:
        operation = decidable(engine, tx, approver, operation_id)
        require_awaiting(operation, operation.version)
        return move(
            tx,
            operation,
            State.REJECTED,
            approver.name,
            reason.strip(),
            closed_by=approver.name,
            seconds_looked=seconds_looked,
        )

    async with RecordingRefusals(engine, approver.name):
        return await engine.store.write(job)


async def withdraw(
    engine: Engine, approver: Approver, operation_id: str, note: str = "The approval was withdrawn."
) -> Operation:
    """Cancel an operation that has not started, whether or not it is approved yet."""

    def job(tx: Transaction) -> Operation:
        operation = decidable(engine, tx, approver, operation_id)
        if operation.state not in (State.AWAITING, State.APPROVED):
            raise Conflict(f"It is too late to withdraw this: it is {operation.state}.")
        return move(tx, operation, State.CANCELLED, approver.name, note, closed_by=approver.name)

    async with RecordingRefusals(engine, approver.name):
        return await engine.store.write(job)
