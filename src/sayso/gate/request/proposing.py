"""From vetted calls to the frozen proposal that an approver will see.

It serves promise 2. The version is the hash of the proposal's bytes, which hold the destination, the
arguments, the tool's definition and the record's facts. A change to any of them is another version.
"""

from collections.abc import Collection
from functools import reduce

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sayso.bulk import aside, is_large
from sayso.context.inquiry import Inquiry
from sayso.context.summary import summary_of
from sayso.core.bundles import check_company, foresee
from sayso.core.canonical import JsonObject, as_text, by_value, encode, sha256
from sayso.core.config import Config
from sayso.core.context import Context, Mention
from sayso.core.entitlement import who_could_approve
from sayso.core.errors import Denied, InvalidInput, TooLarge
from sayso.core.expressions import evaluate_present
from sayso.core.operation import Requirement
from sayso.core.origin import Origin
from sayso.core.people import Agent
from sayso.core.proposal import Case, Edit, Proposal, Request, Step
from sayso.core.sight import Sight
from sayso.core.states import RunMode, State, Tier, strictest
from sayso.core.verdict import tighten
from sayso.gate.desk import Desk
from sayso.gate.keyed_names import fingerprint
from sayso.gate.request.inferring import context_for, inquire
from sayso.gate.request.probing import Reading, probed_scope, read_all
from sayso.gate.request.vetting import Vetted, judge_for_extension, vet
from sayso.gate.rulebook import Extension
from sayso.gate.secrets import encrypt, longest_first, mask, redact, secret_texts, without_secrets
from sayso.keys import Keys
from sayso.store import operations, people, search
from sayso.store.transaction import Reader

_USE_WITHIN = {RunMode.ON_APPROVAL: 15 * 60, RunMode.ON_RESUME: 24 * 3600}
_LONGEST_CASE = 64 * 1024


class Draft(Struct, frozen=True):
    """A proposal that is ready to be stored."""

    proposal: Proposal
    body: bytes
    version: str
    fingerprint: str
    requirement: Requirement
    secrets: bytes | None
    calls: list[Vetted]
    context: Context = Context()  # The page shows this too, but it is no part of the version.
    mentions: Collection[Mention] = ()
    summary: str = ""  # Lists show this line.
    words: str = ""  # A search finds it by these.


def requirement_of(calls: list[Vetted], run_mode: RunMode) -> Requirement:
    """The strictest step sets the tier, and an approver must be entitled to every step."""
    merged = reduce(tighten, (vetted.verdict.requirement for vetted in calls))
    use_within = min(vetted.policy.config.use_within or _USE_WITHIN[run_mode] for vetted in calls)
    return replace(merged, tier=strictest(merged.tier, Tier.ASK), use_within=float(use_within))


def for_owner(config: Config, db: Reader, requirement: Requirement, owner: str | None) -> Requirement:
    """Four eyes leaves out the agent's owner. If nobody here is that owner, it takes two people instead."""
    if requirement.four_eyes and not (owner and (owner in config.approvers or people.approver(db, owner))):
        return replace(requirement, quorum=max(requirement.quorum, 2))
    return requirement


def _with_four_eyes(config: Config, db: Reader, requirement: Requirement, agent: Agent) -> Requirement:
    """Refuse now what could only expire, because four eyes leaves too few people to approve it."""
    requirement = for_owner(config, db, requirement, agent.owner)
    able = who_could_approve(config, people.approvers(db), requirement.circles)
    if able is not None and len(able - {agent.owner}) < requirement.quorum:
        raise Denied(
            f"With four eyes this takes {requirement.quorum} of its approvers besides the agent's owner, "
            "and there are too few.",
            "The operator can name one more approver, or give the agent another owner.",
        )
    return requirement


async def draft(
    desk: Desk,
    agent: Agent,
    request: Request,
    edit: Edit | None = None,
    *,
    is_preview: bool = False,
    previewed_as: str | None = None,
) -> Draft:
    """Vet each call, read its record, and freeze the result. `previewed_as` is a preview's version."""
    most = desk.config.limits.bundle_steps
    if not request.calls:
        raise InvalidInput("A request needs at least one step.")
    if len(request.calls) > most:
        raise TooLarge(f"A bundle may have {most} steps (limits.bundle_steps).", "Split it.")
    calls = [await vet(desk, agent, call) for call in request.calls]
    inquiry = await inquire(desk, agent, calls, _secrets_of(calls), previewed_as)
    made = await _freeze(desk, agent, request, calls, edit, inquiry)
    if is_preview:
        desk.trails.note_preview(made.version, made.proposal.steps)
        return made
    if inquiry:
        context, mentions = await context_for(desk, inquiry, made.proposal, is_large=is_large(made.body))
        made = replace(made, context=context, mentions=mentions)
    return await _ready_for_lists(made)


async def draft_for_extension(desk: Desk, extension: Extension, agent: Agent, request: Request) -> Draft:
    calls = [judge_for_extension(desk.rules, extension, agent, call) for call in request.calls]
    return await _ready_for_lists(await _freeze(desk, agent, request, calls, None, None))


async def _ready_for_lists(made: Draft) -> Draft:
    """This reads every value, so it is done before the write lock is taken."""

    def described() -> Draft:
        words = search.searchable_text(made.proposal, made.context)
        return replace(made, summary=summary_of(made.proposal), words=words)

    return await aside(made.body, described)


async def _freeze(
    desk: Desk,
    agent: Agent,
    request: Request,
    calls: list[Vetted],
    edit: Edit | None,
    inquiry: Inquiry | None,
) -> Draft:
    request_print = await aside(request.calls, lambda: fingerprint(desk, agent, request))
    await _check_case(desk, agent, request.case)
    edited = await _edited_steps(desk, edit) if edit else None
    if edited:  # An edit must not bring to light what a probe had found to be secret.
        calls = [
            _also_secret(each, old.secret + old.secret_parts) for each, old in zip(calls, edited, strict=True)
        ]
    hidden = _secrets_of(calls)
    steps = [_bare_step(desk.keys, vetted, hidden) for vetted in calls]
    check_company(steps)
    found = [await read_all(desk, agent, vetted.policy, vetted.call) for vetted in calls]
    discovered = [[name for reading in readings for name in reading.sight.secret] for readings in found]
    if any(discovered):
        calls = list(map(_also_secret, calls, discovered, strict=True))
        hidden = _secrets_of(calls)
        steps = [_bare_step(desk.keys, vetted, hidden) for vetted in calls]
    for position, vetted in enumerate(calls):
        steps[position] = _with_facts(steps[position], vetted, found[position], steps[:position])
    if inquiry:
        steps = await inquiry.with_records(steps)
    waits_for_agent = any(
        vetted.server.place.caller_run or vetted.policy.config.run is RunMode.ON_RESUME for vetted in calls
    )
    run_mode = RunMode.ON_RESUME if waits_for_agent else request.run_mode or RunMode.ON_APPROVAL
    requirement = requirement_of(calls, run_mode)
    if requirement.four_eyes:
        requirement = await desk.store.read(lambda db: _with_four_eyes(desk.config, db, requirement, agent))
    case = request.case
    if hidden:
        case = msgspec.convert(redact(msgspec.to_builtins(case), hidden), Case)
    salt = desk.keys.mac("salt", request_print.encode())[:32]
    origin = None if agent.origin == Origin() else agent.origin
    bound = _with_sessions(desk, agent, steps, calls, edited)
    proposal = Proposal(agent.name, bound, run_mode, salt, agent.owner, agent.tenant, case, edit, origin)
    body = await aside([(step.arguments, step.facts) for step in bound], proposal.to_bytes)
    secrets = encrypt(desk.keys, proposal, request.calls)
    return Draft(proposal, body, sha256(body), request_print, requirement, secrets, calls)


async def _edited_steps(desk: Desk, edit: Edit) -> tuple[Step, ...]:
    return await desk.store.read(lambda db: operations.dossier(db, operations.get(db, edit.of)).steps)


def _also_secret(vetted: Vetted, names: Collection[str]) -> Vetted:
    config = vetted.policy.config
    config = replace(config, secret=tuple(dict.fromkeys((*config.secret, *names))))
    return replace(vetted, policy=replace(vetted.policy, config=config))


def _with_sessions(
    desk: Desk, agent: Agent, steps: list[Step], calls: list[Vetted], edited: tuple[Step, ...] | None
) -> tuple[Step, ...]:
    """Bind each step to the server's session that it was asked for in. An edit keeps the agent's."""
    if desk.rules.extension(calls[0].server.name):
        return tuple(steps)  # An extension's operation is sent nowhere.
    if edited:
        sessions = [step.session for step in edited]
    else:
        destinations = (vetted.server.destination for vetted in calls)
        sessions = [each.session_of(agent) if each else None for each in destinations]
    return tuple(replace(step, session=session) for step, session in zip(steps, sessions, strict=True))


def _secrets_of(calls: list[Vetted]) -> list[str]:
    found = (secret_texts(each.call.arguments, each.policy.config.secret) for each in calls)
    return longest_first(text for texts in found for text in texts)


async def _check_case(desk: Desk, agent: Agent, case: Case) -> None:
    if len(encode(case)) > _LONGEST_CASE:
        raise TooLarge("The reason, evidence and doubts may hold 64 KiB together.", "Shorten them.")
    if replaces := case.replaces:
        earlier = await desk.store.read(lambda db: operations.find(db, replaces))
        if earlier is None or earlier.agent != agent.name or earlier.state is not State.REJECTED:
            raise InvalidInput("`replaces` must be the id of a rejected operation of this agent.")


def _bare_step(keys: Keys, vetted: Vetted, hidden: list[str]) -> Step:
    config, requirement = vetted.policy.config, vetted.verdict.requirement
    arguments = mask(keys, vetted.call.arguments, config.secret, hidden)
    repeats = _repeating_a_secret(keys, vetted, arguments)
    found = evaluate_present(dict(enumerate(vetted.policy.records)), {**vetted.scope, "args": arguments})
    records = [each for value in found.values() for each in (value if isinstance(value, list) else [value])]
    strict = requirement.tier is Tier.STRICT
    return Step(
        vetted.server.place,
        vetted.call.tool,
        arguments,
        vetted.definition.hash,
        title=config.title or vetted.definition.title,
        strict=strict,
        confirm=requirement.confirm if strict else (),
        records=tuple(dict.fromkeys(_record_name(each) for each in records if each is not None)),
        effects=config.effects,
        idempotency_key=config.idempotency_key,
        secret=tuple(name for name in config.secret if name in arguments),
        repeats=repeats,
        secret_parts=tuple(path for path in config.secret if path not in arguments and "." in path),
        secret_answer=config.secret_answer,
        derived=redact(vetted.policy.examination.derived, hidden),
    )


def _repeating_a_secret(keys: Keys, vetted: Vetted, shown: JsonObject) -> tuple[str, ...]:
    """Name the other arguments that had a secret taken out, and refuse where that would hide too much."""
    real, secret = vetted.call.arguments, vetted.policy.config.secret
    repeats = tuple(name for name in real if name not in secret and shown[name] != real[name])
    if name := next((each for each in repeats if each in vetted.verdict.requirement.confirm), None):
        raise InvalidInput(
            f"{name} repeats a secret, and the approver has to see all of it.", "Leave it out."
        )
    # A probe hides only the secrets of its own step, since it is run for that step alone.
    if repeats and vetted.policy.probes and without_secrets(keys, real, secret) != shown:
        raise InvalidInput(f"{vetted.call.tool} repeats another step's secret.", "Leave it out.")
    return repeats


def _record_name(value: object) -> str:
    return as_text(value) if isinstance(value, str) else by_value(value).decode()


def _with_facts(step: Step, vetted: Vetted, readings: list[Reading], earlier: list[Step]) -> Step:
    policy = vetted.policy
    if not (readings or policy.after or policy.preconditions or step.idempotency_key):
        return step
    readings = [_foreseen(reading, step, earlier) for reading in readings]
    scope = probed_scope({**vetted.scope, "args": step.arguments}, readings)
    if policy.preconditions and any(reading.facts.predicted for reading in readings):
        raise InvalidInput(
            f"{step.tool} sends a precondition that an earlier step of the bundle would outdate.",
            "Request them one after the other.",
        )
    preconditions = evaluate_present(policy.preconditions, scope)
    ours = {*policy.preconditions, step.idempotency_key}
    if name := next((each for each in step.arguments if each in ours), None):
        raise InvalidInput(f"The gateway fills in the argument {name!r} itself.", "Leave it out.")
    hidden = secret_texts(vetted.call.arguments, policy.config.secret)
    sight = readings[0].sight if readings else Sight()
    if sight.refusal:
        raise sight.refusal
    return replace(
        step,
        facts=tuple(reading.facts for reading in readings),
        after=redact(sight.after | evaluate_present(policy.after, scope), hidden),
        records=step.records or tuple(redact(sight.records, hidden)),
        preconditions=preconditions,
        foreground=sight.foreground,
    )


def _foreseen(reading: Reading, step: Step, earlier: list[Step]) -> Reading:
    facts = foresee(reading.facts, step, earlier)
    if facts.predicted and isinstance(reading.answer, dict):
        return replace(reading, facts=facts, answer=reading.answer | facts.values)
    return replace(reading, facts=facts)
