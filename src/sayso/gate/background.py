"""The work that no request asks for: deadlines, leases, reconciliation, drift, reloads and indexing."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from sayso.core.errors import SaysoError
from sayso.core.states import State
from sayso.gate import dispatch, grants, nodes, reconcile, reloading, tools
from sayso.gate.engine import Engine
from sayso.gate.servers import Server
from sayso.gate.standing import UNDECIDED, current
from sayso.gate.transitions import amend, settle
from sayso.store import head, operations, people
from sayso.store.search import indexing
from sayso.store.transaction import Transaction

log = logging.getLogger(__name__)
_TICK = 0.5
_BATCH = 200


@asynccontextmanager
async def running(engine: Engine) -> AsyncIterator[None]:
    """Check the set-up and do the background work. On the way out, let running dispatches finish."""
    config_file = _ConfigFile(engine)
    engine.config_is_behind = lambda: config_file.is_ahead(engine)
    await reloading.check_setup(engine)
    engine.spawn(engine.store.follow_other_processes())
    compare_nodes = nodes.Comparison(engine).check_in
    leases = engine.spawn(repeatedly(engine, renew_leases, lambda: engine.config.gateway.lease / 3))
    chores = [
        engine.spawn(repeatedly(engine, sweep, lambda: _TICK, "gate")),
        engine.spawn(repeatedly(engine, config_file.reload_if_changed, lambda: _TICK)),
        engine.spawn(repeatedly(engine, _Drift().look, lambda: _TICK)),
        engine.spawn(repeatedly(engine, _Waiting().reassess_if_changed, lambda: 60, "gate", "tools")),
        engine.spawn(
            repeatedly(engine, compare_nodes, lambda: engine.config.gateway.lease, "gate", nodes.TOPIC)
        ),
        engine.spawn(repeatedly(engine, fold_search_tail, lambda: _TICK)),
        engine.spawn(repeatedly(engine, _tidy, lambda: 3600)),
    ]
    try:
        yield
    finally:
        for chore in chores:
            chore.cancel()
        await wind_down(engine)
        leases.cancel()


async def wind_down(engine: Engine) -> None:
    """Claim nothing more, send waiting callers on their way, and wait for what is under way."""
    engine.stopping = True
    engine.changes.publish(None)
    if engine.dispatches:
        longest = max((server.policy.config.patience for server in engine.servers.values()), default=0)
        await asyncio.wait(engine.dispatches.values(), timeout=longest + 5)


async def repeatedly(
    engine: Engine, chore: Callable[[Engine], Awaitable[object]], pause: Callable[[], float], *topics: str
) -> None:
    """Do a chore now, then after each pause or change. A failure is logged, and it goes on."""
    with engine.changes.watch(*topics) as watch:
        while True:
            try:
                await chore(engine)
            except SaysoError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("Background work failed")
            await watch.changed(pause())


async def sweep(engine: Engine) -> None:
    """Apply every deadline that has passed, and start what is approved and has not been started."""
    for operation_id in await catch_up(engine):
        engine.spawn(reconcile.look(engine, operation_id))
    ready = await engine.store.read(lambda db: [] if head.paused_by(db) else operations.ready_to_run(db))
    for operation_id in ready:
        dispatch.start(engine, operation_id)


async def catch_up(engine: Engine) -> list[str]:
    """Deadlines alone; nothing is sent. Returns the unknown operations that are due for a probe."""

    def job(tx: Transaction) -> list[str]:
        _renew(engine, tx)
        settled = [settle(engine, tx, each) for each in operations.due(tx, tx.now, _BATCH)]
        return [each.id for each in settled if each.state is State.UNKNOWN]

    unknown: list[str] = []
    while due := await engine.store.read(lambda db: operations.due(db, engine.now(), _BATCH)):
        unknown = await engine.store.write(job)
        if len(due) < _BATCH or unknown:
            break
    return unknown


async def renew_leases(engine: Engine) -> None:
    if engine.leases:
        await engine.store.write(lambda tx: _renew(engine, tx))


def _renew(engine: Engine, tx: Transaction) -> None:
    for operation_id in list(engine.leases):
        operation = operations.get(tx, operation_id)
        if operation.state is State.RUNNING:
            amend(tx, operation, deadline=tx.now + engine.config.gateway.lease)


async def fold_search_tail(engine: Engine) -> None:
    while await engine.store.read(indexing.is_behind):
        await engine.store.write(indexing.fold)


async def _tidy(engine: Engine) -> None:
    await engine.store.write(people.forget_lapsed)
    await grants.tidy(engine)


class _ConfigFile:
    def __init__(self, engine: Engine) -> None:
        self._in_force = self._last_seen = self._stamp(engine)

    @staticmethod
    def _stamp(engine: Engine) -> list[object]:
        stamp: list[object] = []
        for path in (engine.home.config_file, engine.home.env_file):
            with suppress(OSError):
                stat = path.stat()
                stamp.append((stat.st_mtime_ns, stat.st_size))
        return stamp

    def is_ahead(self, engine: Engine) -> bool:
        return self._stamp(engine) != self._in_force

    async def reload_if_changed(self, engine: Engine) -> None:
        stamp, before = self._stamp(engine), self._last_seen
        self._last_seen = stamp
        # Only once it has been still for a tick: half of a file can be a valid, laxer policy.
        if stamp == before and stamp != self._in_force:
            try:
                await reloading.reload(engine)
            finally:
                self._in_force = stamp


class _Drift:
    """Lists each server's tools when it hints at a change, and now and then in case it does not."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[float, int, asyncio.Task[None]]] = {}

    async def look(self, engine: Engine) -> None:
        for name, server in engine.servers.items():
            announced = server.catalog.announced
            if last := self._last.get(name):
                at, announced_then, task = last
                hinted = announced != announced_then and not server.catalog.is_current
                if not task.done() or not (hinted or engine.now() - at >= engine.config.gateway.drift_check):
                    continue
            self._last[name] = engine.now(), announced, engine.spawn(self._refresh(engine, server))

    @staticmethod
    async def _refresh(engine: Engine, server: Server) -> None:
        with suppress(SaysoError):  # the destination has logged why it is down
            await tools.refresh(engine, server)


class _Waiting:
    """After a change of policy or pins, finds the waiting operations that it has made stale."""

    def __init__(self) -> None:
        self._judged_under: object = None

    async def reassess_if_changed(self, engine: Engine) -> None:
        for server in list(engine.servers.values()):
            await tools.load(engine, server)
        hashes = [
            [each.hash for each in server.catalog.usable.values()] for server in engine.servers.values()
        ]
        if self._judged_under == (judged_under := (engine.policy, hashes)):
            return
        waiting = await engine.store.read(lambda db: operations.in_state(db, *UNDECIDED), slow=True)
        for operation in waiting:
            await current(engine, operation.id)
            await asyncio.sleep(0)
        self._judged_under = judged_under
