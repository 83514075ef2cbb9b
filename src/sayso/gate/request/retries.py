"""Telling a new request from a retry, and storing only the new one.

It serves promise 4. An agent that asks twice gets one operation, so a person is not led to approve the same
action twice. The rule itself is the table in `core/retries.py`.
"""

import uuid

from msgspec import Struct

from sayso.bulk import aside
from sayso.core.canonical import as_text
from sayso.core.errors import Conflict, InvalidInput, TooMany
from sayso.core.invisible import one_line
from sayso.core.operation import Operation, Requirement
from sayso.core.people import Agent
from sayso.core.proposal import Call, Proposal, Request
from sayso.core.retries import Earlier, Retry, retry_row
from sayso.core.states import State
from sayso.gate import faults
from sayso.gate.desk import Desk
from sayso.gate.keyed_names import agent_on_server, fingerprint, request_key
from sayso.gate.refusals import RecordingRefusals, Swapped, require_active
from sayso.gate.request.disclosure import proposal_for_agent
from sayso.gate.request.proposing import Draft, draft
from sayso.gate.request.staleness import current
from sayso.gate.request.storing import Allow, open_operation
from sayso.gate.request.vetting import charges
from sayso.gate.transitions import settle
from sayso.store import head, operations, relations
from sayso.store.transaction import Reader, Transaction

Match = tuple[Operation, Retry]

_MOST_DIFFERENCES = 10


class Preview(Struct, frozen=True):
    proposal: Proposal  # This lacks the facts that the agent could not have read itself.
    version: str
    requirement: Requirement


class _Asking(Struct, frozen=True):
    agent: Agent
    request: Request
    fingerprint: str
    key: str | None
    repeat: bool
    caller_run: bool


async def prepare(desk: Desk, agent: Agent, request: Request) -> Preview:
    """Show what an approver would see, without storing an operation."""
    async with recording_refusals(desk, agent, request):
        made = await draft(desk, agent, request, is_preview=True)
        paused = await desk.store.read(head.paused_by) is not None
        shown = proposal_for_agent(desk.rules, agent, made.proposal, paused=paused)
        return Preview(shown, made.version, made.requirement)


def recording_refusals(desk: Desk, agent: Agent, request: Request) -> RecordingRefusals:
    server, tool = (request.calls[0].server, request.calls[0].tool) if request.calls else ("", "")
    return RecordingRefusals(desk, agent.name, server, tool)


async def find_or_open(
    desk: Desk,
    agent: Agent,
    request: Request,
    key: str | None,
    operation_id: str | None,
    version: str | None,
    repeat: bool,
    allow: Allow,
) -> tuple[Operation, Retry, Draft | None]:
    """Return the operation, the retry table's row, and the draft if one had to be made."""
    operation_id = None if operation_id is None else _as_uuid(operation_id)
    # Two projects may pick the same key by chance, but an id stands for one operation everywhere.
    key, project = (operation_id, "") if operation_id else (key, agent.origin.project)
    server = desk.rules.servers.get(request.calls[0].server) if request.calls else None
    asking = _Asking(
        agent,
        request,
        await aside(request.calls, lambda: fingerprint(desk, agent, request)),
        None if key is None else request_key(desk.keys, agent.name, key, project),
        repeat,
        caller_run=bool(server and server.place.caller_run),
    )
    made: Draft | None = None

    def job(tx: Transaction) -> Match | None:
        require_active(tx, agent)
        match = _match(desk, tx, asking)
        if match is None and made:
            if operation_id and operations.find(tx, operation_id):
                raise Conflict("That id is taken.", "Pick a new UUID.")
            match = open_operation(desk, tx, made, charges(agent, made.calls), operation_id, allow), Retry.NEW
        elif match and version and match[0].id == operation_id and match[0].version != version:
            raise Conflict("That id holds another version of this request.")
        if match and asking.key:
            relations.bind_key(tx, asking.key, asking.fingerprint, match[0])
        return match

    # A retry is answered from the store, so it needs no probe, and the destination may be down.
    if earlier := await desk.store.read(lambda db: _match(desk, db, asking)):
        await current(desk, earlier[0].id)  # It may have gone stale since.
        if match := await desk.store.write(job):
            return *match, None
    if desk.rates.room(("cancels", agent.name), desk.config.limits.cancels_per_minute) < 1:
        raise TooMany(
            "This agent keeps cancelling its requests (limits.cancels_per_minute).", "Wait a minute."
        )
    made = await draft(desk, agent, request, previewed_as=version)
    if version is not None and made.version != version:
        raise Conflict("The details have changed since that preview.", "Prepare it again.")
    faults.reached(faults.Point.PROPOSED)
    match = await desk.store.write(job)
    assert match is not None
    return *match, made


def is_retry(desk: Desk, tx: Transaction, agent: Agent, request: Request, caller_run: bool) -> bool:
    """Tell whether the retry table answers this request with an earlier operation."""
    asking = _Asking(agent, request, fingerprint(desk, agent, request), None, False, caller_run)
    return _match(desk, tx, asking) is not None


def _as_uuid(text: str) -> str:
    try:
        if str(uuid.UUID(text)) == text.lower():
            return text.lower()
    except ValueError:
        pass
    raise InvalidInput("An operation's id is a UUID, such as 3f2b8c1e-5a7d-4e9b-8c3a-1d6f0e4b7a92.")


def _match(desk: Desk, db: Reader, asking: _Asking) -> Match | None:
    if asking.key and (bound := relations.keyed(db, asking.key)):
        if bound[0] != asking.fingerprint:
            raise Swapped(bound[1], _differences(desk, db, bound[1], asking.request))
        return relations.latest_version(db, operations.get(db, bound[1])), Retry.SAME
    same = [relations.latest_version(db, each) for each in relations.same_request(db, asking.fingerprint)]
    if isinstance(db, Transaction):
        same = [settle(desk.config, db, each) for each in dict.fromkeys(same)]
    project = asking.agent.origin.project
    # The caller chooses its project folder, so naming another must not get it past a rejection or an
    # unknown outcome.
    same = [
        each
        for each in same
        if each.state in (State.UNKNOWN, State.REJECTED) or operations.is_from(db, each, project)
    ]
    # An equal request that only expired or was cancelled must not hide an earlier rejection or run.
    ended = [
        each
        for each in same
        if each.state is State.REJECTED or (not each.state.is_open and operations.anything_sent(db, each))
    ]
    # Check for an unknown outcome first: while one is open, no retry may start a new operation, whatever
    # its key. Of the operations that have ended, only the last one to end counts.
    candidates = sorted(
        (each for each in same if each.state.is_open), key=lambda each: each.state is not State.UNKNOWN
    )
    candidates += sorted(ended, key=lambda each: (each.changed_at, each.number))[-1:]
    for operation in candidates:
        row = retry_row(
            _earlier(desk, db, operation, project),
            desk.now(),
            new_key=asking.key is not None,
            repeat=asking.repeat,
            caller_run=asking.caller_run,
            repeatable=all(_is_repeatable(desk, call) for call in asking.request.calls),
        )
        if row is not Retry.NEW:
            return operation, row
    return None


def _is_repeatable(desk: Desk, call: Call) -> bool:
    server = desk.rules.servers.get(call.server)
    return server is not None and server.policy.tool(call.tool).config.repeatable


def _differences(desk: Desk, db: Reader, operation_id: str, request: Request) -> dict[str, str]:
    """Return the new value of each argument that differs. Nothing is kept of a tool that takes secrets."""
    steps = operations.dossier(db, operations.get(db, operation_id)).steps
    changed: dict[str, str] = {}
    for step, call in zip(steps, request.calls, strict=False):
        server = desk.rules.servers.get(call.server)
        same_tool = (step.place.server, step.tool) == (call.server, call.tool)
        if not (server and same_tool) or any(each.sealed for each in steps):
            return {}
        policy = server.policy.tool(call.tool)
        if policy.config.secret or policy.config.secret_answer:
            return {}
        for name, value in call.arguments.items():
            if step.arguments.get(name) != value and len(changed) < _MOST_DIFFERENCES:
                changed[one_line(name, 100)] = one_line(as_text(value), 200)
    return changed


def _earlier(desk: Desk, db: Reader, operation: Operation, project: str) -> Earlier:
    if operation.state.is_open or not operations.anything_sent(db, operation):
        return Earlier(operation, ran=False, last_there=False)
    last = relations.last_run(db, agent_on_server(desk.keys, operation.agent, operation.server, project))
    return Earlier(operation, ran=True, last_there=last is not None and last.id == operation.id)
