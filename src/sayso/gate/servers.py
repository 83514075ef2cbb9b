"""A configured server: its policy, its pinned tools, and the way to its destination.

It serves promise 2. A server's `place` and its pinned definitions go into every proposal, so an approval
does not carry over to another destination or to a tool that has changed.
"""

from functools import cached_property
from pathlib import PurePath
from typing import Protocol
from urllib.parse import urlsplit

from sayso.config import resolve_server
from sayso.context.inference import could_probe
from sayso.core.canonical import by_value, canonical, encode
from sayso.core.config import LimitsConfig, ServerConfig
from sayso.core.definition import Definition
from sayso.core.policy import ServerPolicy, ToolPolicy
from sayso.core.proposal import Call, Place
from sayso.destinations.base import Destination
from sayso.home import Home
from sayso.keys import Keys
from sayso.store.pins import INSTRUCTIONS, Pin
lazy from sayso.destinations.mcp import McpDestination
lazy from sayso.destinations.mcp.launch import plan_launch


class Builtin(Protocol):
    """A server whose tools are Python code in this process."""

    @property
    def name(self) -> str: ...

    @property
    def destination(self) -> Destination: ...

    def policy(self, configured: ServerConfig | None) -> ServerPolicy:
        """Return its policy, given what `sayso.toml` says under its name."""


def has_drifted(pin: Pin) -> bool:
    return encode(pin.pinned) != encode(pin.seen) and by_value(pin.pinned) != by_value(pin.seen)


class Catalog:
    """One server's tools, as this process last saw them."""

    def __init__(self) -> None:
        self.pins: dict[str, Pin] = {}
        self.usable: dict[str, Definition] = {}  # These are pinned, and have not changed since.
        self.reading_tools: list[Definition] = []  # These usable ones clearly do nothing but read.
        self.announced = 0  # This counts the server's hints that its tools have changed.
        self.checked = -1  # This was that count when we last asked for the tools.

    @property
    def is_current(self) -> bool:
        return self.checked == self.announced

    @property
    def instructions(self) -> str:
        return str(self.pins[INSTRUCTIONS].pinned) if self.pins else ""

    def note_announcement(self) -> None:
        self.announced += 1

    def update(self, pins: dict[str, Pin]) -> None:
        if encode(pins) == encode(self.pins):
            return
        # Keeping an unchanged definition keeps its compiled schema.
        self.usable = {
            name: self.usable[name] if self._is_known(name, pin) else Definition(pin.pinned)
            for name, pin in pins.items()
            if name != INSTRUCTIONS and not has_drifted(pin)
        }
        self.reading_tools = list(filter(could_probe, self.usable.values()))
        self.pins = pins

    def _is_known(self, name: str, pin: Pin) -> bool:
        return name in self.usable and not has_drifted(Pin(self.usable[name].raw, pin.pinned))


class Server:
    """Variables are expanded at first use, so that most commands need no upstream's credentials."""

    def __init__(
        self,
        name: str,
        policy: ServerPolicy,
        limits: LimitsConfig,
        home: Home,
        keys: Keys,
        builtin: Destination | None = None,
    ) -> None:
        self.name = name
        self.policy = policy
        self.catalog = Catalog()
        # Its tools were not known when the config took effect, so its policy may misspell an argument.
        self.names_are_unchecked = False
        self._limits = limits
        self._home = home
        self._keys = keys
        self._destination = builtin
        self._is_builtin = builtin is not None

    @property
    def destination(self) -> Destination | None:
        """This is None when the caller runs the tools itself."""
        if self._destination is None and not self.policy.config.caller:
            self._destination = McpDestination(self.name, self._resolved, self._limits, self._home)
            self._destination.on_tools_changed = self.catalog.note_announcement
        return self._destination

    def policy_for(self, call: Call) -> ToolPolicy:
        policy = self.policy.tool(call.tool)
        return policy.for_call(self.catalog.usable.get(call.tool, policy.declared), call.arguments)

    @cached_property
    def place(self) -> Place:
        config = self._resolved
        route = (self.name, config.command, config.url, config.env, config.headers, config.cwd, config.caller)
        # The rest of a command or URL may hold a credential, and agents see proposals too.
        address = PurePath(config.command[0]).name if config.command else urlsplit(config.url or "").hostname
        identity = self._keys.mac("destination", canonical(route))
        return Place(self.name, identity, address or "", config.label, config.account, config.caller)

    @cached_property
    def _resolved(self) -> ServerConfig:
        config = self.policy.config
        return config if self._is_builtin else resolve_server(self._home, self.name, config)

    def check_route(self) -> None:
        """Raise if a variable is not set, or if the server would be given the gateway's own folder."""
        if self._resolved.command and not self._is_builtin:
            plan_launch(self.name, self._resolved, self._home)

    def can_continue(self, old: Server) -> bool:
        """Tell whether a reload leaves the way to the destination as it was."""

        def route(server: Server) -> object:
            return (
                server.place.identity,
                server._resolved.shared,
                server._resolved.oauth,
                server._limits.result_bytes,
            )

        return self._is_builtin or route(self) == route(old)

    def take_over(self, old: Server) -> None:
        self._destination, self.catalog = old.destination, old.catalog

    async def close(self) -> None:
        if self._destination:
            await self._destination.close()
