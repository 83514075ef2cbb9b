"""Running the gateway on a port."""

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from sayso.core.errors import ConfigError
from sayso.doors.desktop import has_screen
from sayso.engine import Engine
from sayso.home import Home
from sayso.identity import approvers
from sayso.runtime import background
from sayso.runtime.app import Gateway
from sayso.runtime.assembly import open_engine
from sayso.runtime.http import Http
from sayso.runtime.process import Registration, registered

log = logging.getLogger("sayso")

_STOP_CHECK_SECONDS = 0.25


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            hint = "Is Sayso running already? Otherwise choose another port with gateway.listen."
            raise ConfigError(f"Port {port} on {host} is already in use.", hint) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        hint = "A port below 1024 needs CAP_NET_BIND_SERVICE." if error.errno == errno.EACCES else ""
        raise ConfigError(f"Sayso cannot listen on {host}:{port} (gateway.listen): {cause}.", hint) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals are left alone, since whoever owns the process decides when it stops.


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serve an app for as long as the block runs."""
    # There is no access log, because an invitation's token is part of its URL.
    settings = uvicorn.Config(
        app,
        interface="asgi3",
        http=Http,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    server = _Server(settings)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task


async def until_signalled() -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows has no such handlers. There, Ctrl+C cancels the task.
            loop.add_signal_handler(number, stop.set)
    await stop.wait()


async def _until_told_to_stop(engine: Engine, registration: Registration) -> None:
    """Wait for a signal, or for `sayso stop`."""
    signalled = asyncio.create_task(until_signalled())
    try:
        while not (signalled.done() or registration.is_asked_to_stop()):
            registration.announce(engine.url)  # `sayso address` can change it.
            await asyncio.wait([signalled], timeout=_STOP_CHECK_SECONDS)
    finally:
        signalled.cancel()


def _tune_interpreter() -> None:
    # While a thread lays out a large page, the event loop waits this long each time it needs the GIL back.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # What start-up loaded stays, so the collector need not look at it again.
    # A call makes many objects and no cycles, so collecting can be rare. If it were rarer still, each
    # collection during a large request would be long enough for other callers to notice.
    gc.set_threshold(5000, 10, 100)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse (see mallopt(3)).
    # Otherwise a large result spends a third of its time on page faults.
    bytes(8 * 2**20)


async def serve(home: Home) -> None:
    with registered(home) as registration:
        await _serve(home, registration)


async def _serve(home: Home, registration: Registration) -> None:
    async with open_engine(home) as engine:
        gateway = Gateway(engine, on_desktop=has_screen())
        with listen(*engine.config.gateway.address) as listener:
            async with gateway.running(), serving(gateway, listener):
                log.info(
                    "Sayso is ready at %s, with %s.",
                    engine.url,
                    ", ".join(engine.rules.servers) or "no servers",
                )
                if not await approvers.listing(engine):
                    log.info("Nobody can approve yet. Run `sayso approver invite NAME`.")
                _tune_interpreter()
                await _until_told_to_stop(engine, registration)
                log.info("Stopping. Dispatches that are under way will finish first.")
                gateway.drain()
                await background.wind_down(engine)
