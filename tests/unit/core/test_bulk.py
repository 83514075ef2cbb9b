"""Work on large values leaves the event loop, and gives the same bytes."""

import threading
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.bulk import aside, decode_aside
from sayso.core.canonical import canonical
from sayso.core.errors import TooLarge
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


async def test_a_value_of_many_parts_is_worked_on_in_a_thread():
    assert await aside({"rows": [1, 2]}, threading.get_ident) == threading.get_ident()
    assert await aside([{"rows": [[1] * 100] * 200}], threading.get_ident) != threading.get_ident()


async def test_a_large_body_is_decoded_by_the_same_rules():
    assert await decode_aside(b"[%s]" % b",".join([b"0.10"] * 40_000), 4) == [Decimal("0.10")] * 40_000
    with pytest.raises(TooLarge):
        await decode_aside(b'[[[[[["%s"]]]]]]' % (b"x" * 200_000), 4)
