"""The warnings at the top of a page. They are few, so that they are read.

To add a kind, name it in `WarningKind`, write one function from a `Scene` to its warnings, and list
that function in `CHECKS`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice

from sayso.context import repeats, shapes, slips, vocabulary
from sayso.context.parties import Kind, Party, open_leaves, parties_of
from sayso.context.resembling import Speller
from sayso.context.sightings import Reading, Result, Sighting, Standing, squeeze
from sayso.context.slips import Lookalike
from sayso.core.canonical import encode
from sayso.core.context import Past, Precedent, RequestWarning, WarningKind
from sayso.core.invisible import Character, one_line
from sayso.core.lookalikes import lookalikes, plain_twin
from sayso.core.proposal import Proposal, Step
from sayso.core.states import State

REJECTED_WITHIN = 7 * 86400
RAN_WITHIN = 3600
_MOST_OF_A_KIND = 3
_MOST_PARTIES_SOUGHT = 60
_PLACES_OF_A_LOOKALIKE = 5  # how many of its sightings are looked at, for one that is in a record
_MOST_QUOTES = 10
_LONGEST_TEXT = 20_000
_REACHING_VERBS = vocabulary.PAYING_VERBS | vocabulary.SENDING_VERBS
_LOOKS_AHEAD = frozenset(
    {"scheduled", "planned", "expected", "estimated", "desired", "preferred", "proposed"}
)
_LOOKS_BACK = frozenset(
    {"dob", "birth", "birthday", "birthdate", "born", "since", "after", "before", "period", "issue"}
    | {"invoice", "purchase", "transaction", "hire", "paid", "sent", "original", "old", "previous", "current"}
)


@dataclass
class Scene:
    """Everything that a check may look at."""

    proposal: Proposal
    reading: Reading
    past: Past
    now: float

    @cached_property
    def parties(self) -> list[tuple[int, Party]]:
        steps = enumerate(self.proposal.steps)
        return [(position, party) for position, step in steps for party in parties_of(step)]

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.reading)

    @cached_property
    def others(self) -> Counter[str]:
        """How often each party occurs in the agent's other requests, and in this one."""
        return Counter(self.past.used) + Counter(party.plain for _, party in self.parties)


def doubtful_parties(scene: Scene) -> Iterator[RequestWarning]:
    """One warning at most for each recipient, account or host that nobody vouches for."""
    new = {party.plain: (at, party) for at, party in scene.parties if party.plain not in scene.past.approved}
    for count, (position, party) in enumerate(new.values()):
        if count == _MOST_PARTIES_SOUGHT:
            text = f"{len(new) - count} more recipients, accounts or hosts are too many to check."
            yield RequestWarning(WarningKind.NEVER_SEEN, text, position)
            return
        warning = _doubt(scene, position, party)
        if warning and (warning.kind is WarningKind.LOOKALIKE or not _typed_by_an_approver(scene, party)):
            yield warning


def _typed_by_an_approver(scene: Scene, party: Party) -> bool:
    edit = scene.proposal.edit
    return edit is not None and not any(
        party.value in str(each.value) for each in shapes.leaves([*edit.before])
    )


def _doubt(scene: Scene, position: int, party: Party) -> RequestWarning | None:
    value = party.value
    is_known, written = _evidence(scene.reading, party.plain if party.kind is Kind.HOST else value)
    if found := _misspelt_in_records(scene, party) if is_known else _lookalike(scene, party):
        text = f"{value} is a letter or two from {found.likely}, {found.source}."
        passage = written.passage if written and not is_known else ""
        if written and passage:
            text += f" The agent met it only in what somebody wrote ({written.result.tool})."
        return RequestWarning(WarningKind.LOOKALIKE, text, position, value, found.likely, passage)
    if is_known:
        return None
    if written and written.standing is Standing.ADDRESSING:
        text = (
            f"The agent met {value} only as the sender or a recipient of a message "
            f"({written.result.tool}). Whoever wrote that message chose it."
        )
        return RequestWarning(WarningKind.ONLY_IN_TEXT, text, position, value, passage=written.passage)
    if written:
        text = (
            f"The agent met {value} only inside text that somebody wrote ({written.result.tool}). "
            "A planted instruction looks like this."
        )
        return RequestWarning(
            WarningKind.ONLY_IN_TEXT, text, position, value, passage=written.passage or value
        )
    if not scene.reading.reads or _is_the_record(scene.proposal.steps[position], party):
        return None  # The page says that there is no trail to compare it with, or it shows that very record.
    text = f"{value} is in no record that the agent read, and was never approved before."
    return RequestWarning(WarningKind.NEVER_SEEN, text, position, value)


def _is_the_record(step: Step, party: Party) -> bool:
    """Whether the call changes this account. That an account exists is no reason to pay it or write to it."""
    probes = (facts.call for facts in step.facts if facts.call and not facts.absent)
    is_probed = any(party.value in map(str, probe.arguments.values()) for probe in probes)
    return party.kind is Kind.ACCOUNT and is_probed and vocabulary.verb_of(step.tool) not in _REACHING_VERBS


def _evidence(reading: Reading, value: str, most: int | None = None) -> tuple[bool, Sighting | None]:
    """Whether a record vouches for a value, and if none does, where somebody wrote it down."""
    for result, _ in reading.lookups(value):
        if not result.read.own and not reading.was_planted(value, result):
            return True, None
    written = []
    for sighting in islice(reading.sightings(value), most):
        is_own = sighting.result.read.own
        if sighting.standing is Standing.RECORD:
            # That Sayso could fetch it proves that it exists, and not that it is the one that was meant.
            if not (is_own and squeeze(value.encode()) in sighting.result.asked):
                return True, None
        elif sighting.standing is not Standing.ECHO and not is_own:
            written.append(sighting)
    # A passage shows the reader more than a message's address line does.
    return False, min(written, key=lambda each: each.standing is not Standing.TEXT, default=None)


def _lookalike(scene: Scene, party: Party) -> Lookalike | None:
    reading, past, is_account = scene.reading, scene.past, party.kind is Kind.ACCOUNT

    def looked_up(value: str) -> Iterator[str]:
        near = scene.speller.resembling(value, grouped=is_account)
        return (
            each
            for each in near
            if slips.is_slip(value, each) and _evidence(reading, each, _PLACES_OF_A_LOOKALIKE)[0]
        )

    commoner = [each for each, times in scene.others.items() if times >= scene.others[party.plain]]
    for others, in_a_row, source in (
        (looked_up(party.plain), False, "which the agent looked up"),
        (past.approved, True, "which was approved before"),
        (commoner, True, "which the agent's other requests use"),
    ):
        if likely := slips.nearest(party, others, numbered_in_a_row=in_a_row):
            return Lookalike(reading.spelling(likely) if is_account else likely, source)
    if party.kind is not Kind.ADDRESS or _evidence(reading, party.domain)[0]:
        return _misspelt_in_records(scene, party)
    domains = _domains(scene, party)
    for domain in slips.commoner_domains(party, domains):
        return Lookalike(slips.at_domain(party, domain), _others_are_at(domain, domains[domain]))
    for domain in slips.commoner_domains(party, Counter(islice(looked_up(party.domain), 1))):
        return Lookalike(slips.at_domain(party, domain), f"and the agent looked up others at {domain}")
    if provider := slips.misspelt_provider(party):
        return Lookalike(slips.at_domain(party, provider), f"and {provider} is the usual spelling")
    return None


def _misspelt_in_records(scene: Scene, party: Party) -> Lookalike | None:
    """A record can hold a typing mistake too, but only a glaring one is worth a warning."""
    provider = slips.misspelt_provider(party)
    if provider and (times := _domains(scene, party)[provider]):
        return Lookalike(slips.at_domain(party, provider), _others_are_at(provider, times))
    return None


def _domains(scene: Scene, party: Party) -> Counter[str]:
    others = (scene.others.keys() | scene.past.approved) - {party.plain}
    return Counter(each.rpartition("@")[2] for each in others if "@" in each)


def _others_are_at(domain: str, times: int) -> str:
    return f"and {'1 other recipient is' if times == 1 else f'{times} other recipients are'} at {domain}"


def disguised_letters(scene: Scene) -> Iterator[RequestWarning]:
    for position, step in enumerate(scene.proposal.steps):
        texts = (leaf.value[:_LONGEST_TEXT] for leaf in open_leaves(step) if isinstance(leaf.value, str))
        for word, character in dict(pair for text in texts for pair in lookalikes(text)).items():
            value, letter = one_line(word), Character(character)
            likely = "".join(map(plain_twin, value))
            text = f"{value} only looks like {likely}: it holds a {letter.name} ({letter.code})."
            yield RequestWarning(WarningKind.LOOKALIKE, text, position, value, likely)


def past_dates(scene: Scene) -> Iterator[RequestWarning]:
    for position, step in enumerate(scene.proposal.steps):
        # A date that the record has already is repeated, and not chosen.
        told = {leaf.value for facts in step.facts for leaf in shapes.leaves(facts.values)}
        for leaf in open_leaves(step):
            if not _has_passed(leaf.value, scene.now) or leaf.value in told:
                continue
            if not _looks_back(leaf.field):
                told.add(leaf.value)
                text = f"{leaf.value} ({vocabulary.label(leaf.field)}) is in the past."
                yield RequestWarning(WarningKind.PAST_DATE, text, position, leaf.value)


def _looks_back(field: str) -> bool:
    """Whether a date in this field is expected to be in the past, as in `created_at`."""
    found = set(vocabulary.words(field)) - _LOOKS_AHEAD
    return any(word in _LOOKS_BACK or word.endswith("ed") for word in found) and "due" not in found


def _has_passed(value: object, now: float) -> bool:
    moment, present = vocabulary.when(value), datetime.fromtimestamp(now).astimezone()
    if not isinstance(moment, datetime):
        return moment is not None and moment < present.date()
    # A time of day without a zone may be meant for anywhere, so only its day is judged.
    return (present - moment).total_seconds() > 300 if moment.tzinfo else moment.date() < present.date()


def repeated_requests(scene: Scene) -> Iterator[RequestWarning]:
    for position, step in enumerate(scene.proposal.steps if scene.past.alike else ()):
        for earlier, other in _of_same_tool(scene.past, step):
            age = scene.now - earlier.changed_at
            if earlier.state is State.REJECTED:
                if age > REJECTED_WITHIN or not repeats.is_second_try(step, other):
                    continue
                kind, what, passage = (
                    WarningKind.REJECTED_BEFORE,
                    "was rejected",
                    one_line(earlier.note, 300),
                )
            elif age <= RAN_WITHIN and repeats.would_repeat(step, other):
                kind, what, passage = WarningKind.JUST_RAN, "has just run", ""
            else:
                continue
            # This takes longest, so it comes last. It rules out the other steps of a bundle.
            if repeats.likeness(other) != repeats.likeness(step):
                continue
            text = f"The same request {what}."
            if fields := repeats.differing(step, other):
                differs = one_line(", ".join(map(vocabulary.label, fields)), 120)
                text = f"Nearly the same request {what}. This one differs in: {differs}."
            yield RequestWarning(kind, text, position, passage=passage, other=earlier.id)
            break


def _of_same_tool(past: Past, step: Step) -> Iterator[tuple[Precedent, Step]]:
    for earlier in past.alike:
        yield from ((earlier, other) for other in earlier.proposal.steps if other.tool == step.tool)


def unfounded_quotes(scene: Scene) -> Iterator[RequestWarning]:
    for evidence in scene.proposal.case.evidence[:_MOST_QUOTES] if scene.reading.reads else ():
        pieces = [re.findall(r"[^\W_]+", piece.lower()) for piece in re.split(r"\.{3}|…", evidence.quote)]
        if not all(
            any(_quotes(result, piece) for result in scene.reading.trail) for piece in pieces[:10] if piece
        ):
            text = "This quotation is in nothing that the agent read through Sayso."
            yield RequestWarning(WarningKind.UNFOUNDED_QUOTE, text, passage=one_line(evidence.quote, 300))


def _quotes(result: Result, words: list[str]) -> bool:
    """Whether a result has these words in a row, whatever its capitals, punctuation and line breaks."""
    telling = sorted((word for word in words if word.isascii()), key=len)[-4:]
    if not all(word.encode() in result.squeezed for word in telling):
        return False
    pattern = re.compile(r"(?:\\[nrt]|[\W_])++".join(map(re.escape, words)))
    content = result.content
    if pattern.search(result.read.arguments.decode().lower()):
        # The agent searched for these words, so only a row that was found counts.
        rows = (leaf for leaf in shapes.leaves(content) if any(isinstance(part, int) for part in leaf.path))
        content = [leaf.value for leaf in rows if vocabulary.head(leaf.field) not in vocabulary.QUERIES]
    return (
        pattern.search((content if isinstance(content, str) else encode(content).decode()).lower())
        is not None
    )


CHECKS: tuple[Callable[[Scene], Iterator[RequestWarning]], ...] = (
    disguised_letters,
    doubtful_parties,
    repeated_requests,
    past_dates,
    unfounded_quotes,
)


def warnings_for(scene: Scene) -> tuple[RequestWarning, ...]:
    """The gravest kind first. A long run of one kind ends in a single warning that lists the rest."""
    found = [warning for check in CHECKS for warning in check(scene)]
    kept: list[RequestWarning] = []
    for kind in WarningKind:
        distinct: dict[object, RequestWarning] = {}
        for warning in (each for each in found if each.kind is kind):
            distinct.setdefault(warning.value or (warning.passage, warning.other), warning)
        these = list(distinct.values())
        if len(these) > _MOST_OF_A_KIND + 1:
            these, rest = these[:_MOST_OF_A_KIND], these[_MOST_OF_A_KIND:]
            values = one_line(", ".join(warning.value for warning in rest if warning.value), 600)
            text = f"The same goes for {len(rest)} more{': ' if values else ''}{values}."
            these.append(RequestWarning(kind, text, rest[0].step))
        kept += these
    return tuple(kept)
