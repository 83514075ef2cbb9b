"""Gathering what one page shows. The gate lends the one way to reach a server, and guards it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from sayso.bulk import LARGE_TEXT, aside_if
from sayso.context import inference, names, record, schemas, shapes, vocabulary
from sayso.context.comparing import Changes, changes
from sayso.context.parties import parties_of
from sayso.context.repeats import likeness
from sayso.context.sightings import Reading
from sayso.context.trail import MOST_BYTES_OF_READ, Read
from sayso.context.warnings import Scene, warnings_for
from sayso.core.canonical import JsonObject, encode
from sayso.core.context import Context, Mention, Past, StepContext
from sayso.core.definition import Definition
from sayso.core.proposal import Call, Facts, Proposal, Step

_MOST_GUESSES = 2
_MOST_LOOKUPS = 4  # A page may make this many further reads, to name what the trail does not.

# Makes each call if the agent could make it unasked. A call that gave no result in time gives None.
type Fetch = Callable[[Sequence[Call]], Awaitable[list[bytes | None]]]


class Inquiry:
    """The work for one request.

    `tools` has the definition of each step's tool, and `readers` has the tools that Sayso may consider
    calling on each server. A request that follows a preview has that preview's probes in `previewed`, and
    uses them whatever the agent has read since.
    """

    def __init__(
        self,
        tools: Sequence[Definition],
        trail: Sequence[Read],
        readers: Mapping[str, Sequence[Definition]],
        fetch: Fetch,
        now: float,
        previewed: Sequence[Call | None] | None = None,
    ) -> None:
        self._tools = tools
        self._previewed = previewed
        self._reading = Reading(trail)
        self._bytes_of_trail = sum([len(read.result) for read in trail])
        self._readers = readers
        self._fetch = fetch
        self._now = now
        self._orders: dict[bytes, tuple[str, ...]] = {}

    async def with_records(self, steps: Sequence[Step]) -> list[Step]:
        """The steps, with the facts of an inferred probe for each that has no facts."""
        previewed = self._previewed
        found: list[Step] = []
        for position, (step, tool) in enumerate(zip(steps, self._tools, strict=True)):
            if step.facts:
                calls = []
            elif previewed and len(previewed) == len(steps):
                calls = list(filter(None, [previewed[position]]))
            else:
                calls = self._probes(step, tool)
            safe = [call for call in calls if not any(_may_disturb(each, step, call) for each in found)]
            facts = await self._first_facts(safe)
            if facts:
                after = step.after or changes(step.tool, _open_arguments(step), facts).after
                step = replace(step, facts=(facts,), after=after)
            found.append(step)
        return found

    def _probes(self, step: Step, tool: Definition) -> list[Call]:
        """The calls that may fetch a step's record, the likeliest first."""
        server = step.place.server
        readers = [each for each in self._readers.get(server, ()) if each.name != step.tool]
        if not readers:
            return []
        trail = [each for each in self._reading.trail if each.read.server == server]
        guesses = inference.guesses(tool, _open_arguments(step), readers, trail)
        return [Call(server, guess.tool, guess.arguments) for guess in guesses]

    async def _first_facts(self, calls: Sequence[Call]) -> Facts | None:
        for call in calls[:_MOST_GUESSES]:
            # Whatever differs between two reads at one moment is no fact about the record.
            result, again = await self._fetch([call, call])
            if result and (facts := record.first_facts(call, result, again or result, self._now)):
                self._remember(call, result)
                self._orders[encode(call)] = tuple(facts.values)
                return facts
        return None

    def _remember(self, call: Call, result: bytes) -> None:
        if len(result) <= MOST_BYTES_OF_READ:
            read = Read(call.server, call.tool, encode(call.arguments), result, self._now, own=True)
            self._reading.add_own(read)

    async def context(self, proposal: Proposal, past: Past, *, is_large: bool) -> Context:
        namer, is_heavy = names.Namer(self._reading), is_large or self._bytes_of_trail >= LARGE_TEXT
        wanted = await aside_if(is_heavy, lambda: self._reads_for_the_unnamed(proposal.steps, namer))
        for call, result in zip(wanted, await self._fetch(wanted) if wanted else [], strict=True):
            if result:
                self._remember(call, result)
                namer = names.Namer(self._reading)  # An id that had no name may have one now.
        return await aside_if(is_heavy, lambda: self._context(proposal, past, namer))

    def _context(self, proposal: Proposal, past: Past, namer: names.Namer) -> Context:
        # Warnings come first, since the work for one page is bounded and they matter most.
        warnings = warnings_for(Scene(proposal, self._reading, past, self._now))
        steps = tuple(
            self._about(step, tool, namer) for step, tool in zip(proposal.steps, self._tools, strict=True)
        )
        return Context(steps, warnings, self._reading.reads)

    def _about(self, step: Step, tool: Definition, namer: names.Namer) -> StepContext:
        arguments = _open_arguments(step)
        earlier = None if step.facts or step.after else namer.earlier_record(step, arguments)
        facts = next((each for each in step.facts if each.display == "fields"), earlier)
        is_guessed = facts is not None and (facts.inferred or facts is earlier)
        changed = changes(step.tool, arguments, facts) if facts and is_guessed else Changes({}, {})
        return StepContext(
            description=schemas.description(tool),
            titles=schemas.titles(tool, step.arguments),
            compared=changed.sources,
            order=self._orders.get(encode(facts.call), tuple(facts.values)) if facts and is_guessed else (),
            owner=namer.owner(step, facts),
            names=namer.names(step, earlier),
            record_title=names.title_of(facts),
            earlier=earlier,
            earlier_after=changed.after if earlier else {},
        )

    def _reads_for_the_unnamed(self, steps: Sequence[Step], namer: names.Namer) -> list[Call]:
        """These would fetch the record's owner, and what old and new values name, unless the agent has."""
        calls: list[Call] = []
        for step in steps[:_MOST_LOOKUPS]:
            server = step.place.server
            if not (readers := self._readers.get(server)):
                continue
            values = step.facts[0].values if step.facts else {}
            fields = [*names.owner_fields(values)[:1], *(field for field in step.after if field in values)]
            old = [shapes.Leaf((field,), values[field], values) for field in fields]
            # A declared probe says how the call's own record is read, so no guess is added to it.
            is_declared = any(not facts.inferred for facts in step.facts)
            new = islice(shapes.leaves(_open_arguments(step)), 0 if is_declared else 50)
            for leaf in (*old, *new):
                if (
                    vocabulary.stem(leaf.field)
                    and names.is_id(leaf)
                    and not namer.name(leaf, server, step.tool)
                ):
                    guesses = inference.guesses(None, {leaf.field: leaf.value}, readers)
                    calls += [Call(server, guess.tool, guess.arguments) for guess in guesses[:1]]
        probed = [facts.call for step in steps for facts in step.facts]
        return list({encode(call): call for call in calls if call not in probed}.values())[:_MOST_LOOKUPS]


def mentions(steps: Sequence[Step]) -> set[Mention]:
    """What later requests of the same agent find this one by."""
    parties = {Mention(party.plain, is_party=True) for step in steps for party in parties_of(step)}
    return parties | {Mention(likeness(step), is_party=False) for step in steps}


def _open_arguments(step: Step) -> JsonObject:
    return {field: value for field, value in step.arguments.items() if field not in step.sealed}


def _may_disturb(earlier: Step, step: Step, probe: Call) -> bool:
    """Whether an earlier step of a bundle could change this record, so that the bundle made itself stale."""
    if earlier.place.server != probe.server:
        return False
    theirs = earlier.facts[0].call if earlier.facts else None
    if earlier.tool != step.tool or theirs is None or theirs.tool != probe.tool or theirs == probe:
        return True
    # A batch of one tool on different records is safe, unless one step also names the other's record.
    keys = {str(value) for field, value in probe.arguments.items() if theirs.arguments.get(field) != value}
    return any(str(leaf.value) in keys for leaf in shapes.leaves(earlier.arguments))
