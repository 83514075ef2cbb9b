"""The trail: each agent's recent results, kept in memory as the bytes that were relayed.

Nothing here parses a result, so remembering one costs the relay next to nothing.
"""

import re
from collections import OrderedDict, deque
from collections.abc import Sequence

from msgspec import Raw, Struct

from sayso.bulk import is_large
from sayso.core.canonical import encode
from sayso.core.people import Agent
from sayso.core.proposal import Call, Step

LONGEST_AGE = 2 * 3600
MOST_READS = 200  # This many are kept for each agent.
MOST_BYTES_OF_READ = 2**20  # The rest of a longer result is dropped.
MOST_BYTES_OF_AGENT = 2 * 2**20
MOST_BYTES = 64 * 2**20  # This is for the whole gateway.
_MOST_BYTES_OF_ARGUMENTS = 64 * 2**10
_OVERHEAD = 512  # Python needs about this much to keep one read, besides its bytes.
_MOST_PREVIEWS = 256


class Read(Struct, frozen=True, gc=False):
    """One call and its result."""

    server: str
    tool: str
    arguments: bytes  # as JSON
    result: bytes  # the `CallToolResult`, as JSON
    at: float
    connection: str = ""
    failed: bool = False
    gated: bool = False  # It is the result of an approved call. Those alone do not make a trail.
    own: bool = False  # Sayso made this call itself, for one page. It is never put in a trail.

    @property
    def size(self) -> int:
        return len(self.arguments) + len(self.result) + _OVERHEAD


class _Trail:
    def __init__(self) -> None:
        self.reads: deque[Read] = deque()
        self.size = 0


class Trails:
    """Every agent's trail. When they outgrow their cap, the agent that has been idle longest loses first."""

    def __init__(self) -> None:
        self._trails: OrderedDict[tuple[str, str, str | None], _Trail] = OrderedDict()
        self._previews: dict[str, list[Call | None]] = {}
        self.size = 0

    def add(
        self,
        agent: Agent,
        call: Call,
        result: bytes | Raw,
        now: float,
        *,
        failed: bool = False,
        gated: bool = False,
    ) -> None:
        if is_large(call.arguments) or len(arguments := encode(call.arguments)) > _MOST_BYTES_OF_ARGUMENTS:
            return  # Without all of the arguments, an echo of them could not be recognised.
        # A `Raw` is a view that would keep its whole message alive, so the bytes are copied out of it.
        kept = bytes(memoryview(result)[:MOST_BYTES_OF_READ])
        read = Read(call.server, call.tool, arguments, kept, now, agent.origin.connection, failed, gated)
        key = _key(agent)
        trail = self._trails.get(key) or self._trails.setdefault(key, _Trail())
        self._trails.move_to_end(key)
        trail.reads.append(read)
        size = read.size
        trail.size += size
        self.size += size
        while len(trail.reads) > MOST_READS or trail.size > MOST_BYTES_OF_AGENT:
            self._drop_oldest(key)
        while self.size > MOST_BYTES:
            self._drop_oldest(next(iter(self._trails)))

    def of(self, agent: Agent, now: float, secrets: Sequence[str] = ()) -> list[Read]:
        """The agent's reads, newest first, with those of this connection before all others.

        A read that may hold one of the request's `secrets` is left out, so that no passage can quote it.
        """
        trail = self._trails.get(_key(agent))
        recent = [read for read in reversed(trail.reads) if now - read.at <= LONGEST_AGE] if trail else []
        for secret in secrets:
            clue = max(re.findall(rb"\w+", secret.encode()), key=len, default=b"")
            recent = [read for read in recent if clue not in read.result]
        return sorted(recent, key=lambda read: read.connection != agent.origin.connection)

    def note_preview(self, version: str, steps: Sequence[Step]) -> None:
        """The trail helps to choose a probe, so a request must not choose again after its preview."""
        self._previews[version] = [
            next((each.call for each in step.facts if each.inferred), None) for step in steps
        ]
        if len(self._previews) > _MOST_PREVIEWS:
            del self._previews[next(iter(self._previews))]

    def previewed(self, version: str | None) -> list[Call | None] | None:
        """The inferred probe of each step of a recent preview."""
        return self._previews.get(version or "")

    def expire(self, now: float, erased_until: float) -> None:
        """Drop what is too old, and everything that was read before the newest erased audit entry."""
        until = max(now - LONGEST_AGE, erased_until)
        for key, trail in list(self._trails.items()):
            while trail.reads and trail.reads[0].at <= until:
                self._drop_oldest(key)

    def _drop_oldest(self, key: tuple[str, str, str | None]) -> None:
        trail = self._trails[key]
        size = trail.reads.popleft().size
        trail.size -= size
        self.size -= size
        if not trail.reads:
            del self._trails[key]


def _key(agent: Agent) -> tuple[str, str, str | None]:
    """A name that is given to a new agent of another tenant or owner does not inherit the trail."""
    return agent.name, agent.tenant, agent.owner
