"""The stop switch. While the gateway is paused, nothing is sent, not even what has been approved."""

from sayso.core.canonical import JsonObject
from sayso.core.entitlement import require_gate_wide
from sayso.core.people import OPERATOR, Approver
from sayso.gate.approve.signatures import Intent, spend_signature, usable_passkeys, verify_if_able
from sayso.gate.desk import Desk
from sayso.store import head
from sayso.store.transaction import Transaction

UNPAUSE = Intent("unpause")


async def paused_by(desk: Desk) -> str | None:
    return await desk.store.read(head.paused_by)


async def is_paused(desk: Desk) -> bool:
    return await paused_by(desk) is not None


async def set_paused(desk: Desk, paused: bool, by: str = OPERATOR) -> None:
    await desk.store.write(lambda tx: _switch(tx, paused, by))


async def pause(desk: Desk, approver: Approver) -> None:
    require_gate_wide(approver)
    await set_paused(desk, True, approver.name)


async def unpause(desk: Desk, approver: Approver, assertion: JsonObject | None) -> None:
    """This takes the same proof as approving: a signature over `UNPAUSE`, or a sign-in with session proof.

    Someone who has no passkey to sign with may still take back a pause of their own.
    """
    require_gate_wide(approver)
    may_take_back = approver.name != OPERATOR and not await usable_passkeys(desk, approver.name)
    signed = None if may_take_back else await verify_if_able(desk, approver, UNPAUSE, assertion)

    def job(tx: Transaction) -> None:
        if not (may_take_back and tx.paused_by == approver.name):
            spend_signature(tx, approver, signed)
        _switch(tx, False, approver.name)

    await desk.store.write(job)


def _switch(tx: Transaction, paused: bool, by: str) -> None:
    # The operator's pause replaces a person's, so that they can no longer take it back without a passkey.
    takes_over = paused and by == OPERATOR and tx.paused_by != OPERATOR
    if paused != (tx.paused_by is not None) or takes_over:
        head.set_paused_by(tx, by if paused else None)
        tx.audit("paused" if paused else "unpaused", by)
        tx.announce("gate")
