"""An agent asks for something gated: a preview, a new operation, or one that it asked for before."""

import uuid

from msgspec import Struct

from sayso.core.errors import Conflict, InvalidInput, TooMany
from sayso.core.operation import Dossier, Operation, Requirement
from sayso.core.people import Agent
from sayso.core.proposal import Proposal, Request
from sayso.core.retries import RECENT, Earlier, Retry, retry_row
from sayso.core.states import State
from sayso.gate import answers, faults
from sayso.gate.agents import require_active
from sayso.gate.answers import Answer
from sayso.gate.disclosure import proposal_for_agent
from sayso.gate.engine import Engine
from sayso.gate.opening import open_operation
from sayso.gate.pause import is_paused
from sayso.gate.proposing import Draft, draft, fingerprint, vet_request
from sayso.gate.refusals import RecordingRefusals
from sayso.gate.secrecy import real_calls
from sayso.gate.standing import current
from sayso.gate.subjects import agent_on_server, request_key
from sayso.gate.transitions import settle
from sayso.gate.vetting import charges
from sayso.store import operations, relations
from sayso.store.transaction import Reader, Transaction

Match = tuple[Operation, Retry]


class Preview(Struct, frozen=True):
    proposal: Proposal  # without the facts that this agent could not have read itself
    version: str
    requirement: Requirement


class _Asking(Struct, frozen=True):
    agent: Agent
    fingerprint: str
    key: str | None
    repeat: bool
    caller_run: bool


async def prepare(engine: Engine, agent: Agent, request: Request) -> Preview:
    """What an approver would see. No operation is stored."""
    async with recording_refusals(engine, agent, request):
        calls = await vet_request(engine, agent, request)
        made = await draft(engine, agent, request, calls, fingerprint(engine, agent, request))
        shown = proposal_for_agent(engine, agent, made.proposal, paused=await is_paused(engine))
        return Preview(shown, made.version, made.requirement)


async def submit(
    engine: Engine,
    agent: Agent,
    request: Request,
    *,
    key: str | None = None,
    operation_id: str | None = None,
    version: str | None = None,
    repeat: bool = False,
) -> Answer:
    """With `operation_id` this is the explicit flow, in which only `resume` runs anything."""
    async with recording_refusals(engine, agent, request):
        operation, row, made = await _find_or_open(engine, agent, request, key, operation_id, version, repeat)
    faults.reached(faults.Point.STORED)
    if engine.tracer:
        await engine.tracer.requested(operation)
    if made and row is Retry.NEW and operation.state is State.AWAITING:
        return Answer(Dossier(operation, proposal_for_agent(engine, agent, made.proposal)))
    return await answers.answer(
        engine, agent, operation.id, run=operation_id is None, repeated=row is Retry.NOT_RUN_AGAIN
    )


async def repeat(engine: Engine, agent: Agent, operation_id: str) -> Answer:
    """Ask for the same action again, on purpose. It needs an approval of its own."""
    dossier = await current(engine, (await answers.own(engine, agent, operation_id)).id)
    if dossier.proposal is None:
        raise Conflict("That operation's details have been erased.", "Call the tool again instead.")
    operation = dossier.operation
    (newest,) = await engine.store.read(lambda db: relations.same_request(db, operation.fingerprint, 1)[:1])
    # With no person in between, a repeat whose reply was lost must not run once more when it is retried.
    if newest.number > operation.number and newest.by_policy and engine.now() - newest.changed_at <= RECENT:
        return await answers.answer(engine, agent, newest.id, run=True, repeated=newest.handed_over)
    request = Request(await real_calls(engine, dossier), dossier.proposal.case, dossier.proposal.run_mode)
    return await submit(engine, agent, request, repeat=True)


def recording_refusals(engine: Engine, agent: Agent, request: Request) -> RecordingRefusals:
    server, tool = (request.calls[0].server, request.calls[0].tool) if request.calls else ("", "")
    return RecordingRefusals(engine, agent.name, server, tool)


async def _find_or_open(
    engine: Engine,
    agent: Agent,
    request: Request,
    key: str | None,
    operation_id: str | None,
    version: str | None,
    repeat: bool,
) -> tuple[Operation, Retry, Draft | None]:
    operation_id = None if operation_id is None else _as_uuid(operation_id)
    key = operation_id or key
    server = engine.servers.get(request.calls[0].server) if request.calls else None
    asking = _Asking(
        agent,
        fingerprint(engine, agent, request),
        None if key is None else request_key(engine, agent.name, key),
        repeat,
        caller_run=bool(server and server.place.caller_run),
    )
    made: Draft | None = None

    def job(tx: Transaction) -> Match | None:
        require_active(engine, tx, agent)
        match = _match(engine, tx, asking)
        if match is None and made:
            if operation_id and operations.find(tx, operation_id):
                raise Conflict("That id is taken.", "Pick a new UUID.")
            match = open_operation(engine, tx, made, charges(agent, made.calls), operation_id), Retry.NEW
        elif match and version and match[0].id == operation_id and match[0].version != version:
            raise Conflict("That id holds another version of this request.")
        if match and asking.key:
            relations.bind_key(tx, asking.key, asking.fingerprint, match[0])
        return match

    # A retry is answered from the store: no probe, and no need for the destination to be up.
    if earlier := await engine.store.read(lambda db: _match(engine, db, asking)):
        await current(engine, earlier[0].id)  # it may have gone stale
        if match := await engine.store.write(job):
            return *match, None
    if engine.rates.room(("cancels", agent.name), engine.config.limits.cancels_per_minute) < 1:
        raise TooMany(
            "This agent keeps cancelling its requests (limits.cancels_per_minute).", "Wait a minute."
        )
    made = await draft(engine, agent, request, await vet_request(engine, agent, request), asking.fingerprint)
    if version is not None and made.version != version:
        raise Conflict("The details have changed since that preview.", "Prepare it again.")
    faults.reached(faults.Point.PROPOSED)
    match = await engine.store.write(job)
    assert match is not None
    return *match, made


def is_retry(engine: Engine, tx: Transaction, agent: Agent, request: Request, caller_run: bool) -> bool:
    """Whether the retry table answers this request with an earlier operation."""
    asking = _Asking(agent, fingerprint(engine, agent, request), None, False, caller_run)
    return _match(engine, tx, asking) is not None


def _as_uuid(text: str) -> str:
    try:
        if str(uuid.UUID(text)) == text.lower():
            return text.lower()
    except ValueError:
        pass
    raise InvalidInput("An operation's id is a UUID, such as 3f2b8c1e-5a7d-4e9b-8c3a-1d6f0e4b7a92.")


def _match(engine: Engine, db: Reader, asking: _Asking) -> Match | None:
    if asking.key and (bound := relations.keyed(db, asking.key)):
        if bound[0] != asking.fingerprint:
            raise Conflict("That key or id was used for another request.", "Use a new one for a new request.")
        return relations.latest_version(db, operations.get(db, bound[1])), Retry.SAME
    same = [relations.latest_version(db, each) for each in relations.same_request(db, asking.fingerprint)]
    if isinstance(db, Transaction):
        same = [settle(engine, db, each) for each in dict.fromkeys(same)]
    # A twin that merely expired or was cancelled must not hide a rejection or a run.
    ended = [
        each
        for each in same
        if each.state is State.REJECTED or (not each.state.is_open and operations.anything_sent(db, each))
    ]
    # Unknown first, since it binds everyone. Of those that ended, only the last to end speaks.
    candidates = sorted(
        (each for each in same if each.state.is_open), key=lambda each: each.state is not State.UNKNOWN
    )
    candidates += sorted(ended, key=lambda each: (each.changed_at, each.number))[-1:]
    for operation in candidates:
        row = retry_row(
            _earlier(engine, db, operation),
            engine.now(),
            new_key=asking.key is not None,
            repeat=asking.repeat,
            caller_run=asking.caller_run,
        )
        if row is not Retry.NEW:
            return operation, row
    return None


def _earlier(engine: Engine, db: Reader, operation: Operation) -> Earlier:
    if operation.state.is_open or not operations.anything_sent(db, operation):
        return Earlier(operation, ran=False, last_there=False)
    last = relations.last_run(db, agent_on_server(engine, operation.agent, operation.server))
    return Earlier(operation, ran=True, last_there=last is not None and last.id == operation.id)
