"""The life of a call on one page. Each step of it is in one subpackage.

    call ── `auto` ──> recorded, then sent
      └──> submit ──> request/ stores it ──> add_approval ──> approve/ counts it ──> run/ sends it

Imports lead from `run/` to `approve/` to `request/` and never back, so the last two cannot send what was
approved. An agent that comes back to an operation is served by `run/answers.py`.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from msgspec import Raw, Struct

from sayso.bulk import encode_aside
from sayso.core.allowance import ALLOW
from sayso.core.canonical import JsonObject
from sayso.core.errors import Conflict, Denied
from sayso.core.operation import Dossier, Operation
from sayso.core.outcome import Answered, Outcome
from sayso.core.people import Agent, Approver
from sayso.core.proposal import Call, Case, Request
from sayso.core.retries import RECENT, Retry
from sayso.core.states import RunMode, State, Tier
from sayso.destinations.base import Dispatch
from sayso.gate import faults
from sayso.gate.approve import allowances
from sayso.gate.approve.decisions import Ballot, cast_vote, check_ballot
from sayso.gate.approve.several import Choice, check_ballots
from sayso.gate.desk import Desk
from sayso.gate.refusals import RecordingRefusals, require_active, require_unpaused
from sayso.gate.request.disclosure import own_operation, proposal_for_agent
from sayso.gate.request.probing import call_ungated
from sayso.gate.request.retries import find_or_open, is_retry, recording_refusals
from sayso.gate.request.staleness import current
from sayso.gate.request.vetting import Vetted, charges, vet
from sayso.gate.run import dispatch
from sayso.gate.run.answers import Answer, answer
from sayso.gate.run.claiming import carry_out_in_store
from sayso.gate.run.runner import Runner
from sayso.gate.secrets import real_calls, without_secrets
from sayso.store import operations, relations, spending
from sayso.store.transaction import Reader, Transaction


class Passed(Struct, frozen=True):
    """An `auto` call that was let through. If it has no outcome, the caller runs the tool itself."""

    outcome: Outcome | None


async def call(
    runner: Runner,
    agent: Agent,
    call: Call,
    reason: str = "",
    key: str | None = None,
    channel: object | None = None,
) -> Passed | Answer:
    """Take a tool call of any tier. Only an `auto` call passes, and every other becomes a request."""
    desk = runner.desk
    server = desk.rules.servers.get(call.server)
    if server and server.policy.tool(call.tool).may_pass:
        began = desk.now()
        async with RecordingRefusals(desk, agent.name, call.server, call.tool):
            vetted = await vet(desk, agent, call)
            if passes := vetted.verdict.requirement.tier is Tier.AUTO:
                shown = await encode_aside(
                    without_secrets(desk.keys, call.arguments, vetted.policy.config.secret)
                )
                passes = await desk.store.write(lambda tx: _record_passing(desk, tx, agent, vetted, shown))
        if passes:
            return Passed(await _send_passing(desk, agent, vetted, channel, began))
    return await submit(runner, agent, Request((call,), Case(reason)), key=key)


def _record_passing(desk: Desk, tx: Transaction, agent: Agent, vetted: Vetted, arguments: Raw) -> bool:
    """Write the audit entry that comes before an `auto` call. Return False if a person must be asked."""
    require_active(tx, agent)
    require_unpaused(tx)
    config, call = vetted.policy.config, vetted.call
    desk.rules.require_not_held(tx, agent, call)
    # This call may have become an operation earlier, while its budget was spent or its tier was stricter.
    # That operation must not be sent a second time this way.
    may_be_retry = config.budget or (call.server, call.tool) in relations.tools_with_unknown_outcomes(tx)
    if may_be_retry and is_retry(desk, tx, agent, Request((call,)), vetted.server.place.caller_run):
        return False
    if config.budget and ((due := charges(agent, [vetted])) is None or not spending.spend(tx, due)):
        return False
    tx.audit("passed", agent.name, {"arguments": arguments}, server=call.server, tool=call.tool)
    return True


async def _send_passing(
    desk: Desk, agent: Agent, vetted: Vetted, channel: object | None, began: float
) -> Outcome | None:
    call, secret, found = vetted.call, vetted.policy.config.secret, vetted.policy.examination
    if (destination := vetted.server.destination) is None:
        return None
    holds_secret = not call.arguments.keys().isdisjoint(secret)
    tool = found.sent_to or call.tool
    outgoing = Dispatch(agent, tool, call.arguments, channel=channel, holds_secret=holds_secret)
    outcome = await call_ungated(destination, outgoing, vetted.server.policy.config.patience)
    if isinstance(outcome, Answered) and not secret:
        result = found.unquotable.sub(b"", outcome.result) if found.unquotable else outcome.result
        desk.trails.add(agent, call, result, began, failed=outcome.is_error)
    return outcome


async def submit(
    runner: Runner,
    agent: Agent,
    request: Request,
    *,
    key: str | None = None,
    operation_id: str | None = None,
    version: str | None = None,
    repeat: bool = False,
) -> Answer:
    """Store a request as an operation, or find the operation that it is a retry of.

    A caller that picks the `operation_id` is in the explicit flow, where only `resume` runs anything.
    """
    desk = runner.desk
    async with recording_refusals(desk, agent, request):
        allow = partial(allowances.apply, desk.rules)
        operation, row, made = await find_or_open(
            desk, agent, request, key, operation_id, version, repeat, allow
        )
    faults.reached(faults.Point.STORED)
    if runner.tracer:
        await runner.tracer.requested(operation)
    if made and row is Retry.NEW and operation.state is State.AWAITING:
        return Answer(Dossier(operation, proposal_for_agent(desk.rules, agent, made.proposal)))
    return await answer(
        runner, agent, operation.id, run=operation_id is None, repeated=row is Retry.NOT_RUN_AGAIN
    )


async def repeat(runner: Runner, agent: Agent, operation_id: str) -> Answer:
    """Ask for the same action again, on purpose. It needs an approval of its own."""
    desk = runner.desk
    dossier = await current(desk, (await own_operation(desk, agent, operation_id)).id)
    if dossier.proposal is None:
        raise Conflict("That operation's details have been erased.", "Call the tool again instead.")
    operation = dossier.operation

    def newest_in_project(db: Reader) -> Operation:
        same = relations.same_request(db, operation.fingerprint)
        ours = (each for each in same if operations.is_from(db, each, agent.origin.project))
        return next(ours, operation)

    newest = await desk.store.read(newest_in_project)
    # With no person in between, a repeat whose reply was lost must not run once more when it is retried.
    if newest.number > operation.number and newest.by_policy and desk.now() - newest.changed_at <= RECENT:
        return await answer(runner, agent, newest.id, run=True, repeated=newest.handed_over)
    request = Request(await real_calls(desk, dossier), dossier.proposal.case, dossier.proposal.run_mode)
    return await submit(runner, agent, request, repeat=True)


async def add_approval(
    runner: Runner,
    approver: Approver,
    operation_id: str,
    version: str,
    assertion: JsonObject | None = None,
    terms: JsonObject | None = None,
    seconds_looked: float | None = None,
) -> Operation:
    """Take one person's approval of one version. If that is enough, the operation starts."""
    async with RecordingRefusals(runner.desk, approver.name):
        ballot = await check_ballot(runner.desk, approver, operation_id, version, assertion, terms or {})
    return await _cast(runner, ballot, seconds_looked)


async def add_approvals(
    runner: Runner,
    approver: Approver,
    choices: Sequence[Choice],
    assertion: JsonObject | None = None,
    seconds_looked: float | None = None,
) -> list[Operation]:
    """Take several approvals under one signature, and return the operations that took the vote."""
    async with RecordingRefusals(runner.desk, approver.name):
        ballots = await check_ballots(runner.desk, approver, choices, assertion)
    casts = (_cast(runner, ballot, seconds_looked) for ballot in ballots)
    results = await asyncio.gather(*casts, return_exceptions=True)
    voted = [each for each in results if isinstance(each, Operation)]
    for error in results:
        # The refusal of one operation does not stop the rest, but the person must hear of any other error.
        if isinstance(error, BaseException) and not (voted and isinstance(error, Conflict | Denied)):
            raise error
    return voted


async def _cast(runner: Runner, ballot: Ballot, seconds_looked: float | None) -> Operation:
    desk, name = runner.desk, ballot.approver.name

    def job(tx: Transaction) -> Operation:
        operation = cast_vote(desk.rules, tx, ballot, seconds_looked)
        if operation.state is State.APPROVED and (extension := desk.rules.extension(operation.server)):
            return carry_out_in_store(runner, tx, extension, ballot.dossier, name)
        return operation

    faults.reached(faults.Point.SIGNED)
    async with RecordingRefusals(desk, name):
        operation = await desk.store.write(job)
    faults.reached(faults.Point.APPROVED)
    if operation.state is State.APPROVED and operation.run_mode is RunMode.ON_APPROVAL:
        dispatch.start(runner, operation.id, ballot.dossier)
    if ALLOW in ballot.terms:
        for allowed in await desk.store.write(
            lambda tx: allowances.apply_to_waiting(desk.rules, tx, operation.agent)
        ):
            if allowed.run_mode is RunMode.ON_APPROVAL:
                dispatch.start(runner, allowed.id)
    return operation
