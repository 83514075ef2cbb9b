"""A tool call of any tier: it passes, or it becomes a request."""

from msgspec import Struct

from sayso.core.outcome import Outcome
from sayso.core.people import Agent
from sayso.core.proposal import Call, Case, Request
from sayso.core.states import Tier
from sayso.destinations.base import Dispatch
from sayso.gate import requests, spec_holds
from sayso.gate.agents import require_active
from sayso.gate.answers import Answer
from sayso.gate.engine import Engine
from sayso.gate.pause import require_unpaused
from sayso.gate.probing import call_within
from sayso.gate.refusals import RecordingRefusals
from sayso.gate.secrecy import mask
from sayso.gate.vetting import Vetted, charges, vet
from sayso.store import spending
from sayso.store.transaction import Transaction


class Passed(Struct, frozen=True):
    """An `auto` call. Without an outcome, the caller runs it itself."""

    outcome: Outcome | None


async def call(
    engine: Engine,
    agent: Agent,
    call: Call,
    reason: str = "",
    key: str | None = None,
    channel: object | None = None,
) -> Passed | Answer:
    server = engine.servers.get(call.server)
    if server and server.policy.tool(call.tool).base.tier is Tier.AUTO:
        async with RecordingRefusals(engine, agent.name, call.server, call.tool):
            vetted = await vet(engine, agent, call)
            passes = vetted.verdict.requirement.tier is Tier.AUTO and await engine.store.write(
                lambda tx: _admit(engine, tx, agent, vetted)
            )
        if passes:
            destination = vetted.server.destination
            dispatch = Dispatch(agent, call.tool, call.arguments, None, channel)
            patience = vetted.server.policy.config.patience
            return Passed(await call_within(destination, dispatch, patience) if destination else None)
    return await requests.submit(engine, agent, Request((call,), Case(reason)), key=key)


def _admit(engine: Engine, tx: Transaction, agent: Agent, vetted: Vetted) -> bool:
    """The audit entry that comes before the call. False: its budget is spent, so a person is asked."""
    require_active(engine, tx, agent)
    require_unpaused(tx)
    config, call = vetted.policy.config, vetted.call
    if config.requires_spec:
        spec_holds.opening(engine, tx, agent.tenant, call)
    if config.budget:
        # While the budget was spent, this call may have become an operation. That must not be sent twice.
        if requests.is_retry(engine, tx, agent, Request((call,)), vetted.server.place.caller_run):
            return False
        if (due := charges(agent, [vetted])) is None or not spending.spend(tx, due):
            return False
    arguments = mask(engine.keys, call.arguments, config.secret)
    tx.audit("passed", agent.name, {"arguments": arguments}, server=call.server, tool=call.tool)
    return True
