"""A real gateway in front of the echo server, with an agent and a signed-in approver, all over HTTP."""

import asyncio
import copy
import json
import os
import random
import re
import shutil
import subprocess
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import psutil

from benchmarks.load import HttpCaller, numbers
from benchmarks.relay import echo_command
from sayso.core.operation import path_to_several
from sayso.identity import agents, approvers, sessions
from sayso.testing.approver import SoftwareApprover
from tests.support.forms import fields_of
from tests.support.gateway import SAYSO, Gateway
from tests.support.hosts import npm_server
from tests.support.specs import with_constraint

CONFIG = f"""
[limits]
awaiting_per_agent = 100000

[servers.echo]
command = {json.dumps(echo_command("stateless"))}
shared = true

[servers.echo.tools.echo]
tier = "auto"

[servers.echo.tools.gated]
tier = "ask"
record = "args.text"

[servers.claude-code]
caller = true
pack = "claude-code"
"""
MEGABYTE = 10**6
WORDS = [*re.findall(r"[a-z]{2,}", random.__doc__ + re.__doc__), "Zürich", "naïve", "予約", "<b>", "R&D"]


def prose(size):
    """Lines of about this many bytes in all, different on every run."""
    lines = []
    while size > 0:
        lines.append(" ".join(random.choices(WORDS, k=random.randint(3, 14))) + "\n")
        size -= len(lines[-1].encode())
    return "".join(lines)


def spec_of(constraints):
    rules = (f"Never refund more than {n} euros to account {next(numbers)}." for n in range(constraints))
    return with_constraint("\n- ".join(rules))


def request_for(text=None):
    arguments = {"text": text or f"order-A{next(numbers)}", "size": 20}
    return {"server": "echo", "tool": "gated", "arguments": arguments}


def files_server(folder):
    """The config of the real filesystem server, on the project of an office in this folder."""
    command = json.dumps([*npm_server("filesystem"), str(folder / "project")])
    return f'[servers.files]\ncommand = {command}\npack = "filesystem"\n'


def csrf_in(page):
    return re.search(r'name="csrf" value="([^"]+)"', page)[1]


class Office:
    def __init__(self, folder, toml=CONFIG, **settings):
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.gateway = Gateway(folder / "gateway", toml, **settings)
        self.url = self.gateway.url
        self.gateway.with_engine(self._enrol)
        self.env = {  # for commands, some of which would otherwise read this machine's own settings
            **dict.fromkeys(("HOME", "SAYSO_CLAUDE_MANAGED_DIR"), str(folder / "user")),
            "PATH": os.environ["PATH"],
            "SAYSO_HOME": str(self.gateway.home.path),
            "SAYSO_TOKEN": self.token,
        }

    async def _enrol(self, engine):
        self.token = await agents.add(engine, "bot")
        approver = await SoftwareApprover.enrol(engine, await approvers.invite(engine, "owner"))
        self.passkey = approver.passkey
        self._cookie = f"sayso_{engine.keys.instance[:12]}={await sessions.start(engine, approver.person)}"

    def another_node(self, folder, database):
        """The same agent and approver, at a second gateway on the same database."""
        node = copy.copy(self)
        node.gateway = Gateway(folder, CONFIG, url=self.url, database=database)
        node.url = f"http://127.0.0.1:{node.gateway.port}"
        shutil.copy(self.gateway.home.key_file, node.gateway.home.key_file)
        return node

    @asynccontextmanager
    async def serving(self):
        async with AsyncExitStack() as stack:
            self.process = psutil.Process(stack.enter_context(self.gateway).process.pid)
            session = aiohttp.ClientSession(
                self.url, connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
            self.http = await stack.enter_async_context(session)
            yield self

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 2**20

    @property
    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    async def mcp(self, era="stateless", server="echo"):
        return await HttpCaller.open(era, f"http://127.0.0.1:{self.gateway.port}/mcp/{server}", self.token)

    def send(self, method, path, **options):
        """As the agent."""
        return self.http.request(method, path, headers={"authorization": f"Bearer {self.token}"}, **options)

    async def rest(self, method, path, body=None):
        async with self.send(method, f"/v1/{path}", json=body) as reply:
            assert reply.ok, (path, await reply.text())
            return await reply.json()

    async def ask(self, body=None):
        asked = await self.rest("PUT", f"operations/{uuid.uuid4()}", body or request_for())
        assert asked["state"] == "awaiting", asked
        return asked

    async def linked_in(self, text):
        """The operation whose review page this text links to."""
        return await self.rest("GET", f"operations/{re.search(r'/review/([0-9a-f-]{36})', text)[1]}")

    def visit(self, path, form=None):
        """As the approver."""
        options = {"headers": {"cookie": self._cookie}, "data": form, "allow_redirects": False}
        return self.http.request("POST" if form else "GET", path, **options)

    async def page(self, path, expected=""):
        async with self.visit(path) as reply:
            text = await reply.text()
            assert reply.status == 200 and expected in text, (path, reply.status, expected)
            return text

    async def form_for(self, asked):
        page = await self.page(f"/review/{asked['id']}", asked["version"])
        return {"csrf": csrf_in(page), "version": asked["version"]}

    async def signed_form_for(self, asked, **fields):
        form = await self.form_for(asked) | fields
        async with self.visit(f"/review/{asked['id']}/approve/options", form) as reply:
            return form | {"credential": json.dumps(self.passkey.sign((await reply.json())["options"]))}

    async def signed_form_for_several(self, asked):
        form = fields_of(await self.page(path_to_several(each["id"] for each in asked)))
        pairs = [("id", each) for each in form.pop("id")] + [*form.items()]
        async with self.visit("/review/approve/options", pairs) as reply:
            return [*pairs, ("credential", json.dumps(self.passkey.sign((await reply.json())["options"])))]

    async def submit(self, asked, button, form):
        async with self.visit(f"/review/{asked['id']}/{button}", form) as reply:
            assert reply.status == 303, await reply.text()

    async def approve(self, asked):
        await self.submit(asked, "approve", await self.signed_form_for(asked))

    async def reject(self, asked):
        await self.submit(asked, "reject", await self.form_for(asked) | {"reason": "Not today."})

    async def explicit_flow(self, text=None):
        """Preview, request, approve on the page, and run. Returns the operation."""
        body = request_for(text)
        asked = await self.ask(body | {"version": (await self.rest("POST", "previews", body))["version"]})
        await self.approve(asked)
        done = await self.rest("POST", f"operations/{asked['id']}/run?wait=30", {"version": asked["version"]})
        assert done["result"]["content"][0]["text"] == body["arguments"]["text"], done["state"]
        return done

    async def command(self, *arguments, **options):
        return (await self.sayso(*arguments, **options))[0]

    async def sayso(self, *arguments, expected="", given=b""):
        """The milliseconds of a whole `sayso` process, and what it printed."""
        began, pipes = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            *SAYSO, *arguments, env=self.env, cwd=self.project, **pipes
        )
        said, complained = await process.communicate(given)
        assert process.returncode == 0 and expected.encode() in said, (arguments, said[:500], complained)
        return (time.perf_counter() - began) * 1000, said.decode()
