"""An MCP server as a destination."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress

from sayso.bulk import encode_aside
from sayso.core.canonical import JsonObject
from sayso.core.config import LimitsConfig, ServerConfig
from sayso.core.errors import Unavailable
from sayso.core.outcome import Lost, NotSent, Outcome
from sayso.core.people import Agent
from sayso.core.proposal import ServerSession
from sayso.destinations.base import SESSION_LOST, Destination, Dispatch, Offer
from sayso.destinations.mcp.channel import Channel, Introduction, Listener
from sayso.destinations.mcp.connection import Connection
from sayso.destinations.mcp.dialer import Dialer
from sayso.destinations.mcp.line import Line, key_of
from sayso.destinations.mcp.link import log
from sayso.destinations.mcp.switchboard import Switchboard
from sayso.home import Home
from sayso.protocol.eras import INVALID_PARAMS, LOG_LEVELS, METHOD_NOT_FOUND, rpc_error

_READS = frozenset(
    {
        "resources/list",
        "resources/templates/list",
        "resources/read",
        "prompts/list",
        "prompts/get",
        "completion/complete",
    }
)
_SUBSCRIBES = {"resources/subscribe": True, "resources/unsubscribe": False}
# These come from the gateway and the channel, never from an agent's own params.
_RESERVED = ("_meta", "inputResponses", "requestState")
# When any connection will do for listing the tools, this is how long each gets before the next is asked.
_TURN_SECONDS = 2


class McpDestination(Destination):
    def __init__(self, name: str, config: ServerConfig, limits: LimitsConfig, home: Home) -> None:
        self.name = name
        self._config = config
        self._dialer = Dialer(name, config, limits, home)
        self._lines = Switchboard(self._dialer, lambda: self.on_tools_changed())
        self._described: dict[str, JsonObject] = {}

    async def describe(self, agent: Agent | None) -> Offer:
        try:
            async with asyncio.timeout(2 * self._dialer.seconds):
                offer = await (_describe(self._lines.line(agent)) if agent else self._describe_any())
        except TimeoutError:
            raise Unavailable(self._unreachable(Unavailable("It did not list its tools in time."))) from None
        except Unavailable as error:
            raise Unavailable(self._unreachable(error)) from None
        self._described = {tool["name"]: tool for tool in offer.tools}
        return offer

    async def _describe_any(self) -> Offer:
        """One caller's hung child must not keep the gate from seeing a change that reaches the others."""
        lines = self._lines.connected() or [self._lines.line(None)]
        for line in lines[:-1]:
            with suppress(TimeoutError, Unavailable):
                return await asyncio.wait_for(_describe(line), _TURN_SECONDS)
        return await _describe(lines[-1])

    async def call(self, dispatch: Dispatch) -> Outcome:
        tool, session = dispatch.tool, dispatch.session
        arguments = await encode_aside(dispatch.arguments)
        try:
            line = self._lines.line(dispatch.agent)
            connection = line.live
            if connection is None or not self._offers_as_checked(connection, tool):
                connection = await self._prepare(line, tool)
        except Unavailable as error:
            return NotSent(self._unreachable(error))
        if session is not None and not _continues(connection, session):
            return NotSent(SESSION_LOST)
        if dispatch.operation_id is None and not dispatch.is_probe:
            line.expect_more()
        is_left_over = session is not None and session.id != connection.id
        connection.note_call(tool, is_probe=dispatch.is_probe, is_left_over=is_left_over)
        connection.link.was_sent_secret |= dispatch.holds_secret
        channel = dispatch.channel
        if dispatch.operation_id is not None or not isinstance(channel, Channel):
            channel = None
        try:
            return await connection.send("tools/call", {"name": tool, "arguments": arguments}, channel)
        except Exception:
            log.exception("A call to %s failed inside the gateway.", self.name)
            return Lost("The call failed inside the gateway, whose log says why.")

    def _offers_as_checked(self, connection: Connection, tool: str) -> bool:
        checked = self._described.get(tool)
        return connection.tools is not None and (checked is None or checked == connection.tools.get(tool))

    async def _prepare(self, line: Line, tool: str) -> Connection:
        """This caller may reach another version of the server than the one whose tools the gate checked."""
        checked = self._described.get(tool)
        try:
            # Ending before the gate's own timeout keeps "never sent" from becoming "unknown".
            async with asyncio.timeout(self._config.patience * 0.8):
                connection = await line.connect()
                if not self._offers_as_checked(connection, tool):
                    await connection.describe()
        except TimeoutError:
            raise Unavailable("It is still starting.", "Try again shortly.") from None
        if checked is not None and checked != (connection.tools or {}).get(tool):
            self.on_tools_changed()
            raise Unavailable("It has restarted with another definition of this tool.")
        return connection

    def session_of(self, agent: Agent) -> ServerSession | None:
        if not agent.origin.connection or self._config.shared or not self._config.keeps_state:
            return None
        connection = self._connection_of(agent)
        if connection is None:
            return ServerSession()
        return ServerSession(connection.id, connection.changed) if connection.link.keeps_state else None

    def continues(self, agent: Agent, session: ServerSession | None) -> bool:
        return session is None or _continues(self._connection_of(agent), session)

    def _connection_of(self, agent: Agent) -> Connection | None:
        line = self._lines.find(agent)
        return line.connection if line and line.connection and line.connection.link.alive else None

    def attended(self, agent: Agent) -> AbstractContextManager[None]:
        """Inside, the caller counts as present. A door holds this for a shim's standing request."""
        return self._lines.line(agent).attended()

    def departed(self) -> set[tuple[str, str]]:
        return {(key.agent, key.connection) for key in self._lines.departed()}

    def end_sessions(self, connections: Collection[str]) -> None:
        self._lines.end_sessions(connections)

    async def introduce(self, agent: Agent | None) -> Introduction:
        """The upstream's capabilities and server info. Connects if need be; raises `Unavailable`."""
        try:
            return (await self._any_line(agent).connect()).introduction
        except Unavailable as error:
            raise Unavailable(self._unreachable(error)) from None

    async def request(
        self, agent: Agent, method: str, params: JsonObject, channel: Channel | None = None
    ) -> Outcome:
        """Relay a request about resources, prompts, completion or logging; any other is refused.

        `resources/subscribe`, `resources/unsubscribe` and `logging/setLevel` work for upstreams of
        both eras. The `_meta` in `params` is dropped. The caller owns the timeout.
        """
        try:
            line = self._lines.line(agent)
            if method in _READS:
                own = {name: value for name, value in params.items() if name not in _RESERVED}
                return await (await line.connect()).send(method, own, channel)
            if method in _SUBSCRIBES:
                if not isinstance(uri := params.get("uri"), str):
                    return rpc_error(INVALID_PARAMS, "The uri must be a string.")
                return await line.set_subscribed(agent, uri, _SUBSCRIBES[method])
            if method == "logging/setLevel":
                if params.get("level") not in LOG_LEVELS:
                    return rpc_error(INVALID_PARAMS, f"The level must be one of {', '.join(LOG_LEVELS)}.")
                return await line.set_log_level(params["level"])
        except Unavailable as error:
            return NotSent(self._unreachable(error))
        return rpc_error(METHOD_NOT_FOUND, f"Sayso does not relay {method[:80]!r}.")

    def listen(self, agent: Agent, listener: Listener) -> Callable[[], None]:
        """Hear this agent's resource and prompt list changes, resource updates and log messages.

        It lasts across reconnections, until the returned function is called. Changes to the tools
        go to `on_tools_changed` instead, since the gate decides what agents see of them.
        """
        listeners, entry = self._lines.line(agent).listeners, (key_of(agent), listener)
        listeners.append(entry)

        def stop() -> None:
            with suppress(ValueError):
                listeners.remove(entry)

        return stop

    async def close(self) -> None:
        self._dialer.closed = True
        await self._lines.close()

    def _any_line(self, agent: Agent | None) -> Line:
        connected = [] if agent else self._lines.connected()
        return connected[0] if connected else self._lines.line(agent)

    def _unreachable(self, error: Unavailable) -> str:
        return f"The server {self.name} is unavailable. {error}"


def _continues(connection: Connection | None, session: ServerSession) -> bool:
    """Another process is as good as the first only if the caller has changed neither."""
    if connection is None:
        return not session.changed
    return connection.id == session.id or not (session.changed or connection.changed_by_own_call)


async def _describe(line: Line) -> Offer:
    # Asking may be what shows that something has ended: first a pooled socket, then the session.
    for _ in range(2):
        if connection := line.live:
            with suppress(Unavailable):
                return await connection.describe()
    return await (await line.connect()).describe()
