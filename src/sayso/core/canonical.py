"""Exact JSON: one parse, one canonical form, and numbers that keep their value.

What is hashed, shown and sent must be the same value (promise 2). A float would round it, so fractions are
`Decimal`.
"""

import hashlib
import math
import sys
from decimal import Decimal
from typing import Any

import msgspec

from sayso.core.errors import InvalidInput, TooLarge

Json = Any
JsonObject = dict[str, Any]

_MOST_DIGITS = 4300  # Python puts the same limit on whole numbers.
# Most values have one of these types, and checking for them saves a function call on each.
_PLAIN = frozenset({str, int, bool, type(None)})


def exact_number(literal: str) -> Decimal:
    """Parse a fraction without rounding. Every decoder of agent or upstream JSON has this as `float_hook`."""
    if len(literal) < 300 and "e" not in literal and "E" not in literal:
        return Decimal(literal)  # With so few digits and no exponent, it is within both limits below.
    rounded = float(literal)
    try:
        number = Decimal(literal)
    except ArithmeticError:
        number = None
    # A destination would read these as infinity or zero, which is not what the page showed.
    if number is None or math.isinf(rounded) or (number and abs(rounded) < sys.float_info.min):
        raise ValueError(f"the number {literal[:40]} is out of range")
    # A number such as 0e-999999999 would take a gigabyte once it was written out or added up.
    if len(literal) > _MOST_DIGITS or number.adjusted() < -_MOST_DIGITS:
        raise ValueError(f"the number {literal[:40]} has more than {_MOST_DIGITS} digits")
    return number


def _as_written(number: Decimal) -> msgspec.Raw:
    """The encoder can do this itself, but it would keep other threads waiting until its last number."""
    return msgspec.Raw(str(number))


_decoder = msgspec.json.Decoder(float_hook=exact_number)
_encoder = msgspec.json.Encoder(decimal_format=_as_written)
_sorted_encoder = msgspec.json.Encoder(decimal_format=_as_written, order="sorted")

encode = _encoder.encode
canonical = _sorted_encoder.encode


def decode(data: bytes | str | msgspec.Raw, *, nesting: int | None = None) -> Json:
    """Parse JSON, with fractions as `Decimal`. Pass `nesting` for anything an agent sent."""
    try:
        value = _decoder.decode(data)
    except RecursionError:
        raise _too_deep(nesting or 64) from None
    except ValueError as error:
        raise InvalidInput(f"This is not valid JSON: {error}.") from None
    # Counting brackets is far cheaper than walking, and settles nearly every request.
    if nesting is not None and not (
        isinstance(data, bytes) and data.count(b"{") + data.count(b"[") <= nesting
    ):
        check_nesting(value, nesting)
    return value


def check_nesting(value: Json, limit: int) -> None:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if type(item) not in _PLAIN and isinstance(item, (dict, list))]
        if not containers:
            return
        level = []
        for item in containers:
            level.extend(item.values() if isinstance(item, dict) else item)
    raise _too_deep(limit)


def _too_deep(limit: int) -> TooLarge:
    return TooLarge(f"The JSON is nested more than {limit} levels deep (limits.nesting).")


def from_python(value: object) -> Json:
    """Return a Python value as it would arrive over the wire. NaN and infinities are refused."""
    try:
        plain = msgspec.to_builtins(value, builtin_types=(Decimal,), str_keys=True)
        _require_finite(plain)
        return decode(encode(plain))
    except (TypeError, UnicodeError, RecursionError) as error:
        raise InvalidInput(f"This value cannot be written as JSON: {error}.") from None


def _require_finite(value: Json) -> None:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _require_finite(item)
    elif isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        raise InvalidInput(f"{value} is not a number that JSON can carry.")


def by_value(value: Json) -> bytes:
    """Return bytes that are equal exactly when the values are: 50 and 50.0 agree, 1 and true do not."""
    return canonical(_trim_numbers(value))


def _trim_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: item if type(item) in _PLAIN else _trim_numbers(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _PLAIN else _trim_numbers(item) for item in value]
    if isinstance(value, Decimal):
        text = str(value)
        if text[-1] != "0" and "." in text and "E" not in text:
            return value  # Most fractions have nothing to trim, and this is much quicker to find out.
        return int(value) if value == int(value) else Decimal(f"{value:f}".rstrip("0"))
    return value


def as_text(value: Json) -> str:
    """Write a value as a person would read or type it."""
    if isinstance(value, str):
        return value
    return f"{value:f}" if isinstance(value, Decimal) else encode(value).decode()


def as_number(value: Json) -> Decimal | None:
    return Decimal(value) if isinstance(value, int | Decimal) and not isinstance(value, bool) else None


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
