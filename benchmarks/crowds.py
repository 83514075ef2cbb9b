"""Pages with many requests or a very large one, and how long they keep another caller waiting."""

import asyncio
import json
import random
import time
import uuid
from collections import defaultdict
from functools import partial
from statistics import median

import msgspec

from benchmarks.load import median_ms, numbers
from benchmarks.office import CONFIG, MEGABYTE, Office, files_server, prose, request_for
from benchmarks.relay import echo_command
from benchmarks.results import Row
from sayso.core.operation import path_to_several


def reminder():
    number = next(numbers)
    body = request_for(
        f"Dear customer {number},\n\nOur records show that invoice {random.randrange(10**6)} for "
        f"€{random.randrange(9000)}.50 is still unpaid. Please pay it within seven days.\n\nKind regards"
    )
    body["arguments"] |= {"to": f"{uuid.uuid4().hex[:16]}@example.com", "subject": f"Reminder {number}"}
    return body


async def many_requests(office):
    asked = []
    for _ in range(10):
        asked += await asyncio.gather(*(office.ask(reminder()) for _ in range(100)))
    inbox = partial(office.page, "/", "(1000) Inbox")
    yield Row("the inbox with 1,000 waiting", "ms", await median_ms(inbox, 7), at_most=200)
    several = partial(office.page, path_to_several(each["id"] for each in asked[:100]), "same in all 100")
    yield Row("a page of 100 requests", "ms", await median_ms(several, 7), at_most=200)
    caller = await office.mcp()
    for count in (10, 100):
        calls = ({"name": "gated", "arguments": reminder()["arguments"]} for _ in range(count))
        held = [(await caller.request("tools/call", call))["_meta"]["sayso/operation"] for call in calls]
        form = await office.signed_form_for_several(held)
        began = time.perf_counter()
        async with office.visit("/review/approve", form) as reply:
            await office.page(reply.headers["location"], f"{count} done")
        yield Row(f"from one signature until {count} have run", "ms", (time.perf_counter() - began) * 1000)


class Outline(msgspec.Struct):
    """The rest of an operation is left unparsed, so that this process holds nobody up."""

    id: str
    version: str
    state: str


async def outline(office, method, path, encoded=None):
    async with office.send(method, f"/v1/operations/{path}", data=encoded) as reply:
        assert reply.ok, await reply.text()
        return msgspec.structs.asdict(msgspec.json.decode(await reply.read(), type=Outline))


async def ask_and_open(office, encoded):
    asked = await outline(office, "PUT", uuid.uuid4(), encoded)
    async with office.visit(f"/review/{asked['id']}") as reply:
        assert reply.status == 200 and await reply.read()
    return asked


async def approve_and_run(office, asked):
    await office.approve(asked)
    version = json.dumps({"version": asked["version"]})
    assert (await outline(office, "POST", f"{asked['id']}/run?wait=60", version))["state"] == "succeeded"


async def pass_through(office, encoded):
    async with office.send("POST", "/v1/calls", data=encoded.replace(b'"gated"', b'"echo"', 1)) as reply:
        assert reply.ok and (await reply.json())["result"]["content"]


async def with_longest_wait(office, coroutine, server="echo"):
    """Its result, and the milliseconds of the slowest `auto` call of a caller who makes one every 5 ms."""
    caller, waits = await office.mcp(server=server), []
    work = asyncio.create_task(coroutine)
    while not work.done():
        began = time.perf_counter()
        await caller.echo(10)
        waits.append(time.perf_counter() - began)
        await asyncio.sleep(0.005)
    return await work, max(waits) * 1000


async def longest_waits(office, name, make_body, *, may_pass):
    """The other caller has a server of its own, since the echo server too is slow to read megabytes."""
    waits, beside_another = defaultdict(list), partial(with_longest_wait, office, server="other")
    for _ in range(5):
        encoded = json.dumps(make_body()).encode()
        asked, wait = await beside_another(ask_and_open(office, encoded))
        waits["asked for and opened"].append(wait)
        waits["approved and run"].append((await beside_another(approve_and_run(office, asked)))[1])
        if may_pass:
            waits["an auto call"].append((await beside_another(pass_through(office, encoded)))[1])
    return [
        Row(f"another caller's longest wait, {name}, {stage}", "ms", median(taken), at_most=100)
        for stage, taken in waits.items()
    ]


def decimals():
    body = request_for()
    body["arguments"]["readings"] = [random.randrange(10**6) / 1000 for _ in range(4 * MEGABYTE // 9)]
    return body


def reordered_files(folder):
    steps = []
    for file in (folder / f"{next(numbers)}.txt" for _ in range(20)):
        file.write_text(text := prose(200_000), encoding="utf-8")
        random.shuffle(lines := text.splitlines(keepends=True))
        arguments = {"path": str(file), "content": "".join(lines)}
        steps.append({"server": "files", "tool": "write_file", "arguments": arguments})
    return {"steps": steps}


def deeply_nested():
    value = [random.randrange(10) for _ in range(3 * MEGABYTE // 3)]
    for _ in range(54):
        value = {"inner": value}
    body = request_for()
    body["arguments"]["tree"] = value
    return body


async def large_requests(office):
    asked, before = await office.ask(deeply_nested()), office.megabytes
    began = time.perf_counter()
    page = await office.page(f"/review/{asked['id']}", "Show all of it")
    nested = "the page for 3 MB nested 55 deep"
    yield Row(nested, "ms", (time.perf_counter() - began) * 1000, at_most=1000)
    yield Row(f"{nested}, its size", "MB", len(page.encode()) / MEGABYTE, at_most=2)
    yield Row(f"{nested}, growth of memory", "MB", office.megabytes - before)
    files = partial(reordered_files, office.project)
    for row in (
        *await longest_waits(office, "4 MB of decimals", decimals, may_pass=True),
        *await longest_waits(office, "20 reordered 200 KB files", files, may_pass=False),
    ):
        yield row


def office_in(folder):
    other = f'[servers.other]\ncommand = {json.dumps(echo_command("stateless"))}\ntools.echo.tier = "auto"\n'
    return Office(folder, CONFIG + files_server(folder) + other)


async def run(folder):
    async with office_in(folder).serving() as office:
        for part in (many_requests, large_requests):
            async for row in part(office):
                yield row
