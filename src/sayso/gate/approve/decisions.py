"""A person approves, rejects or withdraws an operation, or says what became of one.

It serves promises 1 to 3. An approval is checked in two stages. `check_ballot` verifies the signature, which
is slow, outside any transaction. `cast_vote` then spends it, and checks everything again, under the write
lock.
"""

from msgspec import Struct
from msgspec.structs import replace

from sayso.core.allowance import ALLOW, Terms
from sayso.core.canonical import JsonObject
from sayso.core.config import Config
from sayso.core.confirmation import check_confirmation
from sayso.core.entitlement import may_decide, may_see, obstacle
from sayso.core.errors import Conflict, Denied, InvalidInput, NotFound
from sayso.core.operation import Dossier, Operation, Vote, Witness
from sayso.core.people import Approver, Proof
from sayso.core.states import State, Tier
from sayso.gate.approve import allowances
from sayso.gate.approve.signatures import (
    Signed,
    approval_intent,
    resolution_intent,
    signing_options,
    spend_signature,
    verify_if_able,
)
from sayso.gate.approve.votes import has_quorum, void_lapsed_votes, vote_counts, with_votes_judged
from sayso.gate.desk import Desk
from sayso.gate.refusals import RecordingRefusals
from sayso.gate.request.staleness import brought_up_to_date
from sayso.gate.request.storing import mark_approved
from sayso.gate.rulebook import Rulebook
from sayso.gate.transitions import amend, audit, conclude, move, settle, unknown_step
from sayso.store import operations, people
from sayso.store.transaction import Reader, Transaction

_LONGEST_REASON = 4000


class Ballot(Struct, frozen=True):
    """An approval whose proof has been verified, and which has yet to be cast."""

    approver: Approver
    dossier: Dossier
    terms: JsonObject
    signed: Signed | None  # This is None for a person with session proof.


def visible(config: Config, db: Reader, approver: Approver, operation_id: str) -> Operation:
    """A request that this person may not see looks as if it did not exist."""
    operation = operations.find(db, operation_id)
    if operation is None or not may_see(approver, operation, config):
        raise NotFound("There is no such request.", "Check the link. It may be for other approvers.")
    return operation


async def open_for(desk: Desk, approver: Approver, operation_id: str) -> Dossier:
    def load(db: Reader) -> Dossier:
        return operations.dossier(db, visible(desk.config, db, approver, operation_id))

    dossier = await brought_up_to_date(desk, await desk.store.read(load))
    if not dossier.votes:
        return dossier
    return await desk.store.read(lambda db: with_votes_judged(desk.config, db, dossier))


def decidable(config: Config, tx: Transaction, approver: Approver, operation_id: str) -> Operation:
    operation = settle(config, tx, visible(config, tx, approver, operation_id))
    stored = people.approver(tx, approver.name) or replace(approver, revoked=True)
    if not may_decide(stored, operation, config):
        raise Denied("You are not among the people who may decide this.")
    return operation


def why_not(config: Config, db: Reader, approver: Approver, operation: Operation) -> str | None:
    """Say why this person cannot approve this waiting operation, if they cannot."""
    if reason := obstacle(approver, operation, config):
        return reason
    own = (vote for vote in operations.votes(db, operation) if vote.approver == approver.name)
    if any(vote_counts(config, db, operation, vote) for vote in own):
        return "You have approved this. It is waiting for someone else to approve too."
    return None


def require_awaiting(operation: Operation, version: str) -> None:
    if operation.state is not State.AWAITING:
        raise Conflict(f"This request is {operation.state}, so it can no longer be decided.", operation.note)
    if operation.version != version:
        raise Conflict("This is not the version that you were shown.", "Look at it again.")


def _require_approvable(
    rules: Rulebook, db: Reader, approver: Approver, operation: Operation, version: str, terms: JsonObject
) -> None:
    require_awaiting(operation, version)
    if reason := why_not(rules.config, db, approver, operation):
        raise Denied(reason)
    if extension := rules.extension(operation.server):
        extension.check_terms(db, operation, terms)


async def approvable(
    desk: Desk, approver: Approver, operation_id: str, version: str, terms: JsonObject
) -> Dossier:
    dossier = await open_for(desk, approver, operation_id)
    require_awaiting(dossier.operation, version)
    if reason := obstacle(approver, dossier.operation, desk.config):
        raise Denied(reason)
    assert dossier.proposal is not None  # Only operations that have ended are erased.
    typed = terms.get("confirm")
    check_confirmation(dossier.proposal, typed if isinstance(typed, dict) else {})
    if ALLOW in terms:
        offers = await allowances.allowance_offers(desk, approver, dossier)
        allowances.require_among(offers, Terms.parse(terms[ALLOW]))
    return dossier


async def approval_options(
    desk: Desk, approver: Approver, operation_id: str, version: str, terms: JsonObject | None = None
) -> JsonObject:
    """Make the challenge to sign. `terms` holds what was typed, as `{"confirm": {NAME: text}}`."""
    terms = terms or {}
    async with RecordingRefusals(desk, approver.name):
        dossier = await approvable(desk, approver, operation_id, version, terms)
        operation = dossier.operation
        # Only an earlier vote or an extension can still stand in the way. Say so before the person signs.
        if dossier.votes or desk.rules.extension(operation.server):
            await desk.store.read(
                lambda db: _require_approvable(desk.rules, db, approver, operation, version, terms)
            )
    intent = approval_intent(operation_id, version, terms)
    return await signing_options(desk, approver, intent)


async def check_ballot(
    desk: Desk,
    approver: Approver,
    operation_id: str,
    version: str,
    assertion: JsonObject | None,
    terms: JsonObject,
) -> Ballot:
    dossier = await approvable(desk, approver, operation_id, version, terms)
    signed = await verify_if_able(desk, approver, approval_intent(operation_id, version, terms), assertion)
    return Ballot(approver, dossier, terms, signed)


def cast_vote(rules: Rulebook, tx: Transaction, ballot: Ballot, seconds_looked: float | None) -> Operation:
    """Store the vote, and approve the operation if it now has enough of them."""
    seen, signed = ballot.dossier.operation, ballot.signed
    operation = decidable(rules.config, tx, ballot.approver, seen.id)
    voter = spend_signature(tx, ballot.approver, signed)
    _require_approvable(rules, tx, voter, operation, seen.version, ballot.terms)
    vote = Vote(voter.name, Proof.SESSION, tx.now, terms=ballot.terms, seconds_looked=seconds_looked)
    if signed:
        vote = replace(vote, proof=Proof.PASSKEY, passkey=signed.passkey.id, assertion=signed.assertion)
    operations.add_vote(tx, operation, vote)
    detail = {"version": seen.version, "proof": vote.proof, "passkey": vote.passkey}
    audit(tx, "voted", voter.name, operation, detail)
    tx.announce(operation.id, "operations")
    void_lapsed_votes(rules.config, tx, operation)
    if has_quorum(rules.config, tx, operation):
        if ALLOW in ballot.terms:
            allowances.sign(rules, tx, voter, ballot.dossier, Terms.parse(ballot.terms[ALLOW]))
        return mark_approved(tx, operation, voter.name, seconds_looked=seconds_looked)
    return operation


async def reject(
    desk: Desk,
    approver: Approver,
    operation_id: str,
    reason: str = "",
    seconds_looked: float | None = None,
) -> Operation:
    """One rejection is enough, and it takes only a sign-in. The agent receives the reason."""
    if len(reason) > _LONGEST_REASON:
        raise InvalidInput(f"A reason may have {_LONGEST_REASON} characters.", "Shorten it.")

    def job(tx: Transaction) -> Operation:
        operation = decidable(desk.config, tx, approver, operation_id)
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

    async with RecordingRefusals(desk, approver.name):
        return await desk.store.write(job)


async def withdraw(
    desk: Desk, approver: Approver, operation_id: str, note: str = "The approval was withdrawn."
) -> Operation:
    """Cancel an operation that has not started, whether or not it is approved yet."""

    def job(tx: Transaction) -> Operation:
        operation = decidable(desk.config, tx, approver, operation_id)
        if operation.state not in (State.AWAITING, State.APPROVED):
            raise Conflict(f"It is too late to withdraw this: it is {operation.state}.")
        return move(tx, operation, State.CANCELLED, approver.name, note, closed_by=approver.name)

    async with RecordingRefusals(desk, approver.name):
        return await desk.store.write(job)


async def resolve(
    desk: Desk,
    approver: Approver,
    operation_id: str,
    happened: bool,
    note: str,
    assertion: JsonObject | None = None,
) -> None:
    """A person says whether an operation with an unknown outcome has happened.

    That frees the action to be asked for again, so it takes the same proof as approving it.
    """
    if not note.strip():
        raise InvalidInput("Say how you know.", "Your note goes on the receipt.")

    def job(tx: Transaction) -> None:
        operation = decidable(desk.config, tx, approver, operation_id)
        unknown = unknown_step(tx, operation)
        spend_signature(tx, approver, signed)
        if signed is None and operation.requirement.tier is Tier.STRICT:
            raise Denied("This action is strict, so saying whether it happened takes a passkey.")
        state = State.SUCCEEDED if happened else State.FAILED
        step = replace(unknown, state=state, witness=Witness.PERSON, note=note.strip())
        conclude(desk.config, tx, amend(tx, operation, closed_by=approver.name), step, approver.name)

    async with RecordingRefusals(desk, approver.name):
        intent = resolution_intent(operation_id, happened, note)
        signed = await verify_if_able(desk, approver, intent, assertion)
        await desk.store.write(job)
