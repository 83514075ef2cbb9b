"""Work on a very large request is done in a thread, so that other callers are served meanwhile.

Handing work to a thread takes longer than most requests do, so small ones stay on the event loop.
"""

import asyncio
from collections.abc import Callable

from msgspec import Raw, Struct
from msgspec.structs import astuple

from sayso.core.canonical import Json, decode, encode

LARGE_TEXT = 128 * 2**10  # bytes
_BYTES_OF_A_PART = 32  # A value, however short, takes about as much work as this much text.


async def decode_aside(data: bytes, nesting: int) -> Json:
    if len(data) < LARGE_TEXT:
        return decode(data, nesting=nesting)
    return await asyncio.to_thread(decode, data, nesting=nesting)


async def encode_aside(value: object) -> Raw:
    """Return the value as JSON that can be put into a message without being encoded again."""
    return Raw(await asyncio.to_thread(encode, value) if is_large(value) else encode(value))


async def aside[T](value: object, work: Callable[[], T]) -> T:
    """Do work that visits every part of `value`."""
    return await aside_if(is_large(value), work)


async def aside_if[T](is_heavy: bool, work: Callable[[], T]) -> T:
    return await asyncio.to_thread(work) if is_heavy else work()


def is_large(value: object) -> bool:
    """It stops at the limit, so it is quick however large the value is."""
    pending, room = [value], LARGE_TEXT
    while pending and room > 0:
        item = pending.pop()
        if isinstance(item, (str, bytes)):
            room -= len(item)
        elif isinstance(item, (dict, list, tuple)):
            room -= len(item) * _BYTES_OF_A_PART
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, Struct):
            pending += astuple(item)
    return room <= 0
