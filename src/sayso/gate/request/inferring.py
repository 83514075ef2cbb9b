"""The reads that Sayso makes on a guess, and the context that a page shows beside a proposal.

`sayso.context` decides what would be worth reading, and this file decides what may be read. A guess is sent
only to a tool that clearly just reads, only if the agent could make the same call unasked (promise 1), and
only after it is recorded (promise 6). Facts that it finds are rechecked like any others (promise 2).
"""

import asyncio
from collections.abc import Sequence

from sayso.bulk import aside_if
from sayso.context import record
from sayso.context.inquiry import Inquiry, mentions
from sayso.core.canonical import decode, encode
from sayso.core.context import Context, Mention
from sayso.core.definition import Definition
from sayso.core.errors import ProbeFailed
from sayso.core.operation import Dossier
from sayso.core.outcome import Answered
from sayso.core.people import Agent
from sayso.core.policy import ToolPolicy
from sayso.core.proposal import Call, Proposal
from sayso.core.states import Tier
from sayso.destinations.base import Dispatch
from sayso.gate.desk import Desk
from sayso.gate.request.probing import Reading, call_ungated, read_each, record_probes
from sayso.gate.request.vetting import Vetted, passes_unasked
from sayso.gate.rulebook import Rulebook
from sayso.gate.secrets import redact, secret_texts
from sayso.store import contexts, head

# All the guessed reads of one request share these seconds, and a bundle gets a little more for each step.
PATIENCE = 3.0
_PATIENCE_FOR_A_STEP = 0.25


def readers(rules: Rulebook, name: str) -> list[Definition]:
    """List the tools of a server that an inferred probe may use."""
    server = rules.servers.get(name)
    if not (server and server.destination and server.policy.config.infer_probes):
        return []
    policies = ((each, server.policy.tool(each.name)) for each in server.catalog.reading_tools)
    return [each for each, policy in policies if policy.base.tier is Tier.AUTO and not policy.config.effects]


def may_infer(rules: Rulebook, agent: Agent, call: Call) -> bool:
    is_reader = any(each.name == call.tool for each in readers(rules, call.server))
    return is_reader and passes_unasked(rules, agent, call)


async def _fetch(
    desk: Desk,
    agent: Agent,
    gated: Call,
    calls: Sequence[Call],
    seconds: float,
    hidden: list[str],
    operation_id: str | None = None,
) -> list[bytes | None]:
    """Return each call's result, or None for one that may not be made, or that failed."""
    allowed = [call for call in calls if seconds > 0 and may_infer(desk.rules, agent, call)]
    if not allowed or (operation_id is None and await desk.store.read(head.paused_by) is not None):
        return [None] * len(calls)
    await record_probes(desk, agent, gated, allowed, operation_id)

    async def one(call: Call) -> bytes | None:
        # The policy may have been reloaded while the audit entry was written.
        if not (call in allowed and may_infer(desk.rules, agent, call)):
            return None
        destination = desk.rules.server(call.server).destination
        assert destination is not None
        probe = Dispatch(agent, call.tool, call.arguments, is_probe=True, holds_secret=bool(hidden))
        outcome = await call_ungated(destination, probe, seconds)
        if not isinstance(outcome, Answered) or outcome.is_error:
            return None
        return encode(redact(decode(outcome.result), hidden)) if hidden else bytes(outcome.result)

    return await asyncio.gather(*map(one, calls))


async def inquire(
    desk: Desk, agent: Agent, calls: list[Vetted], hidden: list[str], previewed_as: str | None
) -> Inquiry | None:
    """Begin to gather a request's context. A request that no person will be shown needs none."""
    if all(each.verdict.automatic and not each.policy.config.budget for each in calls):
        return None
    clock = asyncio.get_running_loop().time
    until = clock() + PATIENCE + _PATIENCE_FOR_A_STEP * (len(calls) - 1)

    async def fetch(wanted: Sequence[Call]) -> list[bytes | None]:
        return await _fetch(desk, agent, calls[0].call, wanted, until - clock(), hidden)

    # A recheck hides only the secrets of its own step, so a bundle with secrets would never match again.
    servers = set() if hidden and len(calls) > 1 else {each.call.server for each in calls}
    if desk.trails.size:
        await expire_trails(desk)
    trail = desk.trails.of(agent, desk.now(), hidden)
    tools, usable = [each.definition for each in calls], {name: readers(desk.rules, name) for name in servers}
    return Inquiry(tools, trail, usable, fetch, desk.now(), desk.trails.previewed(previewed_as))


async def expire_trails(desk: Desk) -> None:
    """An erasure may be the work of another process, so the store is asked how far it reached."""
    desk.trails.expire(desk.now(), await desk.store.read(contexts.erased_until))


async def context_for(
    desk: Desk, inquiry: Inquiry, proposal: Proposal, *, is_large: bool
) -> tuple[Context, set[Mention]]:
    found = await aside_if(is_large, lambda: mentions(proposal.steps))
    past = await desk.store.read(lambda db: contexts.past(db, proposal, found))
    return await inquiry.context(proposal, past, is_large=is_large), found


async def read_again(
    desk: Desk, agent: Agent, dossier: Dossier, position: int, call: Call, policy: ToolPolicy
) -> list[Reading | ProbeFailed]:
    """Run a step's probes again. An inferred one is repeated as it was, if Sayso may still make it."""
    operation_id = dossier.operation.id
    facts = next((each for each in dossier.steps[position].facts if each.inferred), None)
    if policy.probes or not (facts and facts.call and may_infer(desk.rules, agent, facts.call)):
        return await read_each(desk, agent, policy, call, operation_id)
    hidden = secret_texts(call.arguments, policy.config.secret)
    patience = desk.config.servers[call.server].patience
    (result,) = await _fetch(desk, agent, call, [facts.call], patience, hidden, operation_id)
    if result is None:
        return [ProbeFailed(f"The record could not be checked, because {facts.call.tool} did not return it.")]
    return [Reading(record.fresh_facts(facts, result, dossier.operation.created_at, desk.now()), None)]
