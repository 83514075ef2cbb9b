"""Each feature that reads, judges or waits, through each way in, on a usual input and on ten times that.

Every input is drawn afresh, and every answer is checked.
"""

import asyncio
import json
import random
import re
import sys
import time
import uuid
from contextlib import AsyncExitStack
from functools import partial
from html import unescape
from pathlib import Path

import sayso
from benchmarks import scale
from benchmarks.doors import hook_event
from benchmarks.load import StdioCaller, callers, median_ms, numbers
from benchmarks.office import CONFIG, Office, files_server, prose, request_for
from benchmarks.results import Row, interleaved
from tests.support.gateway import SAYSO

ROUNDS = 15
SHOP = f"""
[servers.shop]
command = {json.dumps([sys.executable, str(Path(__file__).with_name("shop.py")), "stateless"])}
tools.get_order.tier = "auto"
tools.get_product.tier = "auto"
tools.run_query.sql = {{ argument = "query", dialect = "sqlite" }}
"""


class OverMcp:
    """`call` and `wait` return the operation if there is one, and the text of the answer."""

    def __init__(self, stack, connect):
        self._stack, self._connect, self._callers = stack, connect, {}

    async def call(self, server, tool, arguments):
        if server not in self._callers:
            (self._callers[server],) = await self._stack.enter_async_context(
                callers(self._connect(server), 1)
            )
        result = await self._callers[server].request("tools/call", {"name": tool, "arguments": arguments})
        return result.get("_meta", {}).get("sayso/operation"), result["content"][0]["text"]

    async def wait(self, server, asked):
        return await self.call(server, "sayso_resume", {"operation_id": asked["id"], "wait_seconds": 20})


class OverRest:
    def __init__(self, office):
        self._office = office

    async def call(self, server, tool, arguments):
        body = {"server": server, "tool": tool, "arguments": arguments}
        called = await self._office.rest("POST", "calls", body)
        return called.get("operation"), text_in(called.get("operation") or called)

    async def wait(self, server, asked):
        path = f"operations/{asked['id']}/run?wait=20"
        done = await self._office.rest("POST", path, {"version": asked["version"]})
        return done, text_in(done)


def text_in(answer):
    return answer["result"]["content"][0]["text"] if answer.get("result") else ""


async def timed(work):
    began = time.perf_counter()
    return await work, (time.perf_counter() - began) * 1000


async def held(office, way, call, *on_its_page):
    """The milliseconds until the agent hears that the call waits."""
    (asked, _), taken = await timed(way.call(*call))
    page = await office.page(f"/review/{asked['id']}")
    assert all(each in page for each in on_its_page), on_its_page
    await office.rest("POST", f"operations/{asked['id']}/cancel")
    return taken


async def inferred_probe(office, way, times):
    """The agent has not read the order, so Sayso finds the tool that does."""
    order = f"W{next(numbers)}x{5 * times}"
    change = {"order_id": order, "status": "cancelled", "product_ids": [], "notify": []}
    return await held(office, way, ("shop", "update_order", change), "open")


async def names_and_warnings(office, way, times):
    """Each product has a name in what the agent read, and nobody vouches for the recipients."""
    order = f"W{next(numbers)}x{5 * times}"
    items = json.loads((await way.call("shop", "get_order", {"order_id": order}))[1])["products"]
    strangers = [f"{uuid.uuid4().hex}@example.org" for _ in range(2 * times)]
    products = [item["product_id"] for item in items]
    change = {"order_id": order, "status": "returned", "product_ids": products, "notify": strangers}
    return await held(office, way, ("shop", "update_order", change), items[0]["name"], "is in no record")


async def sql_read(office, way, times):
    """The statement has a new shape each time, so it has to be parsed."""
    first = random.randrange(9000)
    sums = (f"total * {number} + id AS sum{next(numbers)}" for number in range(4 * times))
    query = f"SELECT customer, {', '.join(sums)} FROM invoices WHERE id BETWEEN {first} AND {first + 4}"
    (operation, text), taken = await timed(way.call("shop", "run_query", {"query": query}))
    assert operation is None and f"Customer {first}" in text
    return taken


async def sql_write(office, way, times):
    first = random.randrange(5000)
    query = f"UPDATE invoices SET status = 'paid' WHERE id BETWEEN {first} AND {first + 100 * times - 1}"
    return await held(office, way, ("shop", "run_query", {"query": query}), f"Customer {first}")


def rewriting(office, times):
    file = office.project / f"notes-{next(numbers)}.txt"
    file.write_text(prose(5000 * times), encoding="utf-8")
    return file, {"path": str(file), "content": prose(5000 * times)}


async def sign_allowance(office, way):
    asked, _ = await way.call("files", "write_file", rewriting(office, 1)[1])
    terms = re.search(r'name="allow" value="([^"]+)"', await office.page(f"/review/{asked['id']}"))[1]
    await office.submit(asked, "approve", await office.signed_form_for(asked, allow=unescape(terms)))


async def under_allowance(office, way, times):
    file, arguments = rewriting(office, times)
    _, taken = await timed(way.call("files", "write_file", arguments))
    assert file.read_text(encoding="utf-8") == arguments["content"]
    return taken


async def after_the_tap(office, asked, waiting):
    """From sending the signed form until the agent, which was waiting already, has its answer."""
    waiting, form = asyncio.ensure_future(waiting), await office.signed_form_for(asked)
    await asyncio.sleep(0.05)
    assert not waiting.done()
    tap = asyncio.create_task(office.submit(asked, "approve", form))
    answer, taken = await timed(waiting)
    await tap
    return answer, taken


async def tap_to_result(office, way, times):
    arguments = request_for(prose(2000 * times))["arguments"]
    asked, _ = await way.call("echo", "gated", arguments)
    (_, text), taken = await after_the_tap(office, asked, way.wait("echo", asked))
    assert text == arguments["text"]
    return taken


async def tap_to_client(office, client, times):
    arguments = request_for(prose(2000 * times))["arguments"]
    asked = (await client.call("echo", "gated", arguments)).operation
    waiting = client.wait(asked, timeout=20)
    done, taken = await after_the_tap(office, {"id": asked.id, "version": asked.version}, waiting)
    assert done.result["content"][0]["text"] == arguments["text"]
    return taken


async def tap_to_hook(office, times):
    """The host runs the tool itself, so this ends when the hook's process has allowed it."""
    file, arguments = rewriting(office, times)
    event = hook_event(office, "Write", file_path=str(file), content=arguments["content"])
    waiting = asyncio.create_task(office.sayso("hook", "claude", given=event, expected='"allow"'))
    while not (asked := await awaiting(office)):
        assert not waiting.done()
        await asyncio.sleep(0.1)
    return (await after_the_tap(office, asked[0], waiting))[1]


async def awaiting(office):
    listed = (await office.rest("GET", "operations"))["operations"]
    return [each for each in listed if each["state"] == "awaiting"]


async def compare(label, measure):
    await measure(1)  # The first use of a feature loads its libraries.
    taken = await interleaved({times: partial(measure, times) for times in (1, 10)}, ROUNDS)
    return Row(label, "ms", taken[10], taken[1], "usual size", at_most=12)


async def through_the_doors(office, stack):
    def shim(server):
        return partial(StdioCaller.open, "handshake", [*SAYSO, "connect", server], office.env)

    ways = {
        "MCP": OverMcp(stack, lambda server: partial(office.mcp, server=server)),
        "sayso connect": OverMcp(stack, shim),
        "REST": OverRest(office),
    }
    for label, measure in {
        "hold a call with an inferred probe": inferred_probe,
        "hold a call with names and warnings": names_and_warnings,
        "pass a new SELECT": sql_read,
        "hold an UPDATE with its preview": sql_write,
        "from the tap to the result": tap_to_result,
    }.items():
        for name, way in ways.items():
            yield await compare(f"{label}, {name}", partial(measure, office, way))
    client = await stack.enter_async_context(sayso.AsyncClient(office.url, office.token))
    yield await compare("from the tap to the result, AsyncClient", partial(tap_to_client, office, client))
    yield await compare("from the tap to the result, a hook", partial(tap_to_hook, office))
    await sign_allowance(office, ways["MCP"])  # Its hundred calls last for all three ways.
    for name, way in ways.items():
        yield await compare(f"write a file under an allowance, {name}", partial(under_allowance, office, way))


async def searching(folder):
    offices = {times: await scale.office_with(folder / str(times), 2000 * times, 100) for times in (1, 10)}

    async def worst_search(times):
        paths = ((f"/history?{query}", count) for query, count in scale.SEARCHES.values())
        return max([await median_ms(partial(scale.listing, *each, offices[times]), 1) for each in paths])

    async with offices[1].serving(), offices[10].serving():
        return await compare(f"the slowest of {len(scale.SEARCHES)} searches, History", worst_search)


async def run(folder):
    config = CONFIG.replace("[limits]", "[limits]\ncancels_per_minute = 100000") + SHOP + files_server(folder)
    async with Office(folder, config).serving() as office, AsyncExitStack() as stack:
        async for row in through_the_doors(office, stack):
            yield row
    yield await searching(folder)
