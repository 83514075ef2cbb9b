"""A policy of 1,000 tools beside one of 10, through a real gateway."""

import json
import random
import time
from functools import partial

from benchmarks.load import callers, median_ms, numbers
from benchmarks.office import Office
from benchmarks.relay import echo_command
from benchmarks.results import Row, interleaved

FEW, MANY, ROUNDS = 10, 1000, 7
TOOL = """
[servers.echo.tools.tool{number}]
tier = "{tier}"
record = "args.text"
rules = [
  {{ when = "args.size > {number}000000 + 1000", tier = "deny" }},
  {{ when = "args.text.startsWith('secret-{number}')", tier = "ask" }},
]
"""


def config_with(count):
    """Even tools are `auto` and odd ones `ask`. No two share a condition."""
    command = json.dumps(echo_command("stateless"))
    tools = (TOOL.format(number=number, tier="ask" if number % 2 else "auto") for number in range(count))
    server = f'[servers.echo]\ncommand = {command}\nenv = {{ MORE_TOOLS = "{count}" }}\n'
    return f"[limits]\nawaiting_per_agent = 100000\n{server}{''.join(tools)}"


async def call(caller, tool):
    text = str(next(numbers))
    params = {"name": f"tool{tool}", "arguments": {"text": text, "size": 20}}
    return text, await caller.request("tools/call", params)


async def auto_call(caller, count):
    text, result = await call(caller, random.randrange(0, count, 2))
    assert result["content"][0]["text"] == text, result


async def gated_call(caller, count):
    _, result = await call(caller, random.randrange(1, count, 2))
    assert result["_meta"]["sayso/operation"]["state"] == "awaiting", result


async def list_tools(caller, count):
    assert len((await caller.request("tools/list", {}))["tools"]) > count


async def timed(office, count, work, times):
    async with callers(office.mcp, 1) as (caller,):
        return await median_ms(partial(work, caller, count), times)


async def start_up(office, count):
    began = time.perf_counter()
    async with office.serving():
        await timed(office, count, auto_call, 1)
        return (time.perf_counter() - began) * 1000


async def run(folder):
    offices = {count: Office(folder / str(count), config_with(count)) for count in (MANY, FEW)}

    async def compare(label, measure, rounds, at_most=None):
        taken = await interleaved({n: partial(measure, office, n) for n, office in offices.items()}, rounds)
        return Row(f"{MANY:,} tools, {label}", "ms", taken[MANY], taken[FEW], f"{FEW} tools", at_most=at_most)

    async with offices[MANY].serving(), offices[FEW].serving():
        for label, work, times in (("an auto call", auto_call, 300), ("a gated call", gated_call, 60)):
            yield await compare(label, partial(timed, work=work, times=times), ROUNDS, at_most=1.2)
        yield await compare("tools/list", partial(timed, work=list_tools, times=5), ROUNDS)
    yield await compare("start to first call", start_up, 3)
