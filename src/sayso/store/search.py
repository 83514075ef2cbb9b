"""Finding operations by any part of their words.

Each operation has one row in `search_text`, which holds its words in plain ASCII. That row alone decides
whether the operation matches. A trigram index only says which rows are worth a look: `search_index`, an FTS5
table, on SQLite, and an index of `pg_trgm` on PostgreSQL.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

lazy from anyascii import anyascii

from sayso.core.canonical import Json, JsonObject, as_text
from sayso.core.context import Context, StepContext
from sayso.core.proposal import Proposal, Step
from sayso.store.backend import Connection
from sayso.store.transaction import Reader, Transaction, marks

_WORD = re.compile(r"[a-z0-9]+")  # No such word holds a wildcard of LIKE or an operator of FTS5.
_JOINED_WORDS = re.compile(r"(?<![a-z0-9])[a-z]+(?:[.'-][a-z0-9]+)+")
_MOST_WORDS_SEARCHED = 8

# These limits keep a huge request from holding the write lock for long.
_MOST_VALUES = 5000
_FEWEST_VALUES_OF_A_STEP = 100
_LONGEST_VALUE = 2000
_MOST_CHARACTERS = 100_000

# FTS5 takes about as long to commit one row as to commit a few dozen, so rows wait until they add up to this
# many characters. A row is never shorter than four, so those that wait are always among the `NEWEST`.
_MOST_UNINDEXED = 4000
NEWEST = 5000  # A search reads this many operations directly, and asks the index only about older ones.

_UNINDEXED = "FROM search_text WHERE number > (SELECT through FROM search_indexed)"


class Condition(NamedTuple):
    sql: str
    values: list[object]


def searchable_text(proposal: Proposal, context: Context) -> str:
    """Everything that an operation can be found by, with a space on both sides of each word."""
    share = max(_FEWEST_VALUES_OF_A_STEP, _MOST_VALUES // len(proposal.steps))
    values = dict.fromkeys(
        value[:_LONGEST_VALUE]
        for position, step in enumerate(proposal.steps)
        for value in _values_of(step, context.step(position), share)
    )
    # If not everything fits, a recipient or an id says more than the text of a letter.
    text = _plain(" ".join([proposal.agent, *sorted(values, key=len)])[:_MOST_CHARACTERS])
    words = _WORD.findall(text)
    # People type "obrien" for O'Brien, and "jnunez" for j.nunez@example.com.
    words += ("".join(_WORD.findall(joined)) for joined in _JOINED_WORDS.findall(text))
    return f" {' '.join(dict.fromkeys(words))} "


def _values_of(step: Step, context: StepContext, most: int) -> Iterator[str]:
    def without_secrets(fields: JsonObject) -> list[Json]:
        return [value for name, value in fields.items() if name not in step.secret]

    yield from (step.place.server, step.tool, step.title, *step.records)
    yield from (name.text for name in (context.owner, *context.names) if name)
    yield from islice(_leaves(without_secrets(step.arguments)), most)
    shown_facts = [without_secrets(facts.values) for facts in step.facts if facts.display != "digest"]
    yield from islice(_leaves(shown_facts), most)


def _leaves(values: Sequence[Json]) -> Iterator[str]:
    """The texts and numbers within these values, the least deeply nested first."""
    waiting = deque(values)
    while waiting:
        match value := waiting.popleft():
            case dict():
                # A key such as an address is data. A key such as `amount` would match every request.
                waiting += (key for key in islice(value, _MOST_VALUES) if not key.isidentifier())
                waiting += islice(value.values(), _MOST_VALUES)
            case list():
                waiting += islice(value, _MOST_VALUES)
            case bool() | None:
                pass
            case _:
                yield as_text(value)


def _plain(text: str) -> str:
    """Reduce text to lower-case ASCII, so that "Jose" finds José whatever the database's locale."""
    return text.lower() if text.isascii() else str(anyascii(text.casefold())).lower()


def add(tx: Transaction, number: int, words: str) -> None:
    tx.run("INSERT INTO search_text VALUES (?, ?)", number, words)
    if tx.embedded and tx.value(f"SELECT sum(length(words)) {_UNINDEXED}") > _MOST_UNINDEXED:
        for statement in INDEX_THE_REST:
            tx.run(statement)


# PostgreSQL keeps its index up to date by itself. SQLite has to be told, by these statements.
INDEX_THE_REST = (
    f"INSERT INTO search_index (rowid, words) SELECT number, words {_UNINDEXED} ORDER BY number",
    f"UPDATE search_indexed SET through = coalesce((SELECT max(number) {_UNINDEXED}), through)",
)


def erase(tx: Transaction, numbers: Sequence[int]) -> None:
    these = f"FROM search_text WHERE number IN ({marks(len(numbers))})"
    if tx.embedded:
        tx.run(
            f"INSERT INTO search_index (search_index, rowid, words) SELECT 'delete', number, words {these} "
            "AND number <= (SELECT through FROM search_indexed) ORDER BY number",
            *numbers,
        )
    tx.run(f"DELETE {these}", *numbers)


def purge_index(connection: Connection) -> None:
    """FTS5 only marks a row as deleted. This rewrites the index without the trigrams of such rows."""
    connection.execute("INSERT INTO search_index (search_index) VALUES ('optimize')")


def fragments_of(query: str) -> list[str]:
    """What an operation's text has to contain to match this query.

    A trigram index needs three characters, and one or two would match nearly everything. So two characters
    have to start a word, and one has to be a whole word.
    """
    words = islice(dict.fromkeys(_WORD.findall(_plain(query))), _MOST_WORDS_SEARCHED)
    return [{1: f" {word} ", 2: f" {word}"}.get(len(word), word[:_LONGEST_VALUE]) for word in words]


def contains(fragments: list[str]) -> Condition:
    """A condition on a row of `search_text`."""
    return Condition(" AND ".join(["words LIKE ?"] * len(fragments)), [f"%{each}%" for each in fragments])


def from_index(db: Reader, fragments: list[str], fits: Condition, before: int, limit: int) -> list[int]:
    """The numbers of the newest indexed operations that contain these fragments and fit that condition."""
    has = contains(fragments)
    # This is a subquery, because a planner might start a join from the operations.
    its_operation_fits = f"(SELECT {fits.sql} FROM operations WHERE operations.number = hits.number)"
    if db.embedded:
        rows = db.all(
            "SELECT number FROM search_index CROSS JOIN search_text AS hits ON number = search_index.rowid "
            "WHERE search_index MATCH ? AND search_index.rowid < ? "
            f"AND {has.sql.replace('words', 'hits.words')} AND {its_operation_fits} "
            "ORDER BY search_index.rowid DESC LIMIT ?",
            *(_trigram_query(fragments), before, *has.values, *fits.values, limit),
        )
    else:
        # The planner would read the whole table for words that it takes to be common, even if they never
        # occur together. `OFFSET 0` keeps it from walking the primary key to the same effect.
        db.one("SELECT set_config('enable_seqscan', 'off', true)")
        rows = db.all(
            f"SELECT number FROM (SELECT number FROM (SELECT number FROM search_text WHERE {has.sql} "
            "OFFSET 0) AS matching WHERE number < ? ORDER BY number DESC OFFSET 0) AS hits "
            f"WHERE {its_operation_fits} ORDER BY number DESC LIMIT ?",
            *(*has.values, before, *fits.values, limit),
        )
    return [number for (number,) in rows]


def _trigram_query(fragments: list[str]) -> str:
    """Trigrams that cover each fragment. Overlapping ones would cost more time, and rule out little more."""
    trigrams = {each[-3:] for each in fragments}
    trigrams.update(each[start : start + 3] for each in fragments for start in range(0, len(each) - 2, 3))
    return " ".join(f'"{trigram}"' for trigram in sorted(trigrams))
