"""Who may call what. It runs before the body is read, and whatever is not listed as open needs the key."""

import re
from hmac import compare_digest
from urllib.parse import urlsplit

from fastapi import Response
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.services.keys import is_loopback
from app.settings import Settings
from app.web.problems import problem

_OPEN = re.compile(r"/(healthz|readyz|docs|openapi\.json|static/.*|static-offline-docs/.*)?")
_QUERIES = re.compile(
    r"POST /v1/((detect|describe|match|classify|segment)/[\w-]+|filter)|GET /(metrics|v1/models(/[^/]+)?)"
)
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def is_open(path: str) -> bool:
    return bool(_OPEN.fullmatch(path))


class Access:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and not is_open(scope["path"]):
            check = self._check_key if self._settings.api_key else self._check_local
            refusal = check(scope, Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: Headers) -> Response | None:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return problem(401, "This service needs a key; send it as `Authorization: Bearer <key>`.", _CHALLENGE)
        if _is_key(key, self._settings.api_key):
            return None
        if not _is_key(key, self._settings.query_key):
            return problem(401, "That is not this service's key.", _CHALLENGE)
        if not _QUERIES.fullmatch(f"{scope['method']} {scope['path']}"):
            return problem(403, "That key may only query; this needs the full key.")
        return None

    def _check_local(self, scope: Scope, headers: Headers) -> Response | None:
        """With no key, a page on another site must get nothing: by a form post, or by pointing its name at us."""
        host, origin = headers.get("host", ""), headers.get("origin")
        client_is_local = not scope.get("client") or is_loopback(scope["client"][0])
        if not client_is_local or not is_loopback(_host_name(host)):
            return problem(403, "With no key, only localhost is served; set KEENSIGHT_API_KEY to serve other names.")
        if origin is None:  # browsers send none when a page embeds a picture, such as a model's
            embedded = headers.get("sec-fetch-mode") == "no-cors"
            foreign = embedded and headers.get("sec-fetch-site") != "same-origin"
        else:
            foreign = origin not in (f"{scope['scheme']}://{host}", *self._settings.cors_origins)
        if foreign:
            return problem(403, "Pages from other origins are refused; list this one in KEENSIGHT_CORS_ORIGINS.")
        return None


def _is_key(given: str, key: SecretStr | None) -> bool:
    return key is not None and compare_digest(given.strip().encode("latin-1"), key.get_secret_value().encode())


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
