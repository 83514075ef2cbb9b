"""Keeping the search index true: as operations are made, end and are erased, and by folding its tail."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import closing

from sayso.core.operation import Operation
from sayso.core.proposal import Proposal
from sayso.store.backend import Backend, Connection, Row
from sayso.store.batches import in_batches
from sayso.store.search import bitmaps, terms
from sayso.store.transaction import Reader, Transaction, marks, with_rows

# An operation stays in the tail for this many audit entries, so one that ends sooner need not say so.
# Raising it takes a migration, since stores hold operations that were folded at this age.
YOUNG = 256
# One fold. A term costs a scattered page, and every call waits meanwhile.
_MOST_OPERATIONS = 64
_MOST_TERMS = 100

Offsets = defaultdict[str, list[int]]  # by term, within one block


class _Direct(Reader):
    """Writes under the lock, for a store that no writer has opened yet."""

    def __init__(self, backend: Backend, connection: Connection) -> None:
        super().__init__(connection)
        self.seq: int = backend.begin(connection)[0]

    def run(self, sql: str, *parameters: object) -> None:
        self._connection.execute(sql, parameters)


def add(tx: Transaction, operation: Operation, proposal: Proposal) -> None:
    words = terms.spaced(terms.words_of(proposal))
    tx.run("INSERT INTO search_tail VALUES (?, ?, 0)", operation.number, words)


def note_end(tx: Transaction, operation: Operation) -> None:
    """If the bitmaps have it as open, it goes back into the tail, with no word left to fold."""
    if operation.number <= tx.seq - YOUNG:
        tx.run(
            "INSERT INTO search_tail SELECT number, words, length(words) FROM search_folded "
            "WHERE number = ? ON CONFLICT DO NOTHING",
            operation.number,
        )


def erase_words(tx: Transaction, numbers: list[int]) -> None:
    """The labels stay, as do the columns that they repeat."""
    these, changes = f"WHERE number IN ({marks(len(numbers))})", _Changes()
    for ordinal, words in tx.all(f"SELECT ordinal, words FROM search_folded {these}", *numbers):
        changes.remove(ordinal, words.split())
    changes.write(tx)
    for table in ("search_tail", "search_folded"):
        tx.run(f"UPDATE {table} SET words = '' {these}", *numbers)


def is_behind(db: Reader) -> bool:
    """Whether enough has gathered for a fold to be worth its commit."""
    rows, characters = db.all(
        "SELECT count(*), coalesce(sum(length(words)), 0) FROM (SELECT words FROM search_tail "
        f"WHERE number <= (SELECT seq FROM gate) - ? ORDER BY number LIMIT {_MOST_OPERATIONS}) AS oldest",
        YOUNG,
    )[0]
    return bool(rows == _MOST_OPERATIONS or characters > 100 * _MOST_TERMS)


def fold(tx: Transaction | _Direct, times: int = 1) -> bool:
    """Move the oldest of the tail into the bitmaps, `times` as much as a call should wait for.

    Ordinals are given in the order of numbers. An operation with many words takes several folds.
    False: there was nothing to fold.
    """
    oldest = tx.all(
        "SELECT tail.number, tail.words, tail.done, ordinal, state, tenant, owner FROM (SELECT * FROM "
        f"search_tail WHERE number <= ? ORDER BY number LIMIT {_MOST_OPERATIONS * times:d}) AS tail "
        "LEFT JOIN search_folded ON search_folded.number = tail.number "
        "LEFT JOIN operations ON operations.number = tail.number ORDER BY tail.number",
        tx.seq - YOUNG,
    )
    if not oldest:
        return False
    next_ordinal = tx.value("SELECT coalesce(max(ordinal) + 1, 0) FROM search_folded")
    changes, arrivals, finished = _Changes(), list[Row](), 0
    for number, words, done, ordinal, state, tenant, owner in oldest:
        if (room := _MOST_TERMS * times - len(changes)) <= 0:
            break
        labels = terms.labels(state, tenant, owner)
        if ordinal is None:
            ordinal, next_ordinal = next_ordinal, next_ordinal + 1
            arrivals.append((ordinal, number, words))
        elif terms.OPEN not in labels:
            changes.remove(ordinal, [terms.OPEN])
        left = words[done:].split(maxsplit=room)
        changes.add(ordinal, labels + left[:room])
        if len(left) > room:
            tx.run("UPDATE search_tail SET done = ? WHERE number = ?", len(words) - len(left[room]), number)
            break
        finished = number
    _insert(tx, "INSERT INTO search_folded VALUES {}", arrivals)
    changes.write(tx)
    tx.run("DELETE FROM search_tail WHERE number <= ?", finished)
    return True


def fold_all(backend: Backend) -> None:
    """In large steps, for a store that nobody is calling yet."""
    with closing(backend.connect()) as connection:
        more = True
        while more:
            more = fold(_Direct(backend, connection), times=256)
            connection.execute("COMMIT")


class _Changes:
    """Gathered first, so that each bitmap is read and written once."""

    def __init__(self) -> None:
        self._added: defaultdict[int, Offsets] = defaultdict(lambda: defaultdict(list))
        self._removed: defaultdict[int, Offsets] = defaultdict(lambda: defaultdict(list))

    def __len__(self) -> int:
        return sum(map(len, self._added.values()))

    def add(self, ordinal: int, its_terms: Iterable[str]) -> None:
        self._note(self._added, ordinal, its_terms)

    def remove(self, ordinal: int, its_terms: Iterable[str]) -> None:
        self._note(self._removed, ordinal, its_terms)

    @staticmethod
    def _note(blocks: dict[int, Offsets], ordinal: int, its_terms: Iterable[str]) -> None:
        block, offset = divmod(ordinal, bitmaps.BLOCK)
        offsets = blocks[block]
        for term in its_terms:
            offsets[term].append(offset)

    def write(self, tx: Transaction | _Direct) -> None:
        for block in self._added.keys() | self._removed.keys():
            added, removed = self._added[block], self._removed[block]
            for some in in_batches(sorted(added.keys() | removed.keys())):
                stored = dict[str, bytes](tx.all(f"SELECT term, members {_those(some)}", block, *some))
                rows = [
                    (term, block, *bitmaps.changed(stored.get(term, b""), added[term], removed.get(term, ())))
                    for term in some
                ]
                _insert(tx, _SAVE, [row for row in rows if row[2]])
                if emptied := [term for term, _, size, _ in rows if not size]:
                    tx.run(f"DELETE {_those(emptied)}", block, *emptied)


_SAVE = (
    "INSERT INTO search_bitmaps VALUES {} "
    "ON CONFLICT (term, block) DO UPDATE SET size = excluded.size, members = excluded.members"
)


def _those(its_terms: Collection[str]) -> str:
    return f"FROM search_bitmaps WHERE block = ? AND term IN ({marks(len(its_terms))})"


def _insert(tx: Transaction | _Direct, sql: str, rows: list[Row]) -> None:
    for some in in_batches(rows):
        statement, values = with_rows(sql, some)
        tx.run(statement, *values)
