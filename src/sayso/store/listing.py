"""Lists of operations, newest first. A page is read from an index, however large the store is."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sayso.core.operation import Operation
from sayso.core.states import State
from sayso.store import operations
from sayso.store.batches import in_batches
from sayso.store.search import matching, terms
from sayso.store.transaction import Reader, marks

_MOST_WORDS = 8
_LARGEST = 2**63 - 1
_FEW = (State.APPROVED, State.RUNNING, State.UNKNOWN)  # the search index cannot tell these from awaiting
_WORDS_OF_OPERATION = (
    "coalesce((SELECT words FROM search_tail WHERE search_tail.number = operations.number),"
    " (SELECT words FROM search_folded WHERE search_folded.number = operations.number))"
)


class Filter(Struct, frozen=True):
    text: str = ""  # whole words of the agent, server, tool, record or short arguments; or an id
    state: State | None = None
    before: int | None = None  # an operation's number
    limit: int = 50
    tenant: str | None = None
    owner: str | None = None  # within `tenant`


class _Check(NamedTuple):
    sql: str
    values: list[object]


def page(db: Reader, wanted: Filter) -> list[Operation]:
    text = wanted.text.strip()
    words = list(dict.fromkeys(terms.words_in(text)))[:_MOST_WORDS]
    if text and operations.find(db, text):
        fits = _fits(wanted)
        clause = f"WHERE id = ? AND number < ? AND {fits.sql}"
        return operations.select(db, clause, text, _end(wanted), *fits.values)
    if text and not words:
        return []
    its_terms = words + terms.labels(wanted.state, _tenant(wanted), wanted.owner)
    if not its_terms:
        return operations.select(
            db, "WHERE number < ? ORDER BY number DESC LIMIT ?", _end(wanted), wanted.limit
        )
    if wanted.state in _FEW:
        return _among_few(db, wanted, words)
    numbers = sorted({*_in_tail(db, wanted, words), *_folded(db, wanted, its_terms)}, reverse=True)
    return [
        operation
        for some in in_batches(numbers[: wanted.limit])
        for operation in operations.select(
            db, f"WHERE number IN ({marks(len(some))}) ORDER BY number DESC", *some
        )
    ]


def _among_few(db: Reader, wanted: Filter, words: list[str]) -> list[Operation]:
    fits, has = _fits(replace(wanted, state=None)), _has(_WORDS_OF_OPERATION, words)
    # With `state = ?`, PostgreSQL may walk all numbers in the hope of meeting that state soon.
    return operations.select(
        db,
        f"WHERE state BETWEEN ? AND ? AND number < ? AND {fits.sql} AND {has.sql} "
        "ORDER BY state DESC, number DESC LIMIT ?",
        *(str(wanted.state), str(wanted.state), _end(wanted), *fits.values, *has.values, wanted.limit),
    )


def _in_tail(db: Reader, wanted: Filter, words: list[str]) -> list[int]:
    has, fits = _has("words", words), _its_operation_fits("search_tail", wanted)
    rows = db.all(
        f"SELECT number FROM search_tail WHERE number < ? AND {has.sql} AND {fits.sql} "
        "ORDER BY number DESC LIMIT ?",
        *(_end(wanted), *has.values, *fits.values, wanted.limit),
    )
    return [number for (number,) in rows]


def _folded(db: Reader, wanted: Filter, its_terms: list[str]) -> list[int]:
    """Each is checked, since one that the bitmaps have as open may be under way, or have just ended."""
    fits, found = _its_operation_fits("search_folded", wanted), list[int]()
    for some in in_batches(matching.ordinals(db, its_terms, wanted.before), wanted.limit):
        sql = f"SELECT number FROM search_folded WHERE ordinal IN ({marks(len(some))}) AND {fits.sql}"
        found += [number for (number,) in db.all(sql, *some, *fits.values)]
        if len(found) >= wanted.limit:
            break
    return found


def _end(wanted: Filter) -> int:
    return _LARGEST if wanted.before is None else wanted.before


def _tenant(wanted: Filter) -> str | None:
    return wanted.tenant if wanted.owner is None else wanted.tenant or ""


def _fits(wanted: Filter) -> _Check:
    columns = {"state": wanted.state and wanted.state.value, "tenant": _tenant(wanted), "owner": wanted.owner}
    given = {name: value for name, value in columns.items() if value is not None}
    return _Check(" AND ".join(f"{name} = ?" for name in given) or "TRUE", [*given.values()])


def _its_operation_fits(table: str, wanted: Filter) -> _Check:
    """A look-up for each row. A planner might start a join from the operations."""
    sql, values = _fits(wanted)
    return _Check(f"(SELECT {sql} FROM operations WHERE operations.number = {table}.number)", values)


def _has(column: str, words: list[str]) -> _Check:
    sql = " AND ".join([f"{column} LIKE ?"] * len(words)) or "TRUE"
    return _Check(sql, [f"%{terms.spaced([word])}%" for word in words])


class Decided(NamedTuple):
    server: str
    tool: str
    state: str
    created_at: float
    by_policy: bool
    approved: bool
    seconds_looked: float | None


def decided(db: Reader, since: float, most: int) -> list[Decided]:
    rows = db.all(
        "SELECT server, tool, state, created_at, by_policy, approved_at IS NOT NULL, seconds_looked "
        "FROM operations ORDER BY number DESC LIMIT ?",
        most,
    )
    return [row for row in map(Decided._make, rows) if row.created_at >= since]
