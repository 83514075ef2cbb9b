"""Counts for monitoring. Each reads open operations only, however long the history is."""

from sayso.core.states import TRANSITIONS, State
from sayso.store.transaction import Reader


def open_operations(db: Reader) -> dict[State, int]:
    sql = "SELECT count(*) FROM operations WHERE state = ?"
    return {state: db.value(sql, state.value) for state in TRANSITIONS}


def oldest_awaiting_since(db: Reader) -> float | None:
    # With `state =`, PostgreSQL may walk all numbers in the hope of meeting that state soon.
    since: float | None = db.value(
        "SELECT created_at FROM operations WHERE state BETWEEN 'awaiting' AND 'awaiting' "
        "ORDER BY state, number LIMIT 1"
    )
    return since
