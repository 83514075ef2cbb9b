"""One request in progress, and the way back to the client that sent it."""

import asyncio
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.types import Receive, Scope, Send

from sayso.core.canonical import JsonObject, encode
from sayso.core.outcome import Answered, Errored
from sayso.core.people import Agent
from sayso.destinations.mcp import Channel
from sayso.doors.mcp.sessions import Session
from sayso.doors.mcp.stream import EventStream
from sayso.doors.mcp.wire import HeaderLines, Headers, RequestId, respond
from sayso.protocol.connect import WAIT_HEADER
from sayso.protocol.eras import (
    CAPABILITIES_KEY,
    CLIENT_INFO_KEY,
    INPUT_METHODS,
    INVALID_REQUEST,
    LOG_LEVEL_KEY,
    LOG_LEVELS,
    rpc_error,
)

_PING_SECONDS = 15
_PATROL_SECONDS = 0.05
# These hosts put a server's name before each of its tools, so two servers may list the same tool.
_PREFIXING_HOSTS = re.compile("claude|codex|copilot|cursor|gemini|opencode|visual studio code", re.IGNORECASE)


class Exchange(Channel):
    """Its reply is plain JSON, unless something has to be said before it."""

    agent: Agent
    id: RequestId | None = None
    stateless = False
    session: Session | None = None
    response_headers: HeaderLines = ()
    interrupted = False
    _task: asyncio.Task[Any] | None = None
    _watcher: asyncio.Task[None] | None = None
    _stream: EventStream | None = None
    _client_info: object = None
    _progress = 0
    _is_waiting = False  # It is waiting for a person or for news.
    _may_wait = True

    def __init__(self, scope: Scope, receive: Receive, send: Send, server: str) -> None:
        self.began = time.time()
        self.scope = scope
        self.receive = receive
        self.send = send
        self.server = server  # This is "" at the bare endpoint.
        self.headers: Headers = dict(scope["headers"])
        self.authorization = self.headers.get(b"authorization", b"").decode("latin-1")

    def learn_about_caller(self, params: JsonObject, meta: JsonObject) -> None:
        self._client_info = meta.get(CLIENT_INFO_KEY) if self.stateless else params.get("clientInfo")
        token = meta.get("progressToken")
        if type(token) in (str, int):
            self.progress_token = token
        if self.stateless:
            self.capabilities = meta[CAPABILITIES_KEY]
            if (level := meta.get(LOG_LEVEL_KEY)) in LOG_LEVELS:
                self.log_level = level
            if "requestState" in params or "inputResponses" in params:
                self.continuation = {k: params[k] for k in ("requestState", "inputResponses") if k in params}
        elif self.session:
            self.capabilities = self.session.capabilities
            self.log_level = self.session.log_level

    @property
    def keeps_servers_apart(self) -> bool:
        """Whether the client is known to be a host in which two servers can have a tool of the same name."""
        if WAIT_HEADER.encode() in self.headers or (self.session and self.session.keeps_servers_apart):
            return True
        name = self._client_info.get("name") if isinstance(self._client_info, dict) else None
        return isinstance(name, str) and _PREFIXING_HOSTS.search(name) is not None

    @property
    def can_stream(self) -> bool:
        accepted = self.headers.get(b"accept", b"*/*")
        return b"text/event-stream" in accepted or b"*/*" in accepted

    def stream(self) -> EventStream:
        if self._stream is None:
            self._stream = EventStream(self.send, self.response_headers)
        return self._stream

    def notify(self, method: str, params: JsonObject) -> None:
        if method == "notifications/message" and not self._wants_log(params.get("level")):
            return
        if self._task and self.can_stream and not self.stream().is_congested:
            self.stream().push(encode({"jsonrpc": "2.0", "method": method, "params": params}))

    def report_progress(self, message: str) -> None:
        self._progress += 1
        params = {"progressToken": self.progress_token, "progress": self._progress, "message": message}
        self.notify("notifications/progress", params)

    def _wants_log(self, level: object) -> bool:
        least = self.session.log_level if self.session else self.log_level
        return least is not None and level in LOG_LEVELS[LOG_LEVELS.index(least) :]

    async def ask(self, method: str, params: JsonObject) -> Answered | Errored:
        session = self.session
        if not (
            session and self._task and self.can_stream and INPUT_METHODS.get(method) in self.capabilities
        ):
            return rpc_error(INVALID_REQUEST, f"The caller cannot be sent {method}.")
        question = f"sayso-{secrets.token_hex(8)}"
        session.questions[question] = response = asyncio.get_running_loop().create_future()
        self.stream().push(encode({"jsonrpc": "2.0", "id": question, "method": method, "params": params}))
        try:
            with self.waiting():
                message = await response
        except asyncio.CancelledError:
            self.notify("notifications/cancelled", {"requestId": question})
            raise
        finally:
            del session.questions[question]
        return (
            Errored(encode(message["error"])) if "error" in message else Answered(encode(message["result"]))
        )

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Within this block, the request ends if its client leaves."""
        before, self._is_waiting = self._is_waiting, True
        if not self._may_wait:
            self.interrupt()
        try:
            yield
        finally:
            self._is_waiting = before

    def stop_waiting(self) -> None:
        self._may_wait = False
        if self._is_waiting:
            self.interrupt()

    def begin(self) -> None:
        self._task = asyncio.current_task()

    def interrupt(self) -> None:
        if self._task and not self.interrupted:
            self.interrupted = True
            self._task.cancel()

    @property
    def is_watched(self) -> bool:
        return self._watcher is not None

    def watch(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        left = False
        while not left:
            try:
                async with asyncio.timeout(_PING_SECONDS):
                    left = (await self.receive())["type"] == "http.disconnect"
            except TimeoutError:
                if self.can_stream:
                    self.stream().ping()
        # Only in the stateless era does leaving mean "cancel".
        if self.stateless:
            self.interrupt()
        self.stop_waiting()

    def end(self) -> None:
        self._task = None
        if self._watcher:
            self._watcher.cancel()

    async def reply(self, message: bytes, status: int = 200) -> None:
        if self._stream is None:
            await respond(self.send, status, message, self.response_headers)
        else:
            self._stream.push(message)
            await self._stream.close()

    def abandon(self) -> None:
        if self._stream:
            self._stream.abandon()


class InFlight:
    """The requests in progress.

    Watching for a disconnect takes a task. Most calls are over too soon to need one, so a single
    timer hands them out to the calls that it finds twice in a row.
    """

    def __init__(self) -> None:
        self.exchanges: set[Exchange] = set()
        self._found_last_time: set[Exchange] = set()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, exchange: Exchange) -> None:
        exchange.begin()
        self.exchanges.add(exchange)
        if self._timer is None:
            self._patrol()

    def remove(self, exchange: Exchange) -> None:
        self.exchanges.discard(exchange)
        exchange.end()

    def _patrol(self) -> None:
        for exchange in self._found_last_time & self.exchanges:
            exchange.watch()
        new = self._found_last_time = {each for each in self.exchanges if not each.is_watched}
        self._timer = asyncio.get_running_loop().call_later(_PATROL_SECONDS, self._patrol) if new else None

    def cancel(self, sender: Exchange, request: object) -> None:
        """Cancel the sender's own request. Without a session, an id that fits several fits none."""
        owner = (sender.agent.name, sender.server, sender.session)
        matches = [
            exchange
            for exchange in self.exchanges
            if exchange.id is not None
            and exchange.id == request
            and not exchange.stateless
            and (exchange.agent.name, exchange.server, exchange.session) == owner
        ]
        if len(matches) == 1:
            matches[0].interrupt()
