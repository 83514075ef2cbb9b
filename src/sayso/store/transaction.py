"""What a job sees of the database while it reads or writes."""

import os
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

from sayso.bulk import LARGE_TEXT
from sayso.core.canonical import Json, encode
from sayso.core.chain import commit_to, link
from sayso.keys import Keys
from sayso.store.backend import Backend, Connection, Parameters, Row, Statement

_MOST_PARAMETERS = 500


def in_batches[T](values: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Split values between statements, since a database limits the parameters of one."""
    return batched(values, _MOST_PARAMETERS, strict=False)


def marks(count: int) -> str:
    return ", ".join("?" * count)


def with_rows(sql: str, rows: Sequence[Row]) -> Statement:
    """Make one statement for all of these rows. Their marks go where the SQL has `{}`."""
    return sql.format(", ".join([f"({marks(len(rows[0]))})"] * len(rows))), [*chain.from_iterable(rows)]


class NeedsThread(Exception):
    """A job on the event loop has met something large. The store runs it again in a thread of its own."""


class Reader:
    """Reads within one transaction, which sees the database as it was at one moment."""

    def __init__(self, connection: Connection, keys: Keys | None = None, *, on_loop: bool = False) -> None:
        self._on_loop = on_loop
        self.keys = keys  # Without the keys, no sealed row can be read.
        self._connection = connection
        self.embedded = isinstance(connection, sqlite3.Connection)
        self._already_read: dict[str, dict[Hashable, list[Row]]] = {}

    def one(self, sql: str, *parameters: object) -> Row | None:
        rows = self._connection.execute(sql, parameters).fetchall()
        return rows[0] if rows else None

    def all(self, sql: str, *parameters: object) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def look_up(self, table: str, sql: str, *parameters: object) -> list[Row]:
        """Like `all`, for a query of one table that is often repeated within a transaction.

        The jobs that share a commit mostly ask about the same agent, and on PostgreSQL each query is a round
        trip under the write lock.
        """
        answers = self.already_read(table)
        if (sql, parameters) not in answers:
            answers[sql, parameters] = self.all(sql, *parameters)
        return answers[sql, parameters]

    def already_read(self, table: str) -> dict[Hashable, list[Row]]:
        """The answers that are kept until this transaction ends or writes to that table."""
        return self._already_read.setdefault(table, {})

    def about_to_decode(self, data: bytes) -> None:
        """A job says this first, so that a large value is never decoded while other callers wait."""
        if self._on_loop and len(data) >= LARGE_TEXT:
            raise NeedsThread

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.one(sql, *parameters)
        return row[0] if row else None


class Transaction(Reader):
    """Holds the one write lock, so what a job reads stays true until it commits.

    Several jobs share a transaction and its sync to disk. A job that raises is undone alone.
    """

    def __init__(
        self,
        connection: Connection,
        keys: Keys | None,
        seq: int,
        head: str,
        paused_by: str | None,
        now: float,
    ) -> None:
        super().__init__(connection, keys)
        self.seq = seq
        self.head = head
        self.paused_by = paused_by
        self.now = float(now)
        self.topics: list[str] = []
        self.sequels: list[Callable[[], None]] = []
        self.entries: list[Row] = []
        self._in_savepoint = False

    def run(self, sql: str, *parameters: object) -> int:
        """Returns the number of rows changed."""
        self._before_write(sql)
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        self._before_write(sql)
        self._connection.executemany(sql, rows)

    def audit(
        self,
        kind: str,
        actor: str,
        detail: Json = None,
        *,
        operation_id: str | None = None,
        server: str = "",
        tool: str = "",
    ) -> int:
        """Append to the chain. Returns the entry's seq."""
        salt = os.urandom(16).hex()
        body = encode(detail or {})
        commitment = commit_to(salt, actor, server, tool, body)
        self.seq += 1
        self.head = link(self.head, self.seq, self.now, kind, operation_id, commitment)
        self.entries.append(
            (self.seq, self.now, kind, operation_id, commitment, self.head, salt, actor, server, tool, body)
        )
        return self.seq

    def announce(self, *topics: str) -> None:
        """Wake whoever watches these topics, once this has committed."""
        self.topics += topics

    def after_commit(self, sequel: Callable[[], None]) -> None:
        """Have this run after the commit, before any job of the transaction is told its result."""
        self.sequels.append(sequel)

    def attempt[T](self, job: Callable[[Transaction], T], backend: Backend) -> T | Exception:
        before = (
            self.seq,
            self.head,
            self.paused_by,
            len(self.entries),
            len(self.topics),
            len(self.sequels),
        )
        result: T | Exception
        try:
            result = job(self)
        except backend.errors:
            raise
        except Exception as error:
            result = error
            self.seq, self.head, self.paused_by, entries, topics, sequels = before
            del self.entries[entries:], self.topics[topics:], self.sequels[sequels:]
            if self._in_savepoint:
                self._connection.execute("ROLLBACK TO SAVEPOINT job")
                self._already_read.clear()
        # The next savepoint hides this one, so across a network its release is not worth a round trip.
        if self._in_savepoint and backend.embedded:
            self._connection.execute("RELEASE SAVEPOINT job")
        self._in_savepoint = False
        return result

    def write_audit(self) -> list[Statement]:
        """Insert the new audit entries. The last statements are returned, for the caller to run."""
        if not self.entries:
            return []
        # One statement takes many rows, because each return from the driver has to win back the GIL.
        *inserts, last = (
            with_rows("INSERT INTO audit VALUES {}", some) for some in batched(self.entries, 64, strict=False)
        )
        for sql, values in inserts:
            self._connection.execute(sql, values)
        return [last, ("UPDATE gate SET seq = ?, last_hash = ?", (self.seq, self.head))]

    def _before_write(self, sql: str) -> None:
        for table, answers in self._already_read.items():
            if table in sql:
                answers.clear()
        if not self._in_savepoint:
            self._connection.execute("SAVEPOINT job")
            self._in_savepoint = True
