"""What `sayso audit` and `sayso receipt` share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from sayso.cli.output import emit_json
from sayso.cli.parsing import PATH
from sayso.core.errors import InvalidInput, SaysoError
from sayso.core.invisible import printable
from sayso.evidence.files import new_file
from sayso.evidence.signing import PublicKey
from sayso.evidence.verify import Broken
from sayso.home import Home
from sayso.keys import Keys

output_option = click.option("--output", "-o", type=PATH, help="A new file. Default: standard output.")
key_option = click.option(
    "--key", metavar="PUBLIC_KEY", help="From `sayso audit key`, or a file with it. Default: SAYSO_HOME's."
)


def public_key_of(given: str | None) -> PublicKey:
    if given is not None:
        return PublicKey.given(given)
    home = Home.find()
    if not home.key_file.exists():
        raise InvalidInput(
            "There is no gateway here, so its public key is needed.",
            "Pass it with --key. The operator prints it with `sayso audit key`.",
        )
    return PublicKey.of(Keys.load(home))


@contextmanager
def faults_as_json(as_json: bool) -> Iterator[None]:
    try:
        yield
    except SaysoError as error:
        if as_json:
            where = {"entry": error.seq, "cause": error.cause} if isinstance(error, Broken) else {}
            emit_json({"ok": False, "code": error.code, "message": str(error), **where})
        raise


@contextmanager
def destination(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
    else:
        with new_file(output) as file:
            yield file


def write_out(file: IO[bytes], data: bytes) -> None:
    """A terminal gets invisible characters spelled out. A file or a pipe gets the exact bytes."""
    file.write(printable(data.decode("utf-8-sig", errors="replace")).encode() if file.isatty() else data)
