"""Group commit: jobs that arrive together share one transaction, and one sync to disk."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from sayso.core.invisible import one_line
from sayso.keys import Keys
from sayso.store.backend import Backend, Connection, Row, unavailable
from sayso.store.changes import Changes
from sayso.store.transaction import Reader, Transaction

Clock = Callable[[], float]
Job = Callable[[Transaction], Any]
Batch = tuple[Transaction, list[Any]]

log = logging.getLogger(__name__)
_MOST_JOBS = 256
_ENOUGH_JOBS = 32  # With this many, a commit waits for no more.
# A request takes this many turns of the event loop to get from its socket to the writer.
_TURNS_TO_ARRIVE = 3


def resolve(future: asyncio.Future[Any], result: object) -> None:
    """Give a caller its result or its error, unless it has stopped waiting."""
    if not future.done():
        future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)


class Writer:
    """The writer for a database across a network. It runs whole transactions in a thread of its own."""

    def __init__(self, backend: Backend, keys: Keys | None, changes: Changes, clock: Clock | None) -> None:
        self.skew = 0.0  # The database's clock is this many seconds ahead of ours.
        # Each is told of the audit entries that this process commits, as rows like `chain.Entry`.
        self.observers: list[Callable[[list[Row]], None]] = []
        # This runs before any other job when a commit of ours has vanished, as after a failover.
        self.on_rollback: Job = lambda tx: None
        self.known_seq = 0  # The chain goes this far, counting the commit that is under way.
        self._committed = (0, "")  # This was the chain's head after our last commit.
        self._is_failing = False
        self._is_busy = False
        self._backend = backend
        self._keys = keys
        self._changes = changes
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Job, asyncio.Future[Any]]] = []
        self._draining: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "sayso-writer")
        self._connection: Connection | None = None

    def write[T](self, job: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """The future resolves once the job is on disk. The job runs even if the caller stops waiting."""
        future: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((job, future))
        if self._draining is None:
            self._draining = self._loop.create_task(self._drain())
        return future

    @property
    def idle_connection(self) -> Connection | None:
        """A connection that the event loop may borrow for a read."""
        return None

    async def close(self) -> None:
        while self._draining:
            await self._draining
        self._thread.shutdown()
        self._disconnect()

    async def _drain(self) -> None:
        while self._waiting:
            await self._let_others_join()
            batch, self._waiting = self._waiting[:_MOST_JOBS], self._waiting[_MOST_JOBS:]
            self._is_busy = len(batch) > 1
            try:
                transaction, results = await self._transact([job for job, _ in batch])
                self._committed = transaction.seq, transaction.head
                for sequel in transaction.sequels:
                    sequel()
            except Exception as error:
                self._disconnect()  # This also rolls the transaction back.
                self.known_seq = self._committed[0]
                if not self._is_failing:  # Each outage is logged only once.
                    log.error("The store cannot be written: %s", one_line(str(error)))
                self._is_failing = True
                self._answer(batch, [unavailable("written", error) for _ in batch])
            else:
                self._is_failing = False
                self._answer(batch, results)
                self._changes.publish(transaction.topics)
                for observer in self.observers:
                    self._loop.call_soon(observer, transaction.entries)
        self._draining = None

    async def _let_others_join(self) -> None:
        """Under load, let the requests that have already arrived reach the writer, and share this commit.

        A commit costs as much as several calls do. This sets no timer, so it never leaves the loop idle.
        """
        seen = 0
        while self._is_busy and seen < len(self._waiting) < _ENOUGH_JOBS:
            seen = len(self._waiting)
            for _ in range(_TURNS_TO_ARRIVE):
                await asyncio.sleep(0)

    @staticmethod
    def _answer(batch: list[tuple[Job, asyncio.Future[Any]]], results: list[Any]) -> None:
        for (_, future), result in zip(batch, results, strict=True):
            resolve(future, result)

    async def _transact(self, jobs: list[Job]) -> Batch:
        return await self._loop.run_in_executor(self._thread, self._transact_here, jobs)

    def _transact_here(self, jobs: list[Job]) -> Batch:
        head = None
        if self._connection:
            with suppress(*self._backend.errors):  # The database may have been restarted.
                head = self._backend.begin(self._connection)
        if head is None or self._connection is None:
            self._disconnect()
            self._connection = self._backend.connect()
            head = self._backend.begin(self._connection)
            if self._has_lost_a_commit(Reader(self._connection)):
                return self._commit(self._connection, head, jobs, self.on_rollback)
        return self._commit(self._connection, head, jobs)

    def _commit(self, connection: Connection, head: Row, jobs: list[Job], first: Job | None = None) -> Batch:
        self.skew = head[-1] - time.time()
        batch = self._apply(connection, head, jobs, first)
        connection.execute("COMMIT")
        return batch

    def _apply(self, connection: Connection, head: Row, jobs: list[Job], first: Job | None = None) -> Batch:
        seq, newest, paused_by, now = head
        now = self._clock() if self._clock else now
        transaction = Transaction(connection, self._keys, seq, newest, paused_by, now)
        # It runs as a job of its own. Otherwise the next job that failed would undo it too.
        if first and isinstance(failure := transaction.attempt(first, self._backend), Exception):
            raise failure
        results = [transaction.attempt(job, self._backend) for job in jobs]
        self._backend.finish(connection, transaction.write_audit(), set(transaction.topics))
        self.known_seq = transaction.seq
        return transaction, results

    def _has_lost_a_commit(self, db: Reader) -> bool:
        ours = "SELECT 1 FROM audit WHERE seq = ? AND hash = ?"
        return self._committed[0] > 0 and db.one(ours, *self._committed) is None

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(*self._backend.errors):
                connection.close()


class EmbeddedWriter(Writer):
    """The writer for SQLite, where a statement takes less time than handing the GIL to a thread and back.

    Jobs run on the event loop. So does the commit, for as long as the disk proves fast.
    """

    _SETTINGS = (
        "busy_timeout = 0",  # `_begin` waits for the lock itself, without blocking the loop.
        "temp_store = MEMORY",  # The journal of each job's savepoint then stays off the disk.
        # At four times the default, the busiest pages are copied a quarter as often.
        "wal_autocheckpoint = 4000",
    )
    _SLOW_COMMIT = 0.002
    _SLOW_IN_A_ROW = 4
    # After a run of slow commits, this many go to a thread before the event loop tries again.
    _THREADED_COMMITS = 500
    _LOCK_PATIENCE = 10

    _slow_streak = 0
    _threaded_commits_left = 0
    _committing = False

    @property
    def idle_connection(self) -> Connection | None:
        # Any other connection drops its page cache after each of our commits.
        return None if self._committing else self._connection

    async def _transact(self, jobs: list[Job]) -> Batch:
        if self._connection is None:
            self._connection = self._backend.connect()
            for setting in self._SETTINGS:
                self._connection.execute(f"PRAGMA {setting}")
        connection = self._connection
        head = await self._begin(connection)
        if head[0] != self.known_seq:
            self._changes.publish(None)  # Another process has written.
        batch = self._apply(connection, head, jobs)
        await self._sync(connection)
        return batch

    async def _begin(self, connection: Connection) -> Row:
        until = time.monotonic() + self._LOCK_PATIENCE
        while True:
            try:
                return self._backend.begin(connection)
            except self._backend.errors as error:
                if "SQLITE_BUSY" not in getattr(error, "sqlite_errorname", "") or time.monotonic() > until:
                    raise
            await asyncio.sleep(0.001)

    async def _sync(self, connection: Connection) -> None:
        if self._threaded_commits_left:
            self._threaded_commits_left -= 1
            self._committing = True
            try:
                await self._loop.run_in_executor(self._thread, connection.execute, "COMMIT")
            finally:
                self._committing = False
            return
        began = time.perf_counter()
        connection.execute("COMMIT")
        self._slow_streak = self._slow_streak + 1 if time.perf_counter() - began > self._SLOW_COMMIT else 0
        if self._slow_streak >= self._SLOW_IN_A_ROW:
            self._threaded_commits_left = self._THREADED_COMMITS
