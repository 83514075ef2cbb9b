"""What came of one call to a destination."""

from msgspec import Raw, Struct


class Answered(Struct, frozen=True):
    """The destination's `CallToolResult` (or other MCP result), as the bytes that it sent."""

    result: bytes | Raw
    is_error: bool = False
    members: dict[str, Raw] | None = None  # of `result`, if they are known: finding them reads all of it


class Errored(Struct, frozen=True):
    """The destination's JSON-RPC error object. It does not prove that nothing happened."""

    error: bytes | Raw


class NotSent(Struct, frozen=True):
    """The call certainly had no effect."""

    reason: str


class Lost(Struct, frozen=True):
    """The call may have arrived, and no answer came."""

    reason: str


Outcome = Answered | Errored | NotSent | Lost
