"""The HTTP connections to one model server."""

import asyncio
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

_MOST_OPEN_FILES = 10_240  # macOS allows no more
_SHARE_OF_FILES = 4  # a run talks to three models at most, and opens shards too


class ServedModel(msgspec.Struct, frozen=True):
    id: str
    root: str | None = None  # the weights behind the name, where vLLM gives them
    owned_by: str | None = None


class _Listing(msgspec.Struct):
    data: list[ServedModel]


def connection_limit() -> int:
    """Raise the limit on open files as far as is allowed, and return one model's share of it."""
    limit = _MOST_OPEN_FILES
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        if 0 <= soft < limit:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    return limit // _SHARE_OF_FILES


def read_listing(answer: bytes) -> list[ServedModel] | None:
    try:
        return msgspec.json.decode(answer, type=_Listing).data
    except msgspec.DecodeError:
        return None


class Endpoint:
    def __init__(self, url: URL, key: str | None, connections: int, timeout: float) -> None:
        self.url = url
        self.in_flight = 0
        self.rests_until = 0.0
        self.may_have_restarted = True  # since its models were last listed
        self.listing = asyncio.Lock()
        self.weights: str | None = None  # as its first listing named them
        self.signature = ""  # the model that its first answer named
        self._timeout = min(timeout, 30)
        self._chat = self._at("chat/completions")
        headers = {"Content-Type": "application/json"}
        if key and not (url.user or url.password):  # those are sent in the key's place
            headers["Authorization"] = f"Bearer {key}"
        self._session = aiohttp.ClientSession(
            # Shorter than uvicorn's 5 s, so that no request meets a closing connection.
            connector=aiohttp.TCPConnector(
                limit=connections, keepalive_timeout=4, socket_factory=self._new_socket
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=self._timeout),
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def __str__(self) -> str:
        return str(self.url.with_user(None).with_query(None))  # never show a password or token

    async def aclose(self) -> None:
        await self._session.close()

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Count some work against this server, so that new images go to others."""
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    async def complete(self, body: dict[str, Any]) -> tuple[int, bytes]:
        data = msgspec.json.encode(body)
        with self.busy():
            async with self._session.post(self._chat, data=data, allow_redirects=False) as got:
                return got.status, await got.read()

    async def list_models(self) -> tuple[int, bytes]:
        return await self._get(self._at("models"))

    async def metrics(self) -> str:
        """Read vLLM's metrics page. It is empty if the server has none."""
        with suppress(aiohttp.ClientError, TimeoutError):
            status, page = await self._get((self.url.parent / "metrics").with_query(self.url.query))
            return page.decode(errors="replace") * (status == 200)
        return ""

    async def _get(self, url: URL) -> tuple[int, bytes]:
        request = self._session.get(url, allow_redirects=False)
        async with asyncio.timeout(self._timeout), request as got:
            return got.status, await got.read()

    def _at(self, path: str) -> URL:
        return (self.url / path).with_query(self.url.query)

    def _new_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        self.may_have_restarted = True
        return socket.socket(*address[:3])
