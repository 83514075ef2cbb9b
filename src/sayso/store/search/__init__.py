"""The search index: for each term, a bitmap of the operations that have it.

A request only appends its words to `search_tail`. Later, many at a time, the tail is folded: each operation
gets a row in `search_folded` with the next ordinal, and that bit in `search_bitmaps` for each of its terms.
So the tail holds whatever the bitmaps do not say yet, and a search reads both.
"""
