"""The leanest relay that the official SDK allows: its server in front of aiohttp, with no checks at all.

python sdk_proxy.py UPSTREAM_URL PORT
"""

import sys

import aiohttp
import msgspec
import uvicorn
import uvloop
from mcp import types
from mcp.server.lowlevel import Server


async def main(upstream, port):
    async with aiohttp.ClientSession(read_bufsize=2**20) as http:

        async def ask(method, params):
            request = msgspec.json.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            async with http.post(upstream, data=request) as reply:
                return msgspec.json.decode(await reply.read())["result"]

        async def call_tool(context, params):
            result = await ask("tools/call", {"name": params.name, "arguments": params.arguments})
            return types.CallToolResult.model_validate(result)

        app = Server("relay", on_call_tool=call_tool).streamable_http_app(json_response=True)
        settings = uvicorn.Config(app, host="127.0.0.1", port=int(port), log_level="error", access_log=False)
        await uvicorn.Server(settings).serve()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
