"""Pinned definitions: what agents are offered, what has drifted, and accepting a change."""

from collections import defaultdict, deque
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct

from sayso.core.canonical import Json, JsonObject, by_value, canonical
from sayso.core.definition import definition_hash
from sayso.core.errors import BadProof, Conflict, Denied, NotFound, did_you_mean
from sayso.core.people import Agent, Approver, Proof
from sayso.core.states import Tier
from sayso.destinations.base import Offer
from sayso.gate import signatures
from sayso.gate.access import server_for
from sayso.gate.catalog import has_drifted
from sayso.gate.engine import GATEWAY, OPERATOR, Engine
from sayso.gate.pause import require_gate_wide
from sayso.gate.servers import Server
from sayso.gate.signatures import Intent
from sayso.gate.transitions import notify
from sayso.store import pins
from sayso.store.outbox import Event
from sayso.store.pins import INSTRUCTIONS, Pin
from sayso.store.transaction import Reader, Transaction


class OfferedTool(Struct, frozen=True):
    definition: JsonObject
    gated: bool  # some calls of it may wait for a person
    tier: Tier = Tier.ASK


class Offered(Struct, frozen=True):
    tools: list[OfferedTool]
    instructions: str


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    RENAMED = "renamed"
    REMOVED = "removed"


class Drift(Struct, frozen=True):
    server: str
    tool: str  # "" for the server's instructions; for a renamed tool, the new name
    change: Change
    pinned: Json
    seen: Json
    needs_tier: bool = False  # it cannot be accepted until the config gives it one

    @property
    def hash(self) -> str:
        return definition_hash([self.pinned, self.seen])

    @property
    def intent(self) -> Intent:
        return Intent("accept a tool", f"{self.server}/{self.tool}", self.hash)


async def load(engine: Engine, server: Server) -> None:
    """Take the pins from the store, without contacting the server."""
    server.catalog.update(await engine.store.read(lambda db: pins.of_server(db, server.name)))


async def refresh(engine: Engine, server: Server, agent: Agent | None = None) -> Offer:
    """Ask the server for its tools. They are pinned at first contact; later differences are drift."""
    destination = server.destination
    if destination is None:
        return Offer(())
    announced = server.catalog.announced
    offer = await destination.describe(agent)
    named = (tool for tool in offer.tools if isinstance(tool.get("name"), str) and tool["name"].isprintable())
    seen: JsonObject = {tool["name"]: tool for tool in named} | {INSTRUCTIONS: offer.instructions}

    def job(tx: Transaction) -> dict[str, Pin]:
        known = pins.of_server(tx, server.name)
        trusted = not known or destination.defined_by_operator
        differing = _differing(known, seen)
        for name in differing:
            pinned = seen.get(name) if trusted else known[name].pinned if name in known else None
            pins.save(tx, server.name, name, Pin(pinned, seen.get(name)))
        if differing:
            hashes = {name: definition_hash(seen.get(name)) for name in differing}
            tx.audit("tools_pinned" if trusted else "tools_drifted", GATEWAY, hashes, server=server.name)
        if differing and known:
            tx.announce("tools", f"tools:{server.name}")
        if differing and not trusted:
            notify(engine, tx, Event.DRIFT, server.name)
        return pins.of_server(tx, server.name)

    known = await engine.store.read(lambda db: pins.of_server(db, server.name))
    server.catalog.update(await engine.store.write(job) if _differing(known, seen) else known)
    server.catalog.checked = announced
    return Offer(tuple(tool for name, tool in seen.items() if name != INSTRUCTIONS), offer.instructions)


def _differing(known: dict[str, Pin], seen: JsonObject) -> list[str]:
    last_seen = {name: pin.seen for name, pin in known.items() if pin.seen is not None}
    if canonical(last_seen) == canonical(seen):  # the usual case, settled in one comparison
        return []
    return [name for name in last_seen | seen if has_drifted(Pin(last_seen.get(name), seen.get(name)))]


async def offered(engine: Engine, agent: Agent, server_name: str) -> Offered:
    """In the server's own order, without denied and withheld tools."""
    server = server_for(engine, agent, server_name)
    offer = await refresh(engine, server, agent)
    tools = []
    for name in (tool["name"] for tool in offer.tools):
        policy, definition = server.policy.tool(name), server.catalog.usable.get(name)
        if (
            definition
            and policy.base.tier is not Tier.DENY
            and engine.policy.admits(agent, server_name, name)
        ):
            tools.append(OfferedTool(definition.raw, policy.config.may_wait, policy.base.tier))
    return Offered(tools, server.catalog.instructions)


async def drift(engine: Engine) -> list[Drift]:
    """As last seen by any process. `refresh` looks again."""
    return await engine.store.read(
        lambda db: [d for server in engine.servers.values() for d in _drift(db, server)]
    )


def _drift(db: Reader, server: Server) -> list[Drift]:
    drifted = {name: pin for name, pin in pins.of_server(db, server.name).items() if has_drifted(pin)}
    gone = {name: pin.pinned for name, pin in drifted.items() if pin.seen is None}
    gone_by_body: defaultdict[bytes, deque[str]] = defaultdict(deque)
    for name, pinned in gone.items():
        gone_by_body[_nameless(pinned)].append(name)
    found = []
    for name, pin in drifted.items():
        if pin.pinned is None:
            twins = gone_by_body[_nameless(pin.seen)]
            change, pinned = (Change.RENAMED, gone.pop(twins.popleft())) if twins else (Change.ADDED, None)
            found.append(
                Drift(server.name, name, change, pinned, pin.seen, not server.policy.tool(name).config.tier)
            )
        elif pin.seen is not None:
            found.append(Drift(server.name, name, Change.CHANGED, pin.pinned, pin.seen))
    return found + [Drift(server.name, name, Change.REMOVED, pinned, None) for name, pinned in gone.items()]


def _nameless(definition: Json) -> bytes:
    return by_value(definition | {"name": ""} if isinstance(definition, dict) else definition)


def named_server(engine: Engine, name: str) -> Server:
    if name not in engine.servers:
        raise NotFound(f"There is no server {name!r} in the config.", did_you_mean(name, engine.servers))
    return engine.servers[name]


async def accept(
    engine: Engine, server_name: str, tools: Collection[str] | None = None, by: str = OPERATOR
) -> list[Drift]:
    """Accept these tools' changes as last seen, or all of the server's. Returns what was accepted."""
    server = named_server(engine, server_name)

    def job(tx: Transaction) -> list[Drift]:
        changes = [each for each in _drift(tx, server) if tools is None or each.tool in tools]
        if missing := set(tools or ()) - {each.tool for each in changes}:
            raise NotFound(f"{server_name} has no change to {min(missing)!r} that waits to be accepted.")
        for change in changes:
            _accept(tx, change, by)
        return changes

    accepted = await engine.store.write(job)
    await load(engine, server)
    return accepted


async def accept_signed(
    engine: Engine,
    approver: Approver,
    server_name: str,
    tool: str,
    drift_hash: str,
    assertion: JsonObject | None,
) -> None:
    """Takes a passkey signature over the `intent` of the drift that the person saw."""
    require_gate_wide(approver)
    if approver.proof is not Proof.PASSKEY:
        raise BadProof("Accepting a changed tool takes a passkey.")
    server = named_server(engine, server_name)

    def shown(db: Reader) -> Drift:
        for change in _drift(db, server):
            if (change.tool, change.hash) == (tool, drift_hash):
                return change
        raise Conflict(
            "That tool has changed again, or its change was accepted already.", "Look at it again."
        )

    signed = await signatures.verify(engine, approver, (await engine.store.read(shown)).intent, assertion)

    def job(tx: Transaction) -> None:
        signatures.spend(tx, approver, signed)
        _accept(tx, shown(tx), approver.name)

    await engine.store.write(job)
    await load(engine, server)


def _accept(tx: Transaction, change: Drift, by: str) -> None:
    if change.needs_tier:
        raise Denied(
            f"{change.tool} is a new tool and has no tier, so nothing was accepted.",
            f"Add [servers.{change.server}.tools.{change.tool}] with a `tier` to sayso.toml.",
        )
    if change.change is Change.RENAMED:
        pins.save(tx, change.server, change.pinned["name"], Pin(None, None))
    pins.save(tx, change.server, change.tool, Pin(change.seen, change.seen))
    detail = {"change": change.change, "definition": definition_hash(change.seen)}
    tx.audit("tool_accepted", by, detail, server=change.server, tool=change.tool)
    tx.announce("tools", f"tools:{change.server}")
