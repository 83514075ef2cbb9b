"""A cheap MCP client that checks every reply, and the two ways of driving it."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httptools
import msgspec

VERSIONS = {"handshake": "2025-11-25", "stateless": "2026-07-28"}
INFO = {"name": "benchmark", "version": "1"}
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": VERSIONS["stateless"],
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": INFO,
}
encode, decode = msgspec.json.encode, msgspec.json.decode
numbers = itertools.count(1)


class Caller:
    def __init__(self, era):
        self.era = era

    async def greet(self):
        if self.era == "handshake":
            hello = {"protocolVersion": VERSIONS[self.era], "capabilities": {}, "clientInfo": INFO}
            await self.request("initialize", hello)
            await self.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        else:
            await self.request("server/discover", {})
        return self

    async def request(self, method, params):
        number = next(numbers)
        if self.era == "stateless":
            params["_meta"] = ENVELOPE
        reply = await self.exchange({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        assert reply["id"] == number and "result" in reply, reply
        return reply["result"]

    async def echo(self, size):
        text = str(next(numbers))
        result = await self.request("tools/call", {"name": "echo", "arguments": {"text": text, "size": size}})
        blocks = result["content"]
        assert blocks[0]["text"] == text and len(blocks[1]["text"]) == size, str(result)[:300]

    async def table(self, rows):
        text = str(next(numbers))
        arguments = {"text": text, "size": 0, "table": rows}
        result = await self.request("tools/call", {"name": "echo", "arguments": arguments})
        assert result["content"][0]["text"] == text and len(result["structuredContent"]["rows"]) == rows


class HttpCaller(Caller, asyncio.Protocol):
    def __init__(self, era, url, token):
        super().__init__(era)
        self._head = (
            f"POST {url.path} HTTP/1.1\r\nhost: {url.netloc}\r\ncontent-type: application/json\r\n"
            f"accept: application/json, text/event-stream\r\nmcp-protocol-version: {VERSIONS[era]}\r\n"
            + (f"authorization: Bearer {token}\r\n" if token else "")
        ).encode()
        self._session, self._chunks, self._reply = b"", [], None
        self._parser = httptools.HttpResponseParser(self)

    @classmethod
    async def open(cls, era, url, token=None):
        url = urlsplit(url)
        loop = asyncio.get_running_loop()
        _, caller = await loop.create_connection(lambda: cls(era, url, token), url.hostname, url.port)
        return await caller.greet()

    def connection_made(self, transport):
        self.close, self._write = transport.close, transport.write

    def connection_lost(self, error):
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError("The connection was closed."))

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        if not self._session and name.lower() == b"mcp-session-id":
            self._session = b"mcp-session-id: %s\r\n" % value

    def on_body(self, body):
        self._chunks.append(body)

    def on_message_complete(self):
        body, self._chunks = b"".join(self._chunks), []
        self._reply.set_result(body)

    async def exchange(self, message):
        body, routing = encode(message), b""
        if self.era == "stateless":
            routing = b"mcp-method: %s\r\n" % message["method"].encode()
            routing += b"mcp-name: %s\r\n" % name.encode() if (name := message["params"].get("name")) else b""
        self._reply = asyncio.get_running_loop().create_future()
        self._write(
            b"%s%s%scontent-length: %d\r\n\r\n%s" % (self._head, self._session, routing, len(body), body)
        )
        reply = await self._reply
        if "id" not in message:
            return None
        return decode(reply if reply[:1] == b"{" else memoryview(reply)[reply.rindex(b"data: {") + 6 :])


class StdioCaller(Caller):
    @classmethod
    async def open(cls, era, command, env=None):
        caller, pipe = cls(era), asyncio.subprocess.PIPE
        caller.process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=1 << 26, env=env
        )
        caller.close = caller.process.stdin.close
        return await caller.greet()

    async def exchange(self, message):
        self.process.stdin.write(encode(message) + b"\n")
        return decode(await self.process.stdout.readline()) if "id" in message else None


@asynccontextmanager
async def callers(connect, count):
    opened = [await connect() for _ in range(count)]
    try:
        yield opened
    finally:
        for caller in opened:
            caller.close()


async def rate(works, seconds):
    """Completions a second, with each of `works` repeating back to back."""
    began = time.perf_counter()

    async def repeat(work):
        done = 0
        while time.perf_counter() - began < seconds:
            await work()
            done += 1
        return done

    return sum(await asyncio.gather(*map(repeat, works))) / (time.perf_counter() - began)


async def median_ms(work, times):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        await work()
        taken.append(time.perf_counter() - began)
    return sorted(taken)[len(taken) // 2] * 1000
