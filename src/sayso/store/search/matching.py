"""Which folded operations have all of some terms."""

from collections.abc import Collection, Iterator

from sayso.store.search import bitmaps
from sayso.store.transaction import Reader, marks

_WIDENING = 32  # a page is mostly filled from the newest block, so that is read alone


def ordinals(db: Reader, terms: Collection[str], before: int | None) -> Iterator[int]:
    """Newest first, and only as far as they are asked for. `before` is an operation's number."""
    known = db.all(
        f"SELECT term, max(block) FROM search_bitmaps WHERE term IN ({marks(len(terms))}) "
        "GROUP BY term ORDER BY sum(size)",
        *terms,
    )
    if len(known) < len(terms):
        return
    rarest_first = [term for term, _ in known]
    end = (min(block for _, block in known) + 1) * bitmaps.BLOCK
    if before is not None:
        last = "SELECT ordinal + 1 FROM search_folded WHERE number < ? ORDER BY number DESC LIMIT 1"
        end = min(end, db.value(last, before) or 0)
    blocks, width = range((end - 1) // bitmaps.BLOCK, -1, -1), 1
    while blocks:
        for block, bits in sorted(_intersection(db, rarest_first, blocks[:width]).items(), reverse=True):
            first = block * bitmaps.BLOCK
            wanted = bits & ((1 << min(end - first, bitmaps.BLOCK)) - 1)
            yield from (first + offset for offset in bitmaps.highest_first(wanted))
        blocks, width = blocks[width:], _WIDENING


def _intersection(db: Reader, terms: list[str], blocks: range) -> dict[int, int]:
    """By block. Each further term is read only where something is left."""
    left = dict.fromkeys(blocks, -1)
    for term in terms:
        sql = f"SELECT block, members FROM search_bitmaps WHERE term = ? AND block IN ({marks(len(left))})"
        rows = db.all(sql, term, *left)
        left = {block: bits for block, stored in rows if (bits := left[block] & bitmaps.as_bits(stored))}
        if not left:
            break
    return left
