"""The HTTP connection to a server that besbench calls without litellm."""

import errno
import json
import os
import re
import ssl
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import aiohttp
from yarl import URL

from besbench.errors import InputError, describe
from besbench.models.backend import CallError
from besbench.models.replies import MAX_REPLY_BYTES, too_large
from besbench.redaction import MARK, remember_secrets

CONNECT_SECONDS = 10
Result = TypeVar("Result")
Receiver = Callable[[aiohttp.ClientResponse], Awaitable[Result]]


class Unreachable(InputError):
    """A look-up could not be made."""


class Server:
    def __init__(
        self, name: str, url: str, key: str | None, headers: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        parts = urlsplit(url)
        self.host = parts.hostname or ""
        self.endpoint = parts.netloc.rpartition("@")[2]
        self.origin = f"{parts.scheme}://{self.endpoint}"
        self.path = parts.path.rstrip("/")
        self._query = f"?{parts.query}" if parts.query else ""
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {name.title(): value for name, value in (headers or {}).items()}
        self.key: str | None = None
        """The one that it sends as a bearer."""
        if self.has_key:
            pass  # The user's own header stands.
        elif parts.username or parts.password:
            login = unquote(f"{parts.username or ''}:{parts.password or ''}")
            self.authorise(b64encode(login.encode()).decode(), "Basic")
        elif key:
            self.authorise(key)
        self._proxy = _proxy_for(parts.scheme, self.host)
        self._no_limit = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)  # The engine has one.
        self._session: aiohttp.ClientSession | None = None

    @property
    def has_key(self) -> bool:
        return "Authorization" in self._headers

    def authorise(self, secret: str, scheme: str = "Bearer") -> None:
        if not (secret.isascii() and secret.isprintable()):
            raise InputError(f"The key for {self._name} has odd characters.")
        remember_secrets(key=secret)
        self.key = secret if scheme == "Bearer" else None
        self._headers["Authorization"] = f"{scheme} {secret}"

    async def look_up(self, path: str, body: Any = None) -> tuple[int, Any]:
        """The status and JSON of a free request. Raises Unreachable only if no server is there."""
        data = None if body is None else json.dumps(body).encode()
        try:
            timeout = aiohttp.ClientTimeout(CONNECT_SECONDS)
            async with self._request(path + self._query, data, timeout) as response:
                return response.status, parsed(await read(response))
        except (aiohttp.ClientConnectorError, ValueError, TimeoutError) as error:
            why = str(unreachable(error, self.origin + self.path))
            raise Unreachable(f"{why[0].upper()}{why[1:]}.") from None
        except (aiohttp.ClientError, CallError):
            return 0, None

    async def post(self, path: str, body: Any, receive: Receiver[Result]) -> Result:
        return await self.send(path + self._query, json.dumps(body).encode(), None, receive)

    async def send(
        self, place: str, data: Any, headers: Mapping[str, str] | None, receive: Receiver[Result]
    ) -> Result:
        """With no data it is a GET. With `headers`, the path and query are encoded already."""
        try:
            async with self._request(place, data, self._no_limit, headers) as response:
                return await receive(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise unreachable(error, self.origin + self.path) from None
        except (aiohttp.ClientError, OSError) as error:
            raise CallError("transient", f"the connection broke ({describe(error)})") from None

    def _request(
        self,
        place: str,
        data: Any,
        timeout: aiohttp.ClientTimeout,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        if self._session is None:
            if MARK in self._query:
                raise Unreachable(
                    f"The key in {self._name} was not stored; name the model again with it."
                )
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._session.request(
            "GET" if data is None else "POST",
            URL(self.origin + place, encoded=headers is not None),
            data=data,
            headers=self._headers | {name.title(): text for name, text in (headers or {}).items()},
            proxy=self._proxy,
            allow_redirects=False,  # A redirect could carry prompts to another host.
            timeout=timeout,
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


def unreachable(error: BaseException, address: str) -> CallError:
    """Why no connection could be made."""
    cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return CallError(
            "setup",
            f"the certificate of {address} is not trusted ({getattr(cause, 'verify_message', '')})"
            "; for a private one, set SSL_CERT_FILE to the PEM file of its authority",
        )
    if getattr(cause, "errno", None) in (errno.EMFILE, errno.ENFILE):
        return CallError("server", "too many files are open here (see ulimit -n)")
    if isinstance(cause, ConnectionError) and cause.errno:
        why = os.strerror(cause.errno).lower()
    elif isinstance(cause, TimeoutError):
        why = f"silent for {CONNECT_SECONDS} s"
    else:
        why = str(getattr(cause, "strerror", None) or cause)
    return CallError("unreachable", f"no server answers at {address} ({why})")


async def read(response: aiohttp.ClientResponse, into: bytearray | None = None) -> bytes:
    """`into` keeps what had come if the connection breaks."""
    if (response.content_length or 0) > MAX_REPLY_BYTES:
        raise too_large()
    content = bytearray() if into is None else into
    while chunk := await response.content.readany():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise too_large()
    return bytes(content)


def parsed(content: bytes | str) -> Any:
    """JSON, or else plain text."""
    # A token cap can cut a character in half, which must not cost the whole reply.
    text = content if isinstance(content, str) else content.decode(errors="replace")
    text = text.removeprefix("\ufeff")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or re.fullmatch(r"127(\.\d+){3}", host) is not None


def _proxy_for(scheme: str, host: str) -> str | None:
    """Looked up once, since aiohttp's own look-up runs on every call and is slow."""
    if is_loopback(host):
        return None
    from urllib.request import getproxies, proxy_bypass

    return None if proxy_bypass(host) else getproxies().get(scheme)
