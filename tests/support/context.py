"""A page's context, worked out from made-up reads and with no gateway."""

import asyncio
from datetime import UTC, datetime

from sayso.context.inference import could_probe
from sayso.context.inquiry import Inquiry
from sayso.context.trail import Read
from sayso.core.canonical import encode, from_python
from sayso.core.context import Past
from sayso.core.definition import Definition
from sayso.core.proposal import Case, Place, Proposal, Step
from sayso.core.states import RunMode

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC).timestamp()


def result(answer):
    """As most servers answer: JSON or prose inside one block of text."""
    text = answer if isinstance(answer, str) else encode(answer).decode()
    return encode({"content": [{"type": "text", "text": text}]})


def read(tool, answer, *, on="crm", at=NOW - 60, **arguments):
    return Read(on, tool, encode(arguments), answer if isinstance(answer, bytes) else result(answer), at)


def tool(name, *required, optional=(), types=None, **members):
    properties = {
        field: {"type": (types or {})[field]} if field in (types or {}) else {} for field in required
    }
    schema = {"type": "object", "properties": properties | {field: {} for field in optional}}
    return Definition({"name": name, "inputSchema": schema | {"required": list(required)}, **members})


def step(name, /, **arguments):
    return Step(Place("crm", ""), name, from_python(arguments), "")


def page(asked, *reads, server=None, past=None, case=None):
    """Returns the step with its facts, and its context. `server` maps each tool to a function."""
    server = server or {}
    answers = {definition.name: answer for definition, answer in server.items()}

    async def fetch(calls):
        given = (answers[call.tool](**call.arguments) for call in calls)
        return [each if isinstance(each, bytes | None) else result(each) for each in given]

    async def work():
        readers = {"crm": [each for each in server if could_probe(each)]}
        inquiry = Inquiry([tool(asked.tool, *asked.arguments)], reads[::-1], readers, fetch, NOW)
        steps = tuple(await inquiry.with_records([asked]))
        proposal = Proposal("bot", steps, RunMode.ON_APPROVAL, "", case=case or Case())
        return steps[0], await inquiry.context(proposal, past or Past(), is_large=False)

    return asyncio.run(work())


def names(asked, *reads, **options):
    return {name.value: name.text for name in page(asked, *reads, **options)[1].step(0).names}


def warnings(asked, *reads, **options):
    return page(asked, *reads, **options)[1].warnings


def kinds(asked, *reads, **options):
    return [str(warning.kind) for warning in warnings(asked, *reads, **options)]
