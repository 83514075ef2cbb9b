"""Work on large values leaves the event loop, and gives the same bytes."""

import threading
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.bulk import aside
from sayso.core.canonical import canonical
from sayso.core.proposal import Call


@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_a_fraction_is_written_as_in_the_proposals_that_are_stored_already(number):
    assert canonical([number]) == msgspec.json.Encoder(decimal_format="number").encode([number])


@pytest.mark.parametrize(
    ("arguments", "is_large"),
    [
        ({"to": ["ann@example.com"], "amount": Decimal("1.50")}, False),
        ({"text": "x" * 200_000}, True),
        ({"rows": [{"cells": [1] * 100} for _ in range(100)]}, True),
    ],
)
async def test_only_large_work_goes_to_a_thread(arguments, is_large):
    thread = await aside((Call("shop", "send", arguments),), threading.current_thread)
    assert (thread is not threading.current_thread()) is is_large
