"""What an agent may see of its own operation."""

from msgspec.structs import replace

from sayso.core.operation import Dossier, StepResult
from sayso.core.people import Agent
from sayso.core.proposal import Proposal, Step
from sayso.gate.engine import Engine
from sayso.gate.vetting import passes_unasked


def _may_see_facts(engine: Engine, agent: Agent, step: Step, paused: bool) -> bool:
    """A probe's answer reaches the agent only where it could have made that call itself."""
    return all(
        facts.call is None or (not paused and passes_unasked(engine, agent, facts.call))
        for facts in step.facts
    )


def proposal_for_agent(engine: Engine, agent: Agent, proposal: Proposal, *, paused: bool = False) -> Proposal:
    steps = tuple(
        step
        if _may_see_facts(engine, agent, step, paused)
        else replace(step, facts=(), after={}, preconditions={})
        for step in proposal.steps
    )
    return replace(proposal, steps=steps, salt="")


def for_agent(engine: Engine, agent: Agent, dossier: Dossier) -> Dossier:
    """Also decrypts the results of steps with secrets. Apply it once."""
    if dossier.proposal is None:
        return dossier
    shown = proposal_for_agent(engine, agent, dossier.proposal)

    def disclosed(result: StepResult) -> StepResult:
        step = shown.steps[result.position]
        if result.moved and not step.facts:
            result = replace(result, moved=())
        if step.secret:
            unseal = engine.keys.unseal
            result = replace(
                result,
                result=result.result and unseal(result.result),
                error=result.error and unseal(result.error),
            )
        return result

    votes = tuple(replace(vote, assertion=None, passkey=None) for vote in dossier.votes)
    return Dossier(dossier.operation, shown, tuple(map(disclosed, dossier.results)), votes)


def without_sealed_answers(dossier: Dossier) -> Dossier:
    """For people. The answer to a call with secrets may repeat them, so it is not shown."""
    results = tuple(
        replace(result, result=None, error=None)
        if dossier.steps and dossier.steps[result.position].secret
        else result
        for result in dossier.results
    )
    return replace(dossier, results=results)
