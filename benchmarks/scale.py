"""A million finished operations and 10,000 waiting, beside a store that holds little more than a page."""

import asyncio
import multiprocessing
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.crowds import with_longest_wait
from benchmarks.load import median_ms
from benchmarks.office import Office, request_for
from benchmarks.results import Row, interleaved
from benchmarks.seeding import copy_statement
from sayso import gate
from sayso.core.proposal import Call
from sayso.evidence.erasure import Selection, erase
from sayso.evidence.move_store import move_store
from sayso.identity import agents
from sayso.runtime.assembly import open_engine
from sayso.store import search
from sayso.store.transaction import Reader
from tests.support.postgres import Postgres

SMALL, LARGE = (500, 100), (1_000_000, 10_000)  # finished, waiting
AGENTS, CALLERS, ROUNDS = 50, 1000, 5
FIRST = 1000  # the first seeded number, past the real entries
ORDER = 7_654_321
# One operation has that order number. It is old, but younger than the days that are erased.
IS_SOUGHT = f"n = (SELECT {FIRST} + max(n) / 10 FROM series)"
DAY, DAYS = 86400, 365  # The finished operations are spread evenly over a year, which ended yesterday.
YEAR_BEGAN = int(time.time()) - (DAYS + 1) * DAY
COLOURS = ("red", "green", "blue", "black", "white", "grey")

# What is drawn for each seeded operation, so that the index meets no pattern. None has every colour.
DRAWN = {
    "agent": f"'agent' || abs(random() % {AGENTS})",
    "ordered": f"iif({IS_SOUGHT}, {ORDER}, n)",
    "branch": f"iif({IS_SOUGHT}, 1, abs(random() % 4))",
    "customer": "abs(random() % 50000)",
    "colours": f"abs(random() % {2 ** len(COLOURS) - 1})",
    "luck": "abs(random() % 10)",
    "uuid": "lower(hex(randomblob(18)))",
    "digest": "lower(hex(randomblob(32)))",
}
# The approver cannot see branch 0, and branch 3 is never rejected.
TENANT = "iif(branch = 0, 'acme', '')"
STATE = "CASE WHEN luck = 0 THEN 'expired' WHEN luck > 5 AND branch < 3 THEN 'rejected' ELSE 'succeeded' END"
SUMMARY = "'order no' || ordered || 'x branch' || branch || ' customer' || customer"
WORDS = " || ".join(
    (
        f"' 20 echo gated ' || agent || ' ' || {SUMMARY} || ' '",
        *(f"iif(colours & {1 << bit}, '{colour} ', '')" for bit, colour in enumerate(COLOURS)),
    )
)

# A query, and how many operations it has to list.
SEARCHES = {
    "a common word": ("q=order", 50),
    "an order number": (f"q=no{ORDER}x", 1),
    "a common and a rare word": (f"q=order+no{ORDER}x", 1),
    "part of a word": (f"q=o{ORDER}x", 1),
    "two common words": ("q=order+branch1", 50),
    "six common words": ("q=order+echo+gated+20+red+green", 50),
    "an unknown word": ("q=zebra", 0),
    "an outcome": ("state=rejected", 50),
    "a word and an outcome": ("q=order&state=rejected", 50),
    "a word and a rare outcome": ("q=order&state=failed", 0),
    "a word among the waiting": ("q=order&state=awaiting", 50),
}
NEVER_MEETING = {
    "two words": "q=branch1+branch2",
    "a word and an outcome": "q=branch3&state=rejected",
    "a word and the waiting": "q=branch1&state=awaiting",
    "a word and a tenant": "q=branch0",
    "eight words": f"q=order+gated+{'+'.join(COLOURS)}",  # any five of the colours do
}


def seed_finished(file, model, count):
    """Nothing here verifies the chain, so each operation has one entry, and its hash is a copy."""
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        db, last = Reader(connection), FIRST + count - 1

        def copy(table, key="number", **changed):
            source = f"seeds CROSS JOIN {table} WHERE {table}.{key} = {model}"
            connection.execute(copy_statement(db, table, source, **{key: "n"}, **changed))

        connection.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
            CREATE TEMP TABLE seeds (n INTEGER PRIMARY KEY, {", ".join(DRAWN)});
            WITH RECURSIVE series (n) AS (SELECT {FIRST} UNION ALL SELECT n + 1 FROM series WHERE n < {last})
            INSERT INTO seeds SELECT n, {", ".join(DRAWN.values())} FROM series;
            UPDATE gate SET seq = {last};
            UPDATE audit SET at = {YEAR_BEGAN};
        """)
        indexes = db.all("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
        connection.executescript("".join(f"DROP INDEX {name};" for name, _ in indexes))
        varied = {"state": STATE, "agent": "seeds.agent", "tenant": TENANT, "summary": SUMMARY}
        at = f"{YEAR_BEGAN} + (n - {FIRST}) * {DAYS * DAY / count}"
        copy("operations", id="uuid", fingerprint="digest", created_at=at, changed_at=at, **varied)
        copy("audit", "seq", operation_id="uuid", actor="agent", at=at)
        copy("proposals")
        copy("steps")
        connection.executescript(f"""
            INSERT INTO search_text SELECT n, {WORDS} FROM seeds;
            {";".join(search.INDEX_THE_REST)};
            INSERT INTO request_keys SELECT substr(digest, 1, 32), digest, uuid FROM seeds ORDER BY 1;
            INSERT INTO last_runs SELECT substr(digest, 33), n FROM seeds ORDER BY 1;
        """)
        connection.executescript("".join(f"{sql};" for _, sql in indexes) + "PRAGMA journal_mode = WAL;")


async def seed_waiting(count, engine):
    """These go through the gate."""

    async def ask(name):
        agent = await agents.authenticate(engine, await agents.add(engine, name))
        for _ in range(count // AGENTS):
            await gate.call(engine.runner, agent, Call(**request_for()))

    await asyncio.gather(*(ask(f"agent{number}") for number in range(AGENTS)))


async def office_with(folder, finished, waiting):
    office = Office(folder)
    async with office.serving():
        done = await office.explicit_flow()
    seed_finished(
        office.gateway.home.database_file, office.gateway.dossier(done["id"]).operation.number, finished
    )
    office.gateway.with_engine(partial(seed_waiting, waiting))
    return office


async def idle_share(office, seconds):
    """The gateway's CPU time, in percent of a core."""
    before = office.cpu_seconds
    await asyncio.sleep(seconds)
    return (office.cpu_seconds - before) / seconds * 100


async def settle(office):
    for _ in range(60):
        if await idle_share(office, 1) < 3:
            return


async def listing(path, rows, office):
    page = await office.page(path)
    assert page.count("/review/") == rows, (path, page.count("/review/"))


async def compare(work, label, large, small):
    measures = {each: partial(median_ms, partial(work, each), 9) for each in (large, small)}
    taken = await interleaved(measures, ROUNDS)
    return Row(label, "ms", taken[large], taken[small], "nearly empty", at_most=2)


async def waiting_callers(office, deciding):
    """They wait at `office`, and their approvals are sent to `deciding`."""
    asked = [await office.ask() for _ in range(CALLERS)]
    await settle(office)
    alone = await idle_share(office, 4)

    async def wait(operation):
        status = await office.rest("GET", f"operations/{operation['id']}?wait=50")
        return status["state"], time.perf_counter()

    waits = [asyncio.create_task(wait(each)) for each in asked]
    await asyncio.sleep(1)
    await settle(office)
    share = await idle_share(office, 4)
    assert not any(each.done() for each in waits)
    yield Row("idle, CPU", "%", alone)
    yield Row(f"{CALLERS:,} waiting callers, CPU", "%", share, at_most=2)
    delays = []
    for operation, waiting in zip(asked[:20], waits, strict=False):
        form = await deciding.signed_form_for(operation)
        began = time.perf_counter()
        await deciding.submit(operation, "approve", form)
        state, woken = await waiting
        assert state == "approved"
        delays.append((woken - began) * 1000)
        await office.rest("POST", f"operations/{operation['id']}/cancel")  # or it stays in the inbox
    assert not any(each.done() for each in waits[20:])
    for each in waits:
        each.cancel()
    yield Row("one woken, from sending its approval", "ms", median(delays), at_most=50)


async def searching(office, label, query, count):
    taken = await median_ms(partial(listing, f"/history?{query}", count, office), 9)
    return Row(label, "ms", taken, at_most=100)


async def slowest_search(office):
    rows = [await searching(office, name, query, count) for name, (query, count) in SEARCHES.items()]
    row = max(rows, key=lambda row: row.ours)
    return replace(row, work=f"worst of {len(rows)} searches: {row.work}")


async def everyday_work(large, small):
    await settle(large)
    # The inbox counts and groups all that is waiting, so it grows with that and not with the history.
    yield Row("inbox", "ms", await median_ms(partial(large.page, "/", "Show older"), 9), at_most=200)
    yield await compare(partial(listing, "/history", 50), "history", large, small)
    yield await slowest_search(large)
    for name, query in NEVER_MEETING.items():
        yield await searching(large, f"never meet: {name}", query, 0)
    yield await compare(Office.ask, "a new request", large, small)
    yield await compare(partial(Office.page, path="/audit"), "audit log", large, small)


async def erase_before(home, moment):
    async with open_engine(home) as engine:
        began = time.perf_counter()
        tally = await erase(engine, Selection(before=moment), "benchmark")
        assert tally.operations
        return time.perf_counter() - began


def eraser(*arguments):
    return asyncio.run(erase_before(*arguments))


async def in_another_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)
        await asyncio.to_thread(pool.shutdown)  # Waiting for its exit must not count as the caller's wait.
        return result


async def erasing(office, first_day):
    """Another process erases the oldest day that is left, and then four more, while a caller goes on."""
    taken, waits = [], []
    for day in (first_day, first_day + 4):
        work = in_another_process(eraser, office.gateway.home, YEAR_BEGAN + day * DAY)
        seconds, wait = await with_longest_wait(office, work)
        taken.append(seconds)
        waits.append(wait)
    yield Row("erasing a day", "s", taken[0])
    yield Row("erasing four more", "s", taken[1], taken[0], "one day", at_most=5)
    yield Row("another caller's longest wait meanwhile", "ms", max(waits), at_most=100)


async def run(folder):
    large, small = await office_with(folder / "large", *LARGE), await office_with(folder / "small", *SMALL)
    async with large.serving(), small.serving():
        async for row in everyday_work(large, small):
            yield replace(row, work=f"1M on SQLite, {row.work}")
        async for row in erasing(large, 1):
            yield replace(row, work=f"1M on SQLite, {row.work}")
        async for row in waiting_callers(large, large):
            yield replace(row, work=f"SQLite, {row.work}")
    with Postgres() as postgres:
        move_store(small.gateway.home, postgres.new_database())
        move_store(large.gateway.home, database := postgres.new_database())
        async with large.serving(), small.serving():
            async for row in everyday_work(large, small):
                yield replace(row, work=f"1M on PostgreSQL, {row.work}")
            async for row in erasing(large, 6):
                yield replace(row, work=f"1M on PostgreSQL, {row.work}")
            async with large.another_node(folder / "second", database).serving() as second:
                async for row in waiting_callers(second, large):
                    yield replace(row, work=f"second node, {row.work}")
