"""Refusals are audit entries too, up to a rate, so that a looping agent cannot fill the disk."""

from contextlib import suppress

from sayso.core.canonical import JsonObject
from sayso.core.errors import SaysoError, TooMany, Unavailable
from sayso.core.invisible import one_line
from sayso.gate.engine import Engine


async def record_refusal(
    engine: Engine,
    actor: str,
    error: SaysoError,
    server: str = "",
    tool: str = "",
    operation_id: str | None = None,
) -> None:
    bucket = ("refusals", actor)
    if not engine.rates.take(bucket, engine.config.limits.refusals_per_minute):
        return
    detail: JsonObject = {"code": error.code, "message": one_line(error.message, 500)}
    if unrecorded := engine.rates.denied_since_last_asked(bucket):
        detail["unrecorded_before"] = unrecorded
    with suppress(Unavailable):  # the refusal stands either way
        await engine.store.write(
            lambda tx: tx.audit(
                "refused",
                one_line(actor),
                detail,
                operation_id=operation_id,
                server=one_line(server),
                tool=one_line(tool),
            )
        )


class RecordingRefusals:
    """`async with` this around whatever may refuse the actor."""

    def __init__(self, engine: Engine, actor: str, server: str = "", tool: str = "") -> None:
        self._engine, self._actor, self._about = engine, actor, (server, tool)

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, SaysoError):
            await record_refusal(self._engine, self._actor, error, *self._about)


def limit_sign_ins(engine: Engine, client: str) -> None:
    """Count one attempt to sign in or enrol from this address."""
    if not engine.rates.take(("sign-ins", client), engine.config.limits.sign_ins_per_minute):
        raise TooMany("There were too many attempts (limits.sign_ins_per_minute).", "Wait a minute.")
