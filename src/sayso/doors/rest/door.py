"""From an HTTP request to its endpoint: the token, the limits, one exact parse, and one shape of error."""

import asyncio
import logging
import re
from codecs import BOM_UTF8
from collections.abc import Awaitable, Mapping
from contextlib import suppress

from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from sayso.bulk import decode_aside, encode_aside
from sayso.core.canonical import encode
from sayso.core.errors import InvalidInput, NotFound, SaysoError, TooLarge, Unauthenticated, Unavailable
from sayso.core.invisible import one_line
from sayso.core.own_host import for_programs
from sayso.core.people import Agent
from sayso.core.states import State
from sayso.doors import auth
from sayso.doors.bodies import read_body
from sayso.doors.desktop import Desktop
from sayso.doors.explicit_flow import parse
from sayso.doors.mcp.wire import too_large
from sayso.doors.rest import openapi
from sayso.doors.rest.endpoints import PATHS, Endpoint, Visit
from sayso.engine import Engine
from sayso.gate import record_refusal
from sayso.protocol.explicit import LONGEST_WAIT, UUID_PATTERN, Called, Problem, Refusal, Status

log = logging.getLogger(__name__)

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


class _WrongMethod(SaysoError):
    code = "method_not_allowed"
    status = 405


def routes(engine: Engine, desktop: Desktop) -> list[BaseRoute]:
    async def document(request: Request) -> Response:
        return _json(openapi.document(for_programs(engine.url)))

    return [
        *(Route(path, _Resource(engine, desktop, methods)) for path, methods in PATHS.items()),
        Route("/v1/openapi.json", document),
        Route("/v1/{rest:path}", _Resource(engine, desktop, {})),
    ]


class _Resource:
    def __init__(self, engine: Engine, desktop: Desktop, methods: Mapping[str, Endpoint]) -> None:
        self._engine = engine
        self._desktop = desktop
        self._methods = methods

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            await (await self._respond(Request(scope, receive)))(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        try:
            return _json(await encode_aside(await self._answer(request)))
        except Unauthenticated as error:
            if "authorization" in request.headers:
                await record_refusal(self._engine, "", error)
            return _refusal(error, **auth.challenge(self._engine, "/v1"))
        except _WrongMethod as error:
            return _refusal(error, allow=", ".join(self._methods))
        except SaysoError as error:
            return _refusal(error)
        except ClientDisconnect:
            raise
        except Exception:
            log.exception("A REST request failed")
            hint = "Look the operation up before you try again. The gateway's log has the cause."
            return _refusal(Unavailable("The gateway could not finish this request.", hint))

    async def _answer(self, request: Request) -> Struct:
        if not self._methods:
            raise NotFound("There is no such route.", "/v1/openapi.json lists them.")
        if (endpoint := self._methods.get(request.method)) is None:
            raise _WrongMethod(f"This route takes {' and '.join(self._methods)}.")
        agent = await auth.authenticate(self._engine, request.headers.get("authorization", ""))
        try:
            visit = self._visit(request, endpoint, auth.with_origin(agent, dict(request.scope["headers"])))
            body = [await self._body(request, endpoint.body)] if endpoint.body else []
        except (InvalidInput, TooLarge) as error:
            await record_refusal(self._engine, agent.name, error)
            raise
        work = endpoint.handler(visit, *body)
        answer = await (_while_connected(request, work) if visit.wait else work)
        operation = answer.operation if isinstance(answer, Called) else answer
        if request.method != "GET" and isinstance(operation, Status) and operation.state is State.AWAITING:
            await self._desktop.show(request.scope, [operation.id])
        return answer

    def _visit(self, request: Request, endpoint: Endpoint, agent: Agent) -> Visit:
        operation_id = request.path_params.get("id", "")
        # The gate says what is wrong with an id that is to be taken.
        if operation_id and request.method != "PUT" and not re.fullmatch(UUID_PATTERN, operation_id):
            raise NotFound("This agent has no such operation.", "An operation's id is a UUID.")
        if not request.scope["query_string"]:
            return Visit(self._engine, agent, operation_id)
        query = request.query_params
        for name in query.keys() - endpoint.query:
            raise InvalidInput(f"This route has no parameter {one_line(name, 60)!r}.")
        return Visit(self._engine, agent, operation_id, _seconds(query.get("wait", "0")), query.get("server"))

    async def _body(self, request: Request, shape: type[Struct]) -> Struct:
        limits = self._engine.config.limits
        if (body := await read_body(request, limits.request_bytes)) is None:
            raise too_large(limits)
        return parse(await decode_aside(body.removeprefix(BOM_UTF8), limits.nesting), shape)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if (seconds := float(text)) >= 0:
            return min(seconds, LONGEST_WAIT)
    raise InvalidInput("`wait` is a number of seconds, 0 or more.")


async def _while_connected(request: Request, work: Awaitable[Struct]) -> Struct:
    """An agent that has hung up is no longer waiting, so a later approval must not run for it."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    answer, gone = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


def _json(value: object, status: int = 200, **headers: str) -> Response:
    return Response(encode(value), status, _HEADERS | headers, "application/json")


def _refusal(error: SaysoError, **headers: str) -> Response:
    return _json(Refusal(Problem(error.code, error.message, error.hint)), error.status, **headers)
