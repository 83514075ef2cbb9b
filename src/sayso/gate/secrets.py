"""Secret arguments. A keyed hash stands in for each, and the value itself is stored encrypted.

The hash is part of the version, so an approval covers the secret although nobody sees it (promise 2).
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from urllib.parse import quote, quote_plus, unquote

from msgspec.structs import replace

from sayso.core.canonical import Json, JsonObject, as_text, by_value, decode, encode
from sayso.core.errors import EvidenceError
from sayso.core.operation import Dossier
from sayso.core.proposal import Call, Proposal, Step
from sayso.gate.desk import Desk
from sayso.keys import Keys
from sayso.store import operations

_HIDDEN = "[secret]"
_PASSWORD_IN_ADDRESS = re.compile(r"[\w+.:-]+://[^/:@]*:([^/]+)@")
_SHORTEST = 4  # Anything shorter would match all over ordinary text.


def mask(keys: Keys, arguments: JsonObject, secret: Collection[str], hidden: Sequence[str]) -> JsonObject:
    """Replace each secret with its hash, and take the `hidden` texts out of everything else.

    `secret` names arguments, or parts of them such as "fields.0.value".
    """
    if not secret and not hidden:
        return arguments

    def masked(path: str, value: Json) -> Json:
        if path in secret:
            return f"secret:{keys.mac('secret', by_value(value))[:32]}"
        if not (_holds_secret(path, secret) and isinstance(value, dict | list)):
            return redact(value, hidden)
        members = {name: masked(f"{path}.{name}", item) for name, item in _members(value)}
        return members if isinstance(value, dict) else list(members.values())

    return {name: masked(name, value) for name, value in arguments.items()}


def without_secrets(keys: Keys, arguments: JsonObject, secret: Collection[str]) -> JsonObject:
    """Mask one call's secrets, wherever its arguments repeat them."""
    return mask(keys, arguments, secret, secret_texts(arguments, secret)) if secret else arguments


def _members(value: JsonObject | list[Json]) -> Iterable[tuple[str | int, Json]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def _holds_secret(path: str, secret: Collection[str]) -> bool:
    return any(each.startswith(f"{path}.") for each in secret)


def _secret_values(
    value: JsonObject | list[Json], secret: Collection[str], above: str = ""
) -> Iterator[Json]:
    for name, item in _members(value) if secret else ():
        if (path := f"{above}{name}") in secret:
            yield item
        elif isinstance(item, dict | list) and _holds_secret(path, secret):
            yield from _secret_values(item, secret, f"{path}.")


def secret_texts(arguments: JsonObject, secret: Collection[str]) -> list[str]:
    """List every text that would give one of the secret arguments away, the longest first."""
    parts = {part for value in _secret_values(arguments, secret) for part in _parts(value)}
    spellings = {each for part in parts if len(part) >= _SHORTEST for each in _spellings(part)}
    return longest_first(spellings)


def longest_first(texts: Iterable[str]) -> list[str]:
    """In the order for redacting, so that a part of a secret never breaks up the whole."""
    return sorted(set(texts), key=lambda text: (-len(text), text))


def _parts(value: Json) -> Iterator[str]:
    """Yield the whole value, each value inside it, and the password of an address."""
    if value is None or isinstance(value, bool):
        return
    yield as_text(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    elif isinstance(value, str) and (address := _PASSWORD_IN_ADDRESS.match(value)):
        yield unquote(address[1])


def _spellings(text: str) -> tuple[str, ...]:
    """Return the text as it is, and as it would be written inside an address or inside JSON."""
    return text, quote(text, safe=""), quote(text), quote_plus(text), encode(text).decode()[1:-1]


def redact(value: Json, texts: Sequence[str]) -> Json:
    """Return the value without these secrets, for when a reason or a probe's answer repeats them."""
    if not texts:
        return value
    if isinstance(value, dict):
        return {redact(name, texts): redact(item, texts) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact(item, texts) for item in value]
    if not isinstance(value, str):
        return (
            _HIDDEN
            if value is not None and not isinstance(value, bool) and as_text(value) in texts
            else value
        )
    for text in texts:
        value = value.replace(text, _HIDDEN)
    return value


def encrypt(keys: Keys, proposal: Proposal, calls: Sequence[Call]) -> bytes | None:
    secrets = [
        {name: call.arguments[name] for name in step.sealed}
        for step, call in zip(proposal.steps, calls, strict=True)
    ]
    return keys.encrypt(encode(secrets)) if any(secrets) else None


async def real_calls(desk: Desk, dossier: Dossier) -> tuple[Call, ...]:
    """Return each step as it will be sent, with its secrets decrypted."""
    steps = dossier.steps
    if not any(step.sealed for step in steps):
        return tuple(replace(step.call, observed=step.observed) for step in steps)
    stored = await desk.store.read(lambda db: operations.encrypted_secrets(db, dossier.operation))
    real = [
        (step, step.arguments | secrets)
        for step, secrets in zip(steps, decode(desk.keys.decrypt(stored or b"")), strict=True)
    ]
    # Whoever can write the database could have put another operation's secrets here.
    found = (secret_texts(arguments, step.secret + step.secret_parts) for step, arguments in real)
    hidden = longest_first(text for texts in found for text in texts)
    if any(not _stands_for(desk.keys, step, arguments, hidden) for step, arguments in real):
        raise EvidenceError(f"The secret arguments of operation {dossier.operation.id} are not its own.")
    return tuple(replace(step.call, arguments=arguments, observed=step.observed) for step, arguments in real)


def _stands_for(keys: Keys, step: Step, real: JsonObject, hidden: Sequence[str]) -> bool:
    """Whether the step's arguments are what masking these gives. Only the encrypted ones were masked."""
    masked = mask(keys, {name: real[name] for name in step.sealed}, step.secret + step.secret_parts, hidden)
    return real | masked == step.arguments
