"""Jobs share a transaction, and each one sees what the database holds at that moment."""

import asyncio
import threading

import pytest

from sayso import gate
from sayso.core.errors import Unauthenticated, Unavailable
from sayso.core.states import State
from sayso.gate.transitions import move
from sayso.identity import agents
from sayso.runtime.assembly import open_engine
from sayso.store import operations

ON_RESUME = "[servers.shop.tools.move]\ntier = 'ask'\nrun = 'on_resume'\n"


def approving(operation_id):
    return lambda tx: move(tx, operations.get(tx, operation_id), State.APPROVED, "nobody")


async def test_what_another_process_changes_counts_at_once(bench):
    shop = await bench(ON_RESUME + "[servers.shop.tools.get]\ntier = 'auto'")
    asked = await shop.ask("move", booking="B1", start="16th")
    await shop.approve(asked.id)
    await shop.call("get", booking="B1")
    async with open_engine(shop.home, clock=lambda: shop.now, builtins=[shop.shop]) as other:
        await gate.withdraw(other, shop.owner.person, asked.id)
        assert (await shop.resume(asked.id)).dossier.operation.state == "cancelled"
        await agents.revoke(other, "bot")
        with pytest.raises(Unauthenticated):
            await shop.call("get", booking="B1")
    assert (shop.effects, shop.shop.reads) == ([], 1)


async def test_a_job_that_fails_is_undone_alone_and_forgotten(bench):
    shop = await bench(ON_RESUME)
    ids = [(await shop.ask("move", booking=name, start="16th")).id for name in ("B1", "B2", "B3")]

    def failing(tx):
        approving(ids[1])(tx)
        raise ValueError

    def only_reading(tx):
        raise KeyError(operations.get(tx, ids[1]).state)

    jobs = approving(ids[0]), only_reading, failing, only_reading, approving(ids[2])
    results = await asyncio.gather(*map(shop.engine.store.write, jobs), return_exceptions=True)
    assert results[3].args == ("awaiting",)
    assert [await shop.state(each) for each in ids] == ["approved", "awaiting", "approved"]


async def test_a_commit_that_fails_is_forgotten(bench, monkeypatch):
    shop = await bench(ON_RESUME)
    asked = await shop.ask("move", booking="B1", start="16th")
    backend = shop.engine.store.backend

    def full_disk(*_):
        raise backend.errors[0]("disk full")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(backend, "finish", full_disk)
        await shop.engine.store.write(approving(asked.id))
    assert (await shop.resume(asked.id)).dossier.operation.state == "awaiting"
    assert shop.effects == []


async def test_a_write_is_acknowledged_only_if_it_outlived_a_bad_query_beside_it(bench):
    store = (await bench()).engine.store
    jobs = (lambda tx: tx.run("UPDATE gate SET paused_by = 'owner'")), (lambda tx: tx.one("SELECT nonsense"))
    written, _ = await asyncio.gather(*map(store.write, jobs), return_exceptions=True)
    assert isinstance(written, Unavailable)
    assert await store.read(lambda db: db.value("SELECT paused_by FROM gate")) is None


async def test_a_read_that_fails_leaves_the_reads_beside_it_alone(bench):
    store = (await bench()).engine.store

    def refusing(db):
        raise KeyError

    def number(value):
        return lambda db: db.value("SELECT CAST(? AS INTEGER)", value)

    jobs = number(1), refusing, lambda db: db.one("SELECT nonsense"), *map(number, range(2, 12))
    asked = [store.read_together(position, job) for position, job in enumerate(jobs)]
    first, refused, failed, *rest = await asyncio.gather(*asked, return_exceptions=True)
    assert [first, *rest] == [*range(1, 12)]
    assert isinstance(refused, KeyError) and isinstance(failed, Exception)


@pytest.mark.sqlite_only
async def test_under_load_jobs_that_arrive_a_few_turns_apart_share_a_commit(bench):
    store = (await bench()).engine.store

    async def arriving_after(turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        return await store.write(lambda tx: tx)

    await asyncio.gather(arriving_after(0), arriving_after(0))
    assert len(set(await asyncio.gather(*map(arriving_after, range(0, 20, 2))))) == 1


async def test_a_large_proposal_is_decoded_off_the_event_loop(bench):
    shop = await bench(ON_RESUME)
    asked = await shop.ask("move", booking="B1", start="16th", note=(note := "word " * 50_000))

    def load(db):
        return operations.dossier(db, operations.get(db, asked.id)), threading.current_thread()

    dossier, thread = await shop.engine.store.read(load)
    assert dossier.steps[0].arguments["note"] == note
    assert thread is not threading.current_thread()
