"""The store as the gate uses it: reads, writes, and news of changes."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from sayso.core.errors import Unavailable
from sayso.keys import Keys
from sayso.store.backend import Backend, Connection, unavailable
from sayso.store.changes import Changes
from sayso.store.head import chain_head
from sayso.store.transaction import NeedsThread, Reader
from sayso.store.writer import Clock, EmbeddedWriter, Writer, resolve

__all__ = ["Clock", "Store"]

_LOOK_EVERY = 0.1
# These jobs take turns in one thread. Spreading fewer over several threads costs more than it saves, as the
# threads then compete with the writer for the GIL.
_MOST_IN_A_SNAPSHOT = 64


class _Question(NamedTuple):
    job: Callable[[Reader], object]
    waiting: list[asyncio.Future[Any]]


class Store:
    def __init__(self, backend: Backend, keys: Keys | None, clock: Clock | None = None) -> None:
        self.backend = backend
        self.changes = Changes()
        self.writer = (EmbeddedWriter if backend.embedded else Writer)(backend, keys, self.changes, clock)
        self.write = self.writer.write
        self.observers = self.writer.observers
        self._keys = keys
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._reader_threads = ThreadPoolExecutor(4, "sayso-reader")
        self._asked: dict[Hashable, _Question] = {}
        self._answering: set[asyncio.Task[None]] = set()  # The loop itself holds a task only weakly.
        self._idle_readers: SimpleQueue[Connection] = SimpleQueue()

    def now(self) -> float:
        return self._clock() if self._clock else time.time() + self.writer.skew

    async def read[T](self, job: Callable[[Reader], T], *, slow: bool = False) -> T:
        """Run a job on one snapshot. Say `slow` when it may read more than a page of rows.

        The job may be run more than once, so it must do nothing but read.
        """
        if slow:
            return await self._loop.run_in_executor(self._reader_threads, self._read, job)
        if not self.backend.embedded:
            # Across a network, a snapshot costs two round trips, so the reads of one moment share it.
            return await self.read_together(object(), job)
        with suppress(NeedsThread):
            return self._read_here(job)
        return await self.read(job, slow=True)

    def read_together[T](self, question: Hashable, job: Callable[[Reader], T]) -> asyncio.Future[T]:
        """Like `read`, but callers who ask the same question at the same moment share one answer.

        Nothing is kept afterwards, and the read starts after the last of them has asked, so it is as fresh
        as a read of their own would be.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        if not self._asked:
            self._loop.call_soon(self._start_answering)
        if question not in self._asked:
            self._asked[question] = _Question(job, [])
        self._asked[question].waiting.append(future)
        return future

    def _start_answering(self) -> None:
        asked, self._asked = self._asked, {}
        for some in batched(asked.values(), _MOST_IN_A_SNAPSHOT, strict=False):
            task = asyncio.Task(self._answer(some), loop=self._loop, eager_start=True)
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, questions: Sequence[_Question]) -> None:
        def all_jobs(db: Reader) -> list[object]:
            return [each.job(db) for each in questions]

        try:
            answers = await self.read(all_jobs, slow=not self.backend.embedded)
        except Exception as error:
            if len(questions) > 1:  # One job's failure must not reach the others, so each is run alone.
                await asyncio.gather(*(self._answer([each]) for each in questions))
                return
            answers = [error]
        for question, answer in zip(questions, answers, strict=True):
            for future in question.waiting:
                resolve(future, answer)

    async def follow_other_processes(self) -> None:
        """Publish what other processes change, until this is cancelled."""
        await (self._watch_the_chain() if self.backend.embedded else self._listen())

    async def close(self) -> None:
        await self.writer.close()
        self._reader_threads.shutdown()
        self._drop_readers()

    def _read_here[T](self, job: Callable[[Reader], T]) -> T:
        if connection := self.writer.idle_connection:
            try:
                return self._in_snapshot(connection, job, on_loop=True)
            except self.backend.errors:
                pass  # Another connection may do better.
        return self._read(job, on_loop=True)

    def _read[T](self, job: Callable[[Reader], T], *, on_loop: bool = False, retry: bool = True) -> T:
        try:
            try:
                connection = self._idle_readers.get_nowait()
            except Empty:
                connection = self.backend.connect()
            try:
                return self._in_snapshot(connection, job, on_loop)
            finally:
                self._idle_readers.put(connection)
        except self.backend.errors as error:
            self._drop_readers()
            if retry:  # After a restart of the database, every idle connection is dead.
                return self._read(job, on_loop=on_loop, retry=False)
            raise unavailable("read", error) from error

    def _in_snapshot[T](self, connection: Connection, job: Callable[[Reader], T], on_loop: bool) -> T:
        connection.execute(self.backend.begin_snapshot)
        try:
            return job(Reader(connection, self._keys, on_loop=on_loop))
        finally:
            connection.execute(self.backend.end_snapshot)

    def _drop_readers(self) -> None:
        with suppress(Empty):
            while True:
                self._idle_readers.get_nowait().close()

    async def _watch_the_chain(self) -> None:
        """SQLite announces nothing. Every change adds an audit entry, though, so this watches the chain."""
        seen = 0
        while True:
            with suppress(Unavailable):
                seq, _ = await self.read(chain_head)
                if seq > max(seen, self.writer.known_seq):
                    seen = seq
                    self.changes.publish(None)
            await asyncio.sleep(_LOOK_EVERY)

    async def _listen(self) -> None:
        stopped = threading.Event()

        def relay() -> None:
            while not stopped.is_set():
                try:
                    for topic in self.backend.announcements(stopped.is_set):
                        self._loop.call_soon_threadsafe(self.changes.publish, topic and [topic])
                except self.backend.errors:
                    stopped.wait(0.5)

        relaying = asyncio.ensure_future(asyncio.to_thread(relay))
        try:
            await asyncio.shield(relaying)
        finally:
            stopped.set()
            await relaying
