"""The gate before the server of `mklbench ui`. No socket is opened."""

import asyncio

from starlette.responses import Response

from mklbench.tracking import access


def status(app, query):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "path": "/", "query_string": query.encode(), "headers": []}
    asyncio.run(app(scope | {"server": ("127.0.0.1", 5000), "method": "GET"}, None, send))
    return sent[0]["status"]


def test_the_key_on_the_browsers_command_line_works_once():
    keys = access.Keys()
    app = access.guarded(Response(), keys.environment())
    tried = ["", keys.single_use, keys.single_use, keys.lasting, keys.lasting]
    assert [status(app, f"key={key}") for key in tried] == [403, 307, 403, 307, 307]
