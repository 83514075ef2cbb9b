"""The MCP door on a loopback port, in the test's own process, in front of an upstream of each era."""

from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from sayso import gate
from sayso.core.states import State
from sayso.doors.mcp import McpDoor
from sayso.gate import current
from sayso.identity import agents, approvers
from sayso.runtime import background
from sayso.runtime.assembly import open_engine
from sayso.runtime.serve import listen, serving
from sayso.store import operations
from sayso.testing.approver import SoftwareApprover
from tests.support.homes import home_with_store
from tests.support.mcp_wire import WireClient
from tests.support.upstream import ERAS, Upstream
from tests.support.upstream_client import eventually

AUTO = ("echo", "rich", "fail", "refuse", "progress", "slow", "ask", "announce", "routed", "big", "verbatim")


def policy(name, upstream):
    tiers = "".join(f'tools.{tool}.tier = "auto"\n' for tool in (*AUTO, "sayso_resume"))
    secret = "resources.rules = [{ when = 'uri.contains(\"secret\")' }]"
    return f'[servers.{name}]\n{upstream.toml}{tiers}tools.spawn.tier = "deny"\n{secret}\n'


@pytest.fixture
def write(request):
    """Arguments for the `write` tool that no other test uses."""
    return {"key": request.node.name, "value": 50}


class Site:
    """Its servers: one named for each era, `later` (gated, run on resume) and `elsewhere` (caller-run)."""

    def __init__(self, engine, door, url, http, upstreams, approver):
        self.engine, self.door, self.url, self.http = engine, door, url, http
        self.upstreams, self.upstream, self.approver = upstreams, upstreams["handshake"], approver
        self.tokens = {}

    async def token(self, agent="ada"):
        if agent not in self.tokens:
            self.tokens[agent] = await agents.add(self.engine, agent)
        return self.tokens[agent]

    async def client(self, server="handshake", era="handshake", agent="ada", capabilities=None):
        url = f"{self.url}/mcp/{server}"
        return await WireClient(self.http, url, await self.token(agent), era, capabilities).open()

    async def proposal(self, operation_id):
        return (await current(self.engine, operation_id)).proposal

    async def awaited(self, agent):
        """The id of this agent's waiting operation, once there is one."""
        with self.engine.store.changes.watch("operations") as watch:
            while True:
                for operation in await self.engine.store.read(
                    lambda db: operations.in_state(db, State.AWAITING)
                ):
                    if operation.agent == agent:
                        return operation.id
                assert await watch.changed(30)

    async def approve(self, operation_id):
        await self.approver.approve(operation_id)

    async def reject(self, operation_id, reason):
        await self.approver.reject(operation_id, reason)

    async def edit(self, operation_id, arguments):
        version = (await current(self.engine, operation_id)).operation.version
        return await gate.edit(self.engine, self.approver.person, operation_id, version, 0, arguments)

    async def revoke(self, agent):
        await agents.revoke(self.engine, agent)

    async def idle(self):
        """Wait until the door has no request in progress."""
        await eventually(lambda: not self.door._in_flight.exchanges)


@asynccontextmanager
async def open_site(folder, settings="", *, tools=None, builtins=(), wrap=lambda door: door):
    async with AsyncExitStack() as stack:
        upstreams = {
            era: stack.enter_context(
                Upstream(folder / era, era, "http", tools={"sayso_resume": {}, **(tools or {})})
            )
            for era in ERAS
        }
        listener = stack.enter_context(listen("127.0.0.1", 0))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        toml = (
            settings
            + "".join(policy(era, upstream) for era, upstream in upstreams.items())
            + f"[servers.later]\n{upstreams['handshake'].toml}"
            + 'tools.write.run = "on_resume"\ntools.slow.run = "on_resume"\n'
            + "[servers.elsewhere]\ncaller = true\n"
        )
        home = home_with_store(folder / "home", toml, listen=address)
        engine = await stack.enter_async_context(open_engine(home, builtins=builtins))
        await stack.enter_async_context(background.running(engine))
        door = McpDoor(engine)
        await stack.enter_async_context(serving(wrap(door), listener))
        await stack.enter_async_context(door.running())
        http = await stack.enter_async_context(aiohttp.ClientSession())
        approver = await SoftwareApprover.enrol(engine, await approvers.invite(engine, "olive"))
        yield Site(engine, door, f"http://{address}", http, upstreams, approver)
