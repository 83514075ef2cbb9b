"""The pages of a real engine on a loopback port, in front of a small booking system that keeps a record."""

import asyncio
import re
import socket
import time
import tomllib
from contextlib import asynccontextmanager, contextmanager
from html import unescape

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from sayso import gate
from sayso.core.canonical import encode
from sayso.core.outcome import Answered
from sayso.core.people import Proof
from sayso.core.policy import compile_server
from sayso.core.proposal import Call, Case, Request
from sayso.destinations.base import Destination, Offer
from sayso.identity import agents, approvers
from sayso.runtime.app import Gateway
from sayso.runtime.assembly import open_engine
from tests.support.homes import database_for_this_run, home_with_store
from tests.support.reminders import CUSTOMERS, MISTYPED, REMINDERS

CONFIG = """
[approvers.maya]
[approvers.omar]

[servers.till]
caller = true
tools.open_drawer.tier = "ask"

[servers.clinic]
command = ["clinic"]
label = "Booking system"
account = "Harbour Street clinic"

[servers.clinic.tools]
get_booking.tier = "auto"
read_notes.tier = "auto"
send_email = { tier = "ask", record = "args.to", effects = ["Sends an email, which cannot be recalled"] }
set_password = { tier = "ask", secret = ["password"] }
print_labels = { tier = "ask", run = "on_resume" }
close_day = { tier = "ask", approvers = ["maya"], backup = ["omar"], escalate_after = "30m" }

[servers.clinic.tools.move_booking]
tier = "ask"
record = "args.booking_id"
effects = ["Emails the customer the new time", "Frees the old slot for others to book"]
probe = { tool = "get_booking", arguments = { booking_id = "args.booking_id" } }
after = { start = "args.start" }

[servers.clinic.tools.cancel_booking]
tier = "ask"
probe = { tool = "get_booking", arguments = { booking_id = "args.booking_id" } }
preconditions = { start = "now.start" }
idempotency_key = "key"

[servers.clinic.tools.write_notes]
tier = "ask"
probe = { tool = "read_notes" }
after = { text = "args.text" }

[servers.clinic.tools.issue_refund]
tier = "strict"
confirm = ["amount", "customer"]
effects = ["Pays the money back to the customer's card"]
rules = [{ when = "args.amount > 1000", quorum = 2 }]
"""
MOVE = {"booking_id": "B-1042", "start": "Fri 16 Jan, 14:30"}
EMAIL = {"to": "ana@example.com", "subject": "Your visit", "body": "Dear Ana,\n\nSee you on Friday."}
REFUND = {"amount": 120, "customer": "Ana Silva"}


class Bookings(Destination):
    name = "clinic"

    def __init__(self):
        self.destination = self
        self.booking = {"start": "Thu 15 Jan, 09:00", "customer": "Ana Silva"}
        self.notes = ""
        self.effects = []
        self.outcome = None  # in place of the usual answer to a write
        self.proceed = asyncio.Event()  # clear it to hold the answer back
        self.proceed.set()
        schema = {
            "type": "object",
            "properties": {name: {} for name in [*MOVE, *EMAIL, *REFUND, "text", "password", "key"]},
        }
        self.tools = {
            name: {"name": name, "description": "Does what its name says.", "inputSchema": schema}
            for name in tomllib.loads(CONFIG)["servers"]["clinic"]["tools"]
        }

    def policy(self, configured):
        return compile_server(self.name, configured)

    async def describe(self, agent):
        return Offer(tuple(self.tools.values()))

    async def call(self, dispatch):
        reads = {"get_booking": self.booking, "read_notes": {"text": self.notes}}
        if dispatch.tool in reads:
            return Answered(encode({"content": [], "structuredContent": reads[dispatch.tool]}))
        self.effects.append((dispatch.tool, dispatch.arguments))
        await self.proceed.wait()
        return self.outcome or Answered(encode({"content": [{"type": "text", "text": "All done."}]}))

    async def close(self):
        pass


class Clinic:
    def __init__(self):
        self.bookings = Bookings()
        self.effects = self.bookings.effects
        self.skipped = 0.0

    def now(self):
        return time.time() + self.skipped

    async def invite(self, name="maya", proof=Proof.PASSKEY, **limits):
        return await approvers.invite(self.engine, name, proof, **limits)

    async def ask(self, tool, arguments, *more, server="clinic", **case):
        """Returns the review page's address. Further arguments make a bundle."""
        calls = tuple(Call(server, tool, each) for each in (arguments, *more))
        answer = await gate.submit(self.engine.runner, self.agent, Request(calls, Case(**case)))
        return self.engine.review_url(answer.dossier.operation.id)

    async def dossier(self, url):
        return await gate.status(self.engine.runner, self.agent, url.rpartition("/")[2])

    async def state(self, url):
        return (await self.dossier(url)).operation.state

    async def settled(self, url):
        with self.engine.store.changes.watch(url.rpartition("/")[2]) as watch:
            while (await self.state(url)).is_open:
                await watch.changed()

    async def session(self, name="sam", **limits):
        """Someone with session proof and no browser."""
        await self.http.post(await self.invite(name, Proof.SESSION, **limits))

    async def submit(self, url, action, **fields):
        """Post the page's form for `action`, as a browser without JavaScript would."""
        return await self.http.post(f"{url}/{action}", data=await self.hidden_fields(url) | fields)

    async def hidden_fields(self, url):
        found = re.findall(
            r'type="hidden" name="(\w+)"[^>]* value="([^"]*)"', (await self.http.get(url)).text
        )
        return {name: unescape(value) for name, value in found}


async def twelve_reminders(clinic):
    """The agent reads its customers, and mistypes one domain. Returns all addresses, and that request's."""
    booking, clinic.bookings.booking = clinic.bookings.booking, {"customers": CUSTOMERS}
    await gate.call(clinic.engine.runner, clinic.agent, Call("clinic", "get_booking", {"booking_id": "all"}))
    clinic.bookings.booking = booking
    reason = "These invoices are more than 30 days late."
    urls = [await clinic.ask("send_email", each, reason=reason) for each in REMINDERS]
    return urls, urls[MISTYPED]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


@asynccontextmanager
async def open_clinic(folder, prefix="", host_user=None, url=None):
    clinic = Clinic()
    listener = socket.create_server(("127.0.0.1", 0))
    clinic.local = f"http://localhost:{listener.getsockname()[1]}{prefix}"
    clinic.url = url or clinic.local
    home = home_with_store(folder, CONFIG, url=clinic.url, database=database_for_this_run())
    async with (
        open_engine(home, clock=clinic.now, builtins=[clinic.bookings]) as clinic.engine,
        (gateway := Gateway(clinic.engine, host_user)).running(),
        httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as clinic.http,
    ):
        clinic.token = await agents.add(clinic.engine, "front-desk")
        clinic.agent = await agents.authenticate(clinic.engine, clinic.token)
        app = Starlette(routes=[Mount(prefix, gateway)])
        server = _Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield clinic
        finally:
            clinic.bookings.proceed.set()
            server.should_exit = True
            gateway.drain()
            await serving
