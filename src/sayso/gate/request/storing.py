"""Storing a proposal as an operation, which then waits for a person.

It serves promise 1. The exceptions are a rule that the operator wrote (`auto_when`) and an allowance that a
person signed. Both are recorded as an approval by policy.
"""

import uuid
from collections.abc import Callable
from typing import Any

from sayso.core.errors import TooMany
from sayso.core.operation import Dossier, Operation
from sayso.core.states import State
from sayso.gate.desk import Desk
from sayso.gate.keyed_names import record_keys
from sayso.gate.request.proposing import Draft
from sayso.gate.transitions import audit, move, notify
from sayso.store import contexts, operations, relations, search, spending
from sayso.store.outbox import Event
from sayso.store.spending import Charge
from sayso.store.transaction import Transaction

POLICY = "policy"  # This is the actor of an approval by `auto_when` or an allowance.
_LATEST_REMINDER = 3600

# It approves a new operation if an allowance covers it, and returns None otherwise.
type Allow = Callable[[Transaction, Dossier], Operation | None]


def open_operation(
    desk: Desk,
    tx: Transaction,
    draft: Draft,
    charges: list[Charge] | None,
    operation_id: str | None = None,
    allow: Allow | None = None,
) -> Operation:
    """Store the operation. It waits for a person, unless a rule or an allowance approves it here.

    `charges` is None if no rule lets it through. Otherwise it lists what the call takes from its budgets,
    which may be nothing, and the rule approves it if they have room.
    """
    # A UUID of version 7 begins with the time, so the new ids of one commit share their index pages.
    operation = _new(tx, draft, operation_id or str(uuid.uuid7()))
    audit(
        tx,
        "requested",
        operation.agent,
        operation,
        {"version": draft.version, "tier": draft.requirement.tier},
    )
    operations.insert(tx, operation, draft.body, draft.secrets)
    search.add(tx, operation.number, draft.words)
    contexts.add(tx, operation, draft.context, draft.mentions)
    relations.hold_records(tx, operation, record_keys(desk.keys, operation.tenant, draft.proposal.steps))
    if (
        charges is not None
        and not relations.on_same_records(tx, operation, State.UNKNOWN)
        and spending.spend(tx, charges)
    ):
        return mark_approved(tx, operation, POLICY, by_policy=True)
    if allow and (approved := allow(tx, Dossier(operation, draft.proposal))):
        return approved
    most = desk.config.limits.awaiting_per_agent
    if operations.count_awaiting(tx, operation.agent) > most:
        raise TooMany(
            f"This agent already has {most} operations waiting (limits.awaiting_per_agent).",
            "Wait for decisions, or cancel some.",
        )
    notify(desk.config, tx, Event.WAITING, operation.server, operation.id)
    tx.announce("operations")
    return operation


def mark_approved(tx: Transaction, operation: Operation, by: str, **changes: Any) -> Operation:
    use_by = tx.now + operation.requirement.use_within
    return move(tx, operation, State.APPROVED, by, deadline=use_by, approved_at=tx.now, **changes)


def _new(tx: Transaction, draft: Draft, operation_id: str) -> Operation:
    proposal, first = draft.proposal, draft.proposal.steps[0]
    configs = [vetted.policy.config for vetted in draft.calls]
    expires_after = min(config.expires_after for config in configs)
    # The backup approvers of all steps become entitled together, so the longest wait counts.
    escalate_after = max((c.escalate_after for c in configs if c.escalate_after is not None), default=None)
    return Operation(
        id=operation_id,
        number=tx.seq + 1,
        state=State.AWAITING,
        version=draft.version,
        fingerprint=draft.fingerprint,
        agent=proposal.agent,
        owner=proposal.owner,
        tenant=proposal.tenant,
        server=first.place.server,
        tool=first.tool,
        step_count=len(proposal.steps),
        summary=draft.summary,
        run_mode=proposal.run_mode,
        requirement=draft.requirement,
        created_at=tx.now,
        changed_at=tx.now,
        deadline=tx.now + expires_after,
        escalate_at=None if escalate_after is None else tx.now + escalate_after,
        remind_at=tx.now + expires_after - min(_LATEST_REMINDER, expires_after / 5),
    )
