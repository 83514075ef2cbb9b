"""What differs between the two databases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from sayso.core.errors import Unavailable
from sayso.core.invisible import one_line

Row = tuple[Any, ...]
Parameters = Sequence[object]
Statement = tuple[str, Parameters]


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """In autocommit mode. Statements mark their parameters with `?`."""

    def execute(self, sql: str, parameters: Parameters = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Parameters], /) -> object: ...
    def close(self) -> None: ...


class Backend(Protocol):
    name: str  # for messages; never a password
    url: str  # for SQLAlchemy, which runs the migrations
    embedded: bool  # a small read takes microseconds, so it needs no thread
    begin_snapshot: str
    end_snapshot: str

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        """What the driver raises when the database, and not the statement, is at fault."""

    def connect(self) -> Connection: ...

    def connect_to_migrate(self) -> object:
        """The driver's own connection, for SQLAlchemy."""

    def revision(self, connection: Connection) -> str | None:
        """The last migration that was applied."""

    def begin(self, connection: Connection) -> Row:
        """Take the one write lock. Returns the chain's seq and hash, who paused, and the time."""

    def finish(self, connection: Connection, writes: list[Statement], topics: set[str]) -> None:
        """The last writes, each to rows of its own. Other processes hear of `topics` at the commit."""

    def announcements(self, stopped: Callable[[], bool]) -> Iterator[str | None]:
        """Blocks, and yields what other processes changed. None: anything may have."""


def unavailable(verb: str, error: Exception) -> Unavailable:
    return Unavailable(
        f"Sayso's store cannot be {verb} ({one_line(str(error))}).",
        "Try again once the operator has mended it.",
    )
