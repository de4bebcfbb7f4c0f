"""Keeps other users of the machine out of the server that `mklbench ui` starts.

Any local user can reach a port on loopback. So a request needs a key, which the printed links
carry and the browser then keeps as a cookie.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

VARIABLE = "MKLBENCH_UI_KEYS"  # of the server's environment, which only its user can read
HEALTH = "/health"  # says only that the server is up
REFUSAL = "This server is private. Open one of the links that `mklbench ui` printed.\n"


@dataclass(frozen=True)
class Keys:
    """The secrets of one server."""

    lasting: str = field(default_factory=secrets.token_urlsafe)
    # For the browser's command line, which every user can read: it opens the server only once.
    single_use: str = field(default_factory=secrets.token_urlsafe)

    def environment(self) -> dict[str, str]:
        """The variable that hands these keys to the server."""
        return {VARIABLE: f"{self.lasting} {self.single_use}"}


def with_key(link: str, key: str) -> str:
    """A link that has no query before its "#", with the key as its query."""
    address, hash_sign, fragment = link.partition("#")
    return f"{address}?key={key}{hash_sign}{fragment}"


def guarded(app: ASGIApp, environment: Mapping[str, str]) -> ASGIApp:
    """The app behind a gate, if the environment has keys for one."""
    if VARIABLE not in environment:
        return app
    return _Gate(app, Keys(*environment[VARIABLE].split()))


def _is(given: str, key: str) -> bool:
    return secrets.compare_digest(given.encode(), key.encode())


class _Gate:
    """Passes on the requests that have the key, as a cookie or as a bearer's token."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys
        self._is_spent = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await (answer or self._app)(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """A refusal, a redirection that sets the cookie, or None if the request may pass."""
        keys = self._keys
        cookie = f"mklbench-{request.url.port}"  # a host's servers share its cookies
        in_link = request.query_params.get("key", "")
        is_first_use = not self._is_spent and _is(in_link, keys.single_use)
        if is_first_use:
            self._is_spent = True
        if is_first_use or _is(in_link, keys.lasting):
            welcome = RedirectResponse(request.url.remove_query_params("key"))
            welcome.set_cookie(cookie, keys.lasting, httponly=True, samesite="lax")
            return welcome
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        has_key = _is(request.cookies.get(cookie, ""), keys.lasting) or _is(token, keys.lasting)
        if has_key or request.scope["path"] == HEALTH:
            return None
        return PlainTextResponse(REFUSAL, 403)
