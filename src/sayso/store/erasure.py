"""Removing particulars, and finding the ones to remove."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing

from sayso.core.errors import Conflict
from sayso.store import specs
from sayso.store.backend import Backend, Connection
from sayso.store.search import indexing
from sayso.store.sqlite import Sqlite
from sayso.store.transaction import Reader, Transaction, marks
from sayso.store.whole import alone_with, reporting

Span = tuple[int, int]  # the first and the last entry of an unbroken run


def unerased_entries(
    db: Reader, first: int, last: int, kept_kinds: Collection[str], actor: str | None, before: float | None
) -> list[tuple[int, str | None]]:
    """Each one's seq, and its operation's id."""
    conditions = [("actor = ?", actor), ("at < ?", before)]
    given = [(sql, value) for sql, value in conditions if value is not None]
    return db.all(
        "SELECT seq, id FROM audit LEFT JOIN operations ON id = operation_id "
        f"WHERE seq BETWEEN ? AND ? AND salt IS NOT NULL AND kind NOT IN ({marks(len(kept_kinds))})"
        + "".join(f" AND {sql}" for sql, _ in given),
        *(first, last, *kept_kinds, *(value for _, value in given)),
    )


def operations_of_person(db: Reader, first: int, last: int, name: str) -> list[str]:
    rows = db.all(
        "SELECT id FROM operations WHERE number BETWEEN ? AND ? AND NOT erased AND (owner = ?"
        " OR closed_by = ?"
        " OR EXISTS (SELECT 1 FROM votes WHERE votes.number = operations.number AND approver = ?))",
        *(first, last, name, name, name),
    )
    return [operation_id for (operation_id,) in rows]


def entries_of(db: Reader, operation_id: str) -> list[int]:
    rows = db.all("SELECT seq FROM audit WHERE operation_id = ? AND salt IS NOT NULL", operation_id)
    return [seq for (seq,) in rows]


def still_unerased(db: Reader, seqs: Collection[int]) -> list[int]:
    sql = f"SELECT seq FROM audit WHERE seq IN ({marks(len(seqs))}) AND salt IS NOT NULL"
    return [seq for (seq,) in db.all(sql, *seqs)] if seqs else []


def still_matters(db: Reader, number: int) -> bool:
    """A spec that is in force, or that has an open change request, does not age."""
    sql = (
        "SELECT 1 FROM spec_revisions WHERE number = ? AND (in_force OR "
        "EXISTS (SELECT 1 FROM change_requests WHERE raised_on = number AND state = 'open'))"
    )
    return db.one(sql, number) is not None


def erase_operations(tx: Transaction, numbers: list[int]) -> None:
    """Their keys, fingerprints and states stay, so that a retry still finds them."""
    indexing.erase_words(tx, numbers)
    for number in numbers:
        _erase_rows(tx, number)


def _erase_rows(tx: Transaction, number: int) -> None:
    tx.run("UPDATE operations SET summary = '', note = '', erased = ? WHERE number = ?", True, number)
    tx.run("UPDATE steps SET note = '', result = NULL, error = NULL, moved = NULL WHERE number = ?", number)
    tx.run("UPDATE votes SET assertion = NULL, terms = ? WHERE number = ?", b"{}", number)
    tx.run("DELETE FROM proposals WHERE number = ?", number)
    tx.run("DELETE FROM traces WHERE operation_id = (SELECT id FROM operations WHERE number = ?)", number)
    specs.erase(tx, [number])


def erase_entries(tx: Transaction, spans: Sequence[Span], recorded_in: int) -> None:
    nothing = "salt = NULL, actor = NULL, server = NULL, tool = NULL, detail = NULL"
    tx.run_many(f"UPDATE audit SET {nothing} WHERE seq BETWEEN ? AND ?", spans)
    tx.run_many("INSERT INTO erasures VALUES (?, ?, ?)", [(*span, recorded_in) for span in spans])


def signposts(db: Reader, first: int, last: int) -> list[tuple[int, int, int]]:
    """The erased spans that reach into this range, each with the entry that is said to record it."""
    sql = (
        "SELECT first_seq, last_seq, recorded_in FROM erasures WHERE last_seq >= ? ORDER BY last_seq LIMIT ?"
    )
    return [row for row in db.all(sql, first, last - first + 1) if row[0] <= last]


def scrub(backend: Backend, *, largest_in_use: int) -> bool:
    """Leave no old copy of an erased row in SQLite's files. False: some may remain.

    SQLite zeroes what is deleted, but not the copies that moving a row between pages left behind. Only
    rebuilding the file removes those, and writers wait for that: so a file of more than `largest_in_use`
    bytes is rebuilt only when nothing else has it open.
    """
    if not isinstance(backend, Sqlite):
        return True
    small = backend.path.stat().st_size <= largest_in_use
    with reporting(backend, "rebuilt, so its file may hold copies of what was erased"):
        try:
            with closing(backend.connect()) if small else alone_with(backend) as connection:
                connection.execute("VACUUM")
                return _empty_log(connection)
        except Conflict:
            with closing(backend.connect()) as connection:
                _empty_log(connection)
            return False


def _empty_log(connection: Connection) -> bool:
    # Writers wait while this waits for readers, so it tries briefly and often.
    connection.execute("PRAGMA busy_timeout = 100")
    for _ in range(30):
        if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return True
        time.sleep(0.2)
    return False
