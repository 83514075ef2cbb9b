"""Changed tool definitions, each told in words, shown as a diff, and accepted with a passkey."""

import asyncio
import shlex

from starlette.responses import Response

from sayso import gate
from sayso.core.canonical import Json, canonical, decode
from sayso.core.entitlement import require_gate_wide
from sayso.core.errors import Conflict
from sayso.gate import Drift
from sayso.review.guard import form, page
from sayso.review.view.diff import MOST_ROWS, compare
from sayso.review.view.values import pretty
from sayso.review.visit import Visit


def _text(definition: Json) -> str:
    if definition is None or isinstance(definition, str):
        return definition or ""
    return pretty(decode(canonical(definition)))


def _set_tier(change: Drift, tier: str) -> str:
    """The tool's name is the server's own text, and this command gets pasted into a shell."""
    return shlex.join(["sayso", "tools", "set", change.server, change.tool, tier])


async def _changes(visit: Visit) -> list[Drift]:
    require_gate_wide(visit.approver)
    return await gate.tool_changes(visit.engine)


async def show(visit: Visit) -> Response:
    return await asyncio.to_thread(_page, visit, await _changes(visit))  # A server can change thousands.


def _page(visit: Visit, changes: list[Drift]) -> Response:
    room = max(200, MOST_ROWS // max(1, len(changes)))
    diffs = [compare(_text(change.pinned), _text(change.seen), room) for change in changes]
    return visit.render("drift.html", changes=list(zip(changes, diffs, strict=True)), set_tier=_set_tier)


async def _chosen(visit: Visit) -> Drift:
    for change in await _changes(visit):
        if (change.server, change.hash) == (
            visit.request.path_params["server"],
            visit.request.path_params["hash"],
        ):
            return change
    raise Conflict("That tool has changed again, or its change was accepted already.", "Reload this page.")


async def options(visit: Visit) -> Response:
    return await visit.ask_to_sign((await _chosen(visit)).intent)


async def accept(visit: Visit) -> Response:
    change = await _chosen(visit)
    await gate.accept_signed_tool_change(
        visit.engine, visit.approver, change.server, change.tool, change.hash, visit.credential()
    )
    return visit.redirect("/tools")


ENDPOINTS = [
    page("/tools", show),
    form("/tools/{server}/{hash}/options", options),
    form("/tools/{server}/{hash}", accept),
]
