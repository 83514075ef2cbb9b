"""The backend for PostgreSQL. Any number of gateways can share it, and they all use its clock."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from sayso.core.errors import ConfigError
from sayso.store.backend import HEAD, Connection, Cursor, Parameters, Row, Statement, in_our_format

try:
    import psycopg
except ImportError:
    raise ConfigError("PostgreSQL needs an extra package.", 'Install Sayso with "[postgres]".') from None

_CHANNEL = "sayso"
# Without keep-alives, a database whose host has vanished would hold a node up for hours.
# The URL can override each of these options.
_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 20_000}
# A node that freezes inside a transaction holds the write lock. The server ends its session instead.
_SESSION = (
    "SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '30s'; SET extra_float_digits = 3; "
    "SET jit = off; "  # Our queries are too short to win back the time that compiling them takes.
    # With asynchronous commits, a crash could forget that a call was sent. A stricter setting is kept.
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))).encode()


class _Connection:
    def __init__(self, address: str) -> None:
        self.raw = psycopg.connect(address, autocommit=True, client_encoding="utf8")
        self.raw.execute(_SESSION)

    def execute(self, sql: str, parameters: Parameters = ()) -> Cursor:
        cursor = psycopg.RawCursor(self.raw).execute(_numbered(sql), parameters, binary=bool(parameters))
        cursor.nextset()  # If there are two statements, the second gives the answer.
        return cursor

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> None:
        # All rows go in one message. A node that froze inside psycopg's pipeline would not count as idle,
        # so it would keep the write lock.
        bind, template = psycopg.ClientCursor(self.raw).mogrify, sql.replace("%", "%%").replace("?", "%s")
        if statements := ";".join(bind(template, row) for row in rows):
            self.raw.execute(statements.encode(), prepare=False)

    def close(self) -> None:
        self.raw.close()


class Postgres:
    embedded = False
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    end_snapshot = "COMMIT"  # A rollback would make psycopg forget its prepared statements.
    errors = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            options: dict[str, Any] = _OPTIONS | psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.ProgrammingError, ValueError) as error:
            # What follows the colon quotes the URL, and may be the password.
            cause, hint = str(error).partition(":")[0], "Percent-encode a password's special characters."
            raise ConfigError(f"The PostgreSQL URL cannot be used: {cause}.", hint) from None
        self._address = psycopg.conninfo.make_conninfo(**options)
        self._node = uuid.uuid4().hex
        self.name = f"PostgreSQL at {parts.netloc.rpartition('@')[2]}{parts.path}"
        self.url = "postgresql+psycopg://"

    def connect(self) -> _Connection:
        return _Connection(self._address)

    def connect_to_migrate(self) -> object:
        return psycopg.connect(self._address, client_encoding="utf8")

    def revision(self, connection: Connection) -> str | None:
        if (encoding := connection.execute("SHOW server_encoding").fetchone()[0]) != "UTF8":
            raise ConfigError(f"{self.name} has the encoding {encoding}.", "Create it with ENCODING 'UTF8'.")
        if not connection.execute("SELECT to_regclass('alembic_version')").fetchone()[0]:
            return None
        row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        return row[0] if row else None

    def begin(self, connection: Connection) -> Row:
        # The clock is read outside the subquery, so that it is read after the lock is won.
        sql = (
            f"BEGIN; SELECT *, extract(epoch FROM clock_timestamp())::float8 FROM ({HEAD} FOR UPDATE) AS head"
        )
        return in_our_format(connection.execute(sql).fetchone())

    def finish(self, connection: Connection, writes: list[Statement], topics: set[str]) -> None:
        """Do it all in one round trip, since every node waits meanwhile.

        If a job has aborted the transaction, this raises an error, whereas COMMIT would roll back silently.
        """
        named = ", ".join(f"write{index} AS ({sql})" for index, (sql, _) in enumerate(writes))
        notify = f"SELECT pg_notify('{_CHANNEL}', message) FROM unnest(?::text[]) AS message"
        values = [value for _, parameters in writes for value in parameters]
        messages = [f"{self._node} {topic}" for topic in topics]
        connection.execute(f"WITH {named} {notify}" if writes else notify, [*values, messages])

    def announcements(self, stopped: Callable[[], bool]) -> Iterator[str | None]:
        with self.connect().raw as listener:
            listener.execute(f"LISTEN {_CHANNEL}")
            yield None  # Anything may have changed while nobody was listening.
            while not stopped():
                for message in listener.notifies(timeout=0.2):
                    node, _, topic = message.payload.partition(" ")
                    if node != self._node:
                        yield topic
