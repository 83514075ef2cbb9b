"""An MCP server that costs next to nothing, so that a benchmark measures what stands in front of it.

python echo.py ERA [PORT]      without a port it speaks stdio
"""

import asyncio
import os
import sys
from functools import cache

import httptools
import msgspec
import uvloop

ERA = sys.argv[1]
PREFIX = "io.modelcontextprotocol/"
INFO = {"name": "echo", "version": "1"}
TYPES = {"text": "string", "size": "integer", "table": "integer"}  # A rule passes no unnamed argument.
SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
MORE_TOOLS = [f"tool{number}" for number in range(int(os.environ.get("MORE_TOOLS", 0)))]
ABOUT = {"description": os.environ["DESCRIPTION"]} if "DESCRIPTION" in os.environ else {}
encode, decode = msgspec.json.encode, msgspec.json.decode


@cache
def padding(size):
    return "x" * size


@cache
def table(rows):
    """About 100 bytes a row."""
    note = 'Zürich, "by the lake"\n予約'
    cells = [
        {"id": n, "price": n / 8, "paid": n % 3 == 0, "note": note, "tags": ["a", None]} for n in range(rows)
    ]
    return msgspec.Raw(encode({"rows": cells}))


def result_of(method, params):
    if method == "tools/call":
        arguments = params["arguments"]
        blocks = (arguments["text"], padding(arguments["size"]))
        more = {"structuredContent": table(arguments["table"])} if "table" in arguments else {}
        return {"content": [{"type": "text", "text": text} for text in blocks], **more}
    about, fresh = {"capabilities": {"tools": {}}}, {"ttlMs": 0, "cacheScope": "public"}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": SCHEMA, **ABOUT} for name in ("echo", "gated", *MORE_TOOLS)]
        return {"tools": tools, **(fresh if ERA == "stateless" else {})}
    if method == "initialize" and ERA == "handshake":
        return {**about, "protocolVersion": "2025-11-25", "serverInfo": INFO}
    if method == "server/discover" and ERA == "stateless":
        return {**about, **fresh, "supportedVersions": ["2026-07-28"], "_meta": {f"{PREFIX}serverInfo": INFO}}
    return {} if method == "ping" else None


def answer(body, result_of=result_of):
    request = decode(body)
    if "id" not in request:
        return b""
    result = result_of(request["method"], request.get("params"))
    if result is None:
        return encode({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "No."}})
    if ERA == "stateless":
        result["resultType"] = "complete"
    return encode({"jsonrpc": "2.0", "id": request["id"], "result": result})


class Http(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser, self.body = transport, httptools.HttpRequestParser(self), b""

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        body, self.body = self.body, b""
        reply = answer(body) if body else b""
        status = b"200 OK" if reply else b"202 Accepted" if body else b"405 Method Not Allowed"
        head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self.transport.writelines((head % (status, len(reply)), reply))


async def serve_http(port):
    server = await asyncio.get_running_loop().create_server(Http, "127.0.0.1", port)
    await server.serve_forever()


def serve_stdio(answer=answer):
    rest = b""
    while chunk := os.read(0, 1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        sys.stdout.buffer.write(b"".join(reply + b"\n" for reply in map(answer, lines) if reply))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    uvloop.run(serve_http(int(sys.argv[2]))) if sys.argv[2:] else serve_stdio()
