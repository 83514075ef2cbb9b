"""An OpenID Connect provider that costs next to nothing. Its code is the nonce, and anyone gets in."""

import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer
from joserfc import jwt
from joserfc.jwk import RSAKey


@asynccontextmanager
async def identity_provider():
    """Yields the `[oidc]` section that leads to it."""
    key = RSAKey.generate_key(2048, auto_kid=True)

    async def metadata(request):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        return web.json_response({"issuer": issuer} | {name: f"{issuer}/{paths[name]}" for name in paths})

    async def keys(request):
        return web.json_response({"keys": [key.as_dict(private=False)]})

    async def token(request):
        now = int(time.time())
        claims = {"iss": issuer, "aud": "sayso", "sub": "noor", "iat": now, "exp": now + 600}
        claims |= {"email": "noor@example.com", "email_verified": True, "groups": ["desk"]}
        signed = jwt.encode(
            {"alg": "RS256", "kid": key.kid}, claims | {"nonce": (await request.post())["code"]}, key
        )
        return web.json_response({"access_token": "unused", "token_type": "Bearer", "id_token": signed})

    app = web.Application()
    app.add_routes(
        [
            web.get("/.well-known/openid-configuration", metadata),
            web.get("/keys", keys),
            web.post("/token", token),
        ]
    )
    async with TestServer(app, host="127.0.0.1") as server:
        issuer = f"http://127.0.0.1:{server.port}"
        yield f'[oidc]\nissuer = "{issuer}"\nclient_id = "sayso"\ngroups = ["desk"]\n'
