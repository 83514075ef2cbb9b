"""Tools that differ from their pins, and a person accepting such a change.

It serves promise 2. Until a change is accepted the tool is withheld, and accepting it makes every request
that was made under the old definition stale.
"""

import shlex
from collections import defaultdict, deque
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct

from sayso.core.canonical import Json, JsonObject, by_value
from sayso.core.definition import Definition, definition_hash
from sayso.core.entitlement import require_gate_wide
from sayso.core.errors import BadProof, Conflict, Denied, NotFound
from sayso.core.people import OPERATOR, Approver, Proof
from sayso.core.states import Tier
from sayso.core.tool_differences import differences
from sayso.gate.approve.signatures import Intent, spend_signature, verify_signature
from sayso.gate.desk import Desk
from sayso.gate.pins import load_pins
from sayso.gate.servers import Server, has_drifted
from sayso.store import pins
from sayso.store.pins import Pin
from sayso.store.transaction import Reader, Transaction


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    RENAMED = "renamed"
    REMOVED = "removed"


class Drift(Struct, frozen=True):
    server: str
    tool: str  # This is "" for the server's instructions, and the new name of a renamed tool.
    change: Change
    pinned: Json
    seen: Json
    needs_tier: bool = False  # If so, it cannot be accepted until the config gives it a tier.

    @property
    def hash(self) -> str:
        return definition_hash([self.pinned, self.seen])

    @property
    def in_words(self) -> list[str]:
        return differences(self.pinned, self.seen)

    @property
    def intent(self) -> Intent:
        return Intent("accept a tool", f"{self.server}/{self.tool}", self.hash)


async def tool_changes(desk: Desk) -> list[Drift]:
    """List the changes as any process last saw them. `refresh_pins` asks a server again."""
    return await desk.store.read(
        lambda db: [d for server in desk.rules.servers.values() for d in _drift(db, server)], slow=True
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
            config = server.policy.tool(name).config
            needs_tier = not (config.tier or config.is_examined)
            found.append(Drift(server.name, name, change, pinned, pin.seen, needs_tier))
        elif pin.seen is not None:
            found.append(Drift(server.name, name, Change.CHANGED, pin.pinned, pin.seen))
    found += [Drift(server.name, name, Change.REMOVED, pinned, None) for name, pinned in gone.items()]
    # Denying a tool is how a bad change is turned down. It comes back here if the tool gets another tier.
    return [each for each in found if server.policy.tool(each.tool).config.tier is not Tier.DENY]


def _nameless(definition: Json) -> bytes:
    return by_value(definition | {"name": ""} if isinstance(definition, dict) else definition)


async def accept_tool_changes(
    desk: Desk, server_name: str, tools: Collection[str] | None = None, by: str = OPERATOR
) -> list[Drift]:
    """Accept these tools' changes as last seen, or all of the server's, and return them."""
    server = desk.rules.server(server_name)

    def job(tx: Transaction) -> list[Drift]:
        changes = [each for each in _drift(tx, server) if tools is None or each.tool in tools]
        if missing := set(tools or ()) - {each.tool for each in changes}:
            raise NotFound(f"{server_name} has no change to {min(missing)!r} that waits to be accepted.")
        for change in changes:
            _accept(tx, server, change, by)
        return changes

    accepted = await desk.store.write(job)
    await load_pins(desk.store, server)
    return accepted


async def accept_signed_tool_change(
    desk: Desk,
    approver: Approver,
    server_name: str,
    tool: str,
    drift_hash: str,
    assertion: JsonObject | None,
) -> None:
    """This takes a passkey signature over the `intent` of the drift that the person saw."""
    require_gate_wide(approver)
    if approver.proof is not Proof.PASSKEY:
        raise BadProof("Accepting a changed tool takes a passkey.")
    server = desk.rules.server(server_name)

    def shown(db: Reader) -> Drift:
        for change in _drift(db, server):
            if (change.tool, change.hash) == (tool, drift_hash):
                return change
        raise Conflict(
            "That tool has changed again, or its change was accepted already.", "Look at it again."
        )

    signed = await verify_signature(desk, approver, (await desk.store.read(shown)).intent, assertion)

    def job(tx: Transaction) -> None:
        spend_signature(tx, approver, signed)
        _accept(tx, server, shown(tx), approver.name)

    await desk.store.write(job)
    await load_pins(desk.store, server)


def _accept(tx: Transaction, server: Server, change: Drift, by: str) -> None:
    if change.needs_tier:
        raise Denied(
            f"{change.tool} is a new tool and has no tier, so nothing was accepted.",
            f"Give it one: {shlex.join(['sayso', 'tools', 'set', change.server, change.tool, 'ask'])}",
        )
    # Once this definition is the pinned one, the gateway would not start with settings that misfit it.
    named = server.policy.tool(change.tool).named.keys()
    if isinstance(change.seen, dict) and (lacking := named - Definition(change.seen).arguments):
        raise Denied(
            f"The settings of {change.tool} name the argument {min(lacking)!r}, which it no longer has, "
            "so nothing was accepted.",
            "Correct them in sayso.toml first. A key that is written there replaces its pack's.",
        )
    if change.change is Change.RENAMED:
        pins.save(tx, change.server, change.pinned["name"], Pin(None, None))
    pins.save(tx, change.server, change.tool, Pin(change.seen, change.seen))
    detail = {"change": change.change, "definition": definition_hash(change.seen)}
    tx.audit("tool_accepted", by, detail, server=change.server, tool=change.tool)
    tx.announce("tools", f"tools:{change.server}")
