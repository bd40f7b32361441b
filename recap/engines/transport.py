"""HTTP to one or more model servers: balancing, retries, and telling whose fault a failure is."""

import asyncio
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from recap.engines.deadlines import Deadlines
from recap.errors import RunError, SampleError, UsageError

UNREACHABLE_SECONDS = 30.0  # how long every server may be away before the run stops
_BUSY = (408, 429, 502, 503, 504)
_NOT_FOR_US = (401, 403, 404)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
# Fields beyond OpenAI's that recap can do without when a strict server refuses them.
_OPTIONAL = re.compile(
    r"\b(reasoning_effort|chat_template_kwargs|mm_processor_kwargs|top_k|repetition_penalty)\b"
)


class Rejected(SampleError):
    """The server says that this request is at fault."""


@dataclass
class _Server:
    url: URL
    in_flight: int = 0
    rests_until: float = 0.0

    @cached_property
    def chat(self) -> URL:
        return self.at("chat/completions")

    def at(self, path: str) -> URL:
        return (self.url / path).with_query(self.url.query)

    def __str__(self) -> str:
        return str(self.url.with_user(None).with_query(None))  # never show a password or token


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("A server's address must look like http://host:8000/v1.")
    return url.with_path(url.path.rstrip("/") or "/v1", keep_query=True)


class Transport:
    def __init__(
        self,
        urls: Sequence[str],
        key: str | None,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
    ) -> None:
        self._servers = [_Server(parse_url(url)) for url in urls]
        self._key = key
        self._timeout = timeout
        self._check_alive = check_alive
        self._deadlines = Deadlines(timeout)
        self._last_answer = 0.0
        self._refused_fields: set[str] = set()
        self._session = aiohttp.ClientSession(
            # Shorter than uvicorn's 5 s, so that no request meets a closing connection.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=min(timeout, 30)),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @property
    def address(self) -> tuple[str, str]:
        """The first server's URL and key, for another client."""
        return str(self._servers[0].url), self._key or ""

    async def aclose(self) -> None:
        self._deadlines.close()
        await self._session.close()

    async def served_models(self) -> list[str]:
        """The models of the first server that answers."""
        for server in self._servers:
            try:
                async with asyncio.timeout(min(self._timeout, 30)):
                    status, answer = await self._send(server)
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = type(error).__name__
                continue
            if status in _NOT_FOR_US:
                raise UsageError(self._not_for_us(server, status, answer))
            try:
                return [str(entry["id"]) for entry in msgspec.json.decode(answer)["data"]]
            except (msgspec.DecodeError, KeyError, TypeError):
                problem = f"HTTP {status} and no list of models"
        raise RunError(f"No model server answers at {self._names()} ({problem}).")

    async def has_local_vllm(self) -> bool:
        """Whether a vLLM on this machine is among the servers, going by its metrics."""
        for url in (server.url for server in self._servers if server.url.host in _THIS_MACHINE):
            with suppress(aiohttp.ClientError, TimeoutError):
                metrics = self._session.get(url.with_path("/metrics"), allow_redirects=False)
                async with asyncio.timeout(min(self._timeout, 30)), metrics as got:
                    if b"vllm:cache_config_info" in await got.read():
                        return True
        return False

    def leave_out(self, field: str) -> None:
        self._refused_fields.add(field)

    async def post(self, body: dict[str, Any]) -> bytes:
        """The answer to one chat completion."""
        pause, own_faults = 0.05, 0
        failing_since: float | None = None
        while True:
            sent = time.monotonic()
            server = min(self._servers, key=lambda s: (s.rests_until > sent, s.in_flight))
            for name in self._refused_fields:
                body.pop(name, None)
            patience = min(self._timeout, UNREACHABLE_SECONDS)
            try:
                async with self._deadlines.watch():
                    status, answer = await self._send(server, body)
            except TimeoutError:
                problem = f"no answer within {self._timeout:g} s"
                if await self._is_healthy(server, body["model"]):
                    own_faults += 2  # a hang is dear, so it gets one more try and not two
                else:
                    failing_since = failing_since or sent
            except aiohttp.ClientError as error:
                problem = f"connection lost: {type(error).__name__}"
                own_faults += await self._is_healthy(server, body["model"])
            else:
                if status == 200:
                    self._last_answer = time.monotonic()
                    return answer
                problem = f"HTTP {status}: {self._message(answer)}"
                if status in _NOT_FOR_US:
                    raise RunError(self._not_for_us(server, status, answer))
                if status in _BUSY:
                    patience = self._timeout
                elif status >= 500:
                    own_faults += await self._is_healthy(server, body["model"])
                elif refused := body.keys() & _OPTIONAL.findall(problem):
                    self._refused_fields |= refused
                    continue
                else:
                    raise Rejected(f"the server rejected the request: {problem}")
            self._check_alive()
            if own_faults >= 3:
                raise SampleError(f"the server fails on this sample: {problem}")
            now = time.monotonic()
            failing_since = failing_since or now
            if now - max(failing_since, self._last_answer) >= patience:
                raise RunError(f"The model server at {self._names()} stopped working ({problem}).")
            server.rests_until = now + 2.0
            pause = min(pause * 2, 5.0)
            await asyncio.sleep(pause * random.uniform(0.5, 1.0))

    async def _send(self, server: _Server, body: dict[str, Any] | None = None) -> tuple[int, bytes]:
        """A chat completion or, without a body, the list of models."""
        method, url = ("POST", server.chat) if body else ("GET", server.at("models"))
        data = body and msgspec.json.encode(body)
        headers = {"Content-Type": "application/json"}
        if self._key and not url.user:  # a password in the address is sent in its place
            headers["Authorization"] = f"Bearer {self._key}"
        server.in_flight += 1
        try:
            async with self._session.request(
                method, url, data=data, headers=headers, allow_redirects=False
            ) as got:
                return got.status, await got.read()
        finally:
            server.in_flight -= 1

    async def _is_healthy(self, server: _Server, model: str) -> bool:
        """Whether a tiny text request succeeds. A dead vLLM engine may still list its models."""
        probe = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        try:
            async with asyncio.timeout(min(self._timeout, 60)):
                status, _ = await self._send(server, probe)
        except (aiohttp.ClientError, TimeoutError):
            return False
        if status == 200:
            self._last_answer = time.monotonic()
        return status == 200

    def _names(self) -> str:
        return ", ".join(map(str, self._servers))

    def _not_for_us(self, server: _Server, status: int, answer: bytes) -> str:
        fix = "check the address and --model" if status == 404 else "set RECAP_API_KEY to its key"
        return f"The server at {server} answered HTTP {status} ({self._message(answer)}): {fix}."

    def _message(self, answer: bytes) -> str:
        text = answer.decode(errors="replace")
        if self._key:
            text = text.replace(self._key, "***")
        found = re.search(r'"message":\s*"((?:[^"\\]|\\.)*)', text)
        return " ".join((found[1] if found else text)[:300].split())
