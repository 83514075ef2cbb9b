"""The gate in this process, with a clock that tests move and a shop that keeps its own record.

async def test_it(bench):
    shop = await bench("[servers.shop.tools.move]\\ntier = 'ask'")
    asked = await shop.ask("move", booking="B1", start="16th")
    await shop.approve(asked.id)
    assert shop.effects == [("move", {"booking": "B1", "start": "16th"})]
"""

from contextlib import AsyncExitStack

from sayso import gate
from sayso.config import compile_policy
from sayso.core.canonical import encode
from sayso.core.config import ServerConfig
from sayso.core.errors import Unavailable
from sayso.core.outcome import Answered, Lost, NotSent
from sayso.core.people import Proof
from sayso.core.proposal import Call
from sayso.destinations.base import Destination, Offer
from sayso.identity import agents, approvers
from sayso.runtime import reloading
from sayso.runtime.assembly import open_engine
from sayso.testing.approver import SoftwareApprover
from tests.support.homes import database_for_this_run, home_with_store, write_config

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
SCHEMAS = {
    "get": {"booking": TEXT},
    "move": {"booking": TEXT, "start": TEXT, "note": TEXT},
    "refund": {"booking": TEXT, "amount": NUMBER, "customer": TEXT},
    "credit": {"amount": {}},
    "send": {"to": TEXT, "body": TEXT, "password": TEXT, "id": {"type": "integer"}},
}


class Shop(Destination):
    name = "shop"

    def __init__(self):
        self.destination = self
        self.tools = {
            name: {"name": name, "inputSchema": {"type": "object", "properties": properties}}
            for name, properties in SCHEMAS.items()
        }
        self.instructions = ""
        self.bookings = {name: {"start": "14th", "refunded": 0} for name in ("B1", "B2", "B3")}
        self.effects = []  # every call but `get` that took effect
        self.reads = 0
        self.faults = {}  # tool: "down", "error", "swallow", or after its effect "drop", "error after"
        self.gates = {}  # tool: an event that its answer waits for
        self.down = False

    def policy(self, configured):
        return compile_policy(self.name, configured or ServerConfig())

    async def describe(self, agent):
        if self.down:
            raise Unavailable("The shop is down.")
        return Offer(tuple(self.tools.values()), self.instructions)

    async def call(self, dispatch):
        fault = self.faults.get(dispatch.tool)
        if fault in ("down", "error", "swallow"):
            return {"down": NotSent("No connection."), "error": _error("No."), "swallow": Lost("Lost.")}[
                fault
            ]
        answer = self._perform(dispatch.tool, dispatch.arguments)
        if dispatch.tool in self.gates:
            await self.gates[dispatch.tool].wait()
        return {"drop": Lost("The connection was lost."), "error after": _error("Oops.")}.get(fault, answer)

    def _perform(self, tool, arguments):
        booking = self.bookings.get(arguments.get("booking"))
        if tool == "get":
            self.reads += 1
            return _result(booking) if booking else _error("no such booking")
        self.effects.append((tool, arguments))
        if tool == "move":
            self.bookings.setdefault(arguments["booking"], {"refunded": 0})["start"] = arguments["start"]
        if tool == "refund" and booking:
            booking["refunded"] += arguments["amount"]
        return _result({"effect": len(self.effects), "echo": arguments})

    async def close(self):
        pass


def _result(value):
    return Answered(encode({"content": [], "structuredContent": value}))


def _error(text):
    return Answered(encode({"content": [{"type": "text", "text": text}], "isError": True}), is_error=True)


class Bench:
    def __init__(self, folder, toml=""):
        self.shop = Shop()
        self.effects = self.shop.effects
        self.now = 1_800_000_000.0
        self._database = database_for_this_run()
        self.home = home_with_store(folder, toml, database=self._database)
        self._stack = AsyncExitStack()
        self._people = []

    async def open(self):
        await self._open_engine()
        self.agent = await self.add_agent("bot")
        self.owner = await self.add_approver("owner")
        return self

    async def _open_engine(self):
        opening = open_engine(self.home, clock=lambda: self.now, builtins=[self.shop])
        self.engine = await self._stack.enter_async_context(opening)
        for person in self._people:
            person.engine = self.engine

    async def close(self):
        await self._stack.aclose()

    async def restart(self):
        """As after a crash: nothing that was under way gets to finish."""
        await self.close()
        await self._open_engine()

    async def configure(self, toml):
        write_config(self.home.path, toml, database=self._database)
        await reloading.reload(self.engine)

    async def add_agent(self, name, **details):
        return await agents.authenticate(self.engine, await agents.add(self.engine, name, **details))

    async def add_approver(self, name, proof="passkey", **details):
        link = await approvers.invite(self.engine, name, Proof(proof), **details)
        self._people.append(await SoftwareApprover.enrol(self.engine, link))
        return self._people[-1]

    async def call(self, tool, *, agent=None, key=None, reason="", **arguments):
        return await gate.call(
            self.engine.runner, agent or self.agent, Call("shop", tool, arguments), reason, key
        )

    async def ask(self, tool, **arguments):
        """Returns the operation."""
        return (await self.call(tool, **arguments)).dossier.operation

    async def approve(self, operation_id, by=None):
        """Returns the operation, once whatever the approval set off has finished."""
        await (by or self.owner).approve(operation_id)
        await self.idle()
        return await self.operation(operation_id)

    async def resume(self, operation_id, **options):
        return await gate.resume(self.engine.runner, self.agent, operation_id, **options)

    async def dossier(self, operation_id):
        return await gate.current(self.engine, operation_id)

    async def operation(self, operation_id):
        return (await self.dossier(operation_id)).operation

    async def state(self, operation_id):
        return (await self.operation(operation_id)).state

    async def reaches(self, operation_id, state):
        with self.engine.store.changes.watch(operation_id) as watch:
            while await self.state(operation_id) != state:
                assert await watch.changed(20), f"it stayed {await self.state(operation_id)}"

    async def idle(self):
        await self.engine.runner.idle()

    async def advance(self, seconds):
        """Move the clock, and do what the background work would."""
        self.now += seconds
        await gate.sweep(self.engine.runner)
        await self.idle()

    async def audit(self):
        """The kind of every entry."""
        await self.engine.store.write(lambda tx: None)  # behind whatever is queued
        rows = await self.engine.store.read(lambda db: db.all("SELECT kind FROM audit ORDER BY seq"))
        return [kind for (kind,) in rows]
