"""How a set of ordinals is stored: in blocks, each a list of offsets if it has few, and otherwise bits."""

import struct
from collections.abc import Collection, Iterator

BLOCK = 2**16  # ordinals, so that an offset is two bytes
_MOST_LISTED = 128
_LONGEST_LIST = 2 * _MOST_LISTED  # bytes. Bits are padded past this, so the length tells the two apart.


def as_bits(stored: bytes) -> int:
    return int.from_bytes(stored, "little") if len(stored) > _LONGEST_LIST else _bits_at(_listed(stored))


def changed(stored: bytes, added: Collection[int], removed: Collection[int]) -> tuple[int, bytes]:
    """How many offsets it then holds, and its new bytes."""
    if len(stored) + 2 * len(added) <= _LONGEST_LIST:
        offsets = {*_listed(stored), *added}.difference(removed) if stored or removed else added
        return len(offsets), struct.pack(f"<{len(offsets)}H", *offsets)
    bits = (as_bits(stored) | _bits_at(added)) & ~_bits_at(removed)
    if (size := bits.bit_count()) <= _MOST_LISTED:
        return size, struct.pack(f"<{size}H", *highest_first(bits))
    return size, bits.to_bytes(max((bits.bit_length() + 7) // 8, _LONGEST_LIST + 1), "little")


def highest_first(bits: int) -> Iterator[int]:
    while bits:
        offset = bits.bit_length() - 1
        yield offset
        bits ^= 1 << offset


def _listed(stored: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(stored) // 2}H", stored)


def _bits_at(offsets: Collection[int]) -> int:
    field = bytearray(max(offsets, default=0) // 8 + 1)
    for offset in offsets:
        field[offset >> 3] |= 1 << (offset & 7)
    return int.from_bytes(field, "little")
