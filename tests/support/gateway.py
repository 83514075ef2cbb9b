"""A real `sayso serve` process in a home of its own.

with Gateway(tmp_path / "home", f"[servers.shop]\\n{shop.toml}") as gateway:
    token = gateway.agent("bot")
    gateway.approver("owner").approve(operation_id)
"""

import asyncio
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from sayso import gate
from sayso.core.people import Proof
from sayso.gate import withdraw
from sayso.identity import agents, approvers
from sayso.reports.inbox import waiting_ids
from sayso.runtime.assembly import open_engine
from sayso.store import operations
from sayso.testing.approver import SoftwareApprover
from tests.support.homes import database_for_this_run, home_with_store, write_config
from tests.support.ports import free_port

SAYSO = [sys.executable, "-m", "sayso"]


def until(condition, seconds=30):
    """Wait for another process. Returns the condition's value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Gateway:
    def __init__(self, folder, toml="", env=None, **gateway):
        self.port = free_port()
        self.url = gateway.get("url") or f"http://localhost:{self.port}"
        self._settings = {"listen": f"127.0.0.1:{self.port}", **gateway}
        if "database" not in gateway:
            self._settings["database"] = database_for_this_run()
        self.home = home_with_store(folder, toml, **self._settings)
        self.env = {**os.environ, "SAYSO_HOME": str(folder), **(env or {})}
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return (self.home.path / "test.log").read_text()

    def configure(self, toml):
        write_config(self.home.path, toml, **self._settings)

    def start(self, command=(*SAYSO, "serve")):
        with (self.home.path / "test.log").open("a") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        until(self._is_ready, 60)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/healthz", timeout=5):
                return True
        except urllib.error.URLError, OSError:
            return False

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(10)
            except subprocess.TimeoutExpired:  # it is waiting for a dispatch that a test left hanging
                self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def sayso(self, *arguments, check=True, **options):
        """Run a command against this home."""
        done = subprocess.run([*SAYSO, *arguments], env=self.env, capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def with_engine(self, work):
        """`await work(engine)` on the same store, as a second node that never dispatches."""

        async def opened():
            async with open_engine(self.home) as engine:
                engine.runner.stopping = True
                return await work(engine)

        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            return thread.submit(asyncio.run, opened()).result()

    def agent(self, name="bot", **details):
        """Returns its token."""
        return self.with_engine(lambda engine: agents.add(engine, name, **details))

    def invite(self, name="owner", proof="passkey"):
        return self.with_engine(lambda engine: approvers.invite(engine, name, Proof(proof)))

    def approver(self, name="owner", proof="passkey"):
        link = self.invite(name, proof)
        return Person(self, self.with_engine(lambda engine: SoftwareApprover.enrol(engine, link)))

    def dossier(self, operation_id):
        return self.with_engine(
            lambda engine: engine.store.read(
                lambda db: operations.dossier(db, operations.get(db, operation_id))
            )
        )

    def state(self, operation_id):
        return self.dossier(operation_id).operation.state

    def wait_for(self, operation_id, state):
        until(lambda: self.state(operation_id) == state)

    def audit(self):
        """(kind, actor, operation id, detail) of every entry."""
        sql = "SELECT kind, actor, operation_id, detail FROM audit ORDER BY seq"
        return self.with_engine(lambda engine: engine.store.read(lambda db: db.all(sql)))


class Person:
    """Decides through the gate's own functions, for tests that are not about the pages."""

    def __init__(self, gateway, approver):
        self._gateway, self._approver = gateway, approver

    def _act(self, work):
        def bound(engine):
            self._approver.engine = engine
            return work(engine, self._approver.person)

        return self._gateway.with_engine(bound)

    def approve(self, operation_id, terms=None):
        return self._act(lambda *_: self._approver.approve(operation_id, terms))

    def allow(self, operation_id, scope=0, **limits):
        return self._act(lambda *_: self._approver.allow(operation_id, scope, **limits))

    def reject(self, operation_id, reason=""):
        return self._act(lambda *_: self._approver.reject(operation_id, reason))

    def withdraw(self, operation_id):
        return self._act(lambda engine, person: withdraw(engine, person, operation_id))

    def resolve(self, operation_id, happened, note="Checked by hand."):
        return self._act(lambda *_: self._approver.resolve(operation_id, happened, note))

    def edit(self, operation_id, arguments, position=0):
        version = self._gateway.dossier(operation_id).operation.version
        return self._act(
            lambda engine, person: gate.edit(engine, person, operation_id, version, position, arguments)
        )

    def waiting(self):
        """The ids in this person's inbox."""
        return self._act(waiting_ids)
