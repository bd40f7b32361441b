"""Sends requests to model servers: balancing, retries, and telling whose fault a failure is."""

import asyncio
import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from recap.engines.addresses import parse_url, secret_pattern
from recap.engines.deadlines import Deadlines
from recap.engines.endpoint import Endpoint, ServedModel, connection_limit, read_listing
from recap.engines.refusals import Refusals, change_for
from recap.errors import RunError, SampleError, UsageError

UNREACHABLE_SECONDS = 30.0  # how long every server may be away before the run stops
_BUSY = (408, 429, 502, 503, 504)
_NOT_FOR_US = (401, 403, 404)


class Rejected(SampleError):
    """The server says that this request is at fault."""


@dataclass
class Route:
    """Keeps requests on one server, for as long as that server works."""

    server: Endpoint | None = None


class _Signed(msgspec.Struct):
    model: str | None = None


def find_model(model: str, served: Sequence[ServedModel]) -> ServedModel | None:
    """Find a model in a server's list. Ollama adds a tag to its name, and Gemini a prefix."""
    names = (model, f"{model}:latest", f"models/{model}")
    return next((entry for entry in served if entry.id in names), None)


class Transport:
    def __init__(
        self,
        urls: Sequence[str],
        key: str | None,
        timeout: float,
        check_alive: Callable[[], None] = lambda: None,
    ) -> None:
        connections = max(1, connection_limit() // len(urls))
        self.servers = [Endpoint(parse_url(url), key, connections, timeout) for url in urls]
        self.refusals = Refusals()
        self._key = key
        self._secrets = secret_pattern((server.url for server in self.servers), key)
        self._timeout = timeout
        self._check_alive = check_alive
        self._deadlines = Deadlines(timeout)
        self._last_answer = 0.0

    @property
    def address(self) -> tuple[str, str]:
        """The first server's URL and key, for another client."""
        return str(self.servers[0].url), self._key or ""

    async def aclose(self) -> None:
        self._deadlines.close()
        for server in self.servers:
            await server.aclose()

    async def served_models(self) -> list[ServedModel]:
        """List the models of the first server that answers."""
        for server in self.servers:
            try:
                status, answer = await server.list_models()
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = type(error).__name__
                continue
            if status in _NOT_FOR_US:
                raise UsageError(self._not_for_us(server, status, answer))
            if (served := read_listing(answer)) is not None:
                return served
            problem = f"HTTP {status} and no list of models"
        raise RunError(f"No model server answers at {self._names()} ({problem}).")

    def choose(self, route: Route) -> Endpoint:
        """Keep to the route's server while it works, and else take the least busy one."""
        now = time.monotonic()
        if not route.server or route.server.rests_until > now:
            route.server = min(self.servers, key=lambda s: (s.rests_until > now, s.in_flight))
        return route.server

    async def post(self, body: dict[str, Any], route: Route | None = None) -> bytes:
        """Get the answer to one chat completion, leaving out the fields that are refused."""
        trial: dict[str, str | None] = {}
        while True:
            sent = self.refusals.adapt(body, trial)
            try:
                answer = await self._post(sent, route or Route())
            except Rejected as error:
                if not (change := change_for(str(error), sent)):
                    raise
                trial |= change
            else:
                self.refusals.keep(trial)
                return answer

    async def _post(self, body: dict[str, Any], route: Route) -> bytes:
        pause, own_faults, model = 0.05, 0, body["model"]
        failing_since: float | None = None
        while True:
            sent = time.monotonic()
            server = self.choose(route)
            patience = min(self._timeout, UNREACHABLE_SECONDS)
            try:
                async with self._deadlines.watch():
                    status, answer = await server.complete(body)
            except TimeoutError:
                problem = f"no answer within {self._timeout:g} s"
                if await self._is_healthy(server, model):
                    own_faults += 2  # a hang is dear, so it gets one more try and not two
                else:
                    failing_since = failing_since or sent
            except aiohttp.ClientError as error:
                problem = f"connection lost: {type(error).__name__}"
                own_faults += await self._is_healthy(server, model)
            else:
                if status == 200:
                    self._last_answer = time.monotonic()
                    await self._check_model(server, model, answer)
                    return answer
                problem = f"HTTP {status}: {self._message(answer)}"
                if status in _NOT_FOR_US:
                    raise RunError(self._not_for_us(server, status, answer))
                if status in _BUSY:
                    patience = self._timeout
                elif status >= 500:
                    own_faults += await self._is_healthy(server, model)
                else:
                    raise Rejected(f"the server rejected the request: {problem}")
            server.may_have_restarted = True  # a proxy would keep its connections open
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

    async def _check_model(self, server: Endpoint, model: str, answer: bytes) -> None:
        """Refuse an answer from another model. Some servers ignore the name in a request."""
        other = None
        async with server.listing:  # answers that come meanwhile wait for the result
            if server.may_have_restarted:
                server.may_have_restarted = False
                other = await _other_model_listed(server, model)
                server.may_have_restarted |= other is not None
        if other := other or _other_model_signed(server, answer):
            raise RunError(
                f"The server at {server} now serves {self._secrets.sub('***', other)} in place of "
                f"{model}: bring that model back, and the same command carries on."
            )

    async def _is_healthy(self, server: Endpoint, model: str) -> bool:
        """Try a tiny text request, since a dead vLLM engine may still list its models."""
        probe = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        try:
            async with asyncio.timeout(min(self._timeout, 60)):
                status, _ = await server.complete(self.refusals.adapt(probe, {}))
        except (aiohttp.ClientError, TimeoutError):
            return False
        if status == 200:
            self._last_answer = time.monotonic()
        return status == 200

    def _names(self) -> str:
        return ", ".join(map(str, self.servers))

    def _not_for_us(self, server: Endpoint, status: int, answer: bytes) -> str:
        fix = "check the address and --model" if status == 404 else "set RECAP_API_KEY to its key"
        return f"The server at {server} answered HTTP {status} ({self._message(answer)}): {fix}."

    def _message(self, answer: bytes) -> str:
        """Take the message out of an error, with the field that it blames and without secrets."""
        text = self._secrets.sub("***", answer.decode(errors="replace"))
        found = re.search(r'"message":\s*"((?:[^"\\]|\\.)*)', text)
        blamed = re.search(r'"param":\s*"([\w.]{1,40})"', text)
        message = " ".join((found[1] if found else text)[:300].split())
        return f"{message} ({blamed[1]})" if blamed and blamed[1] not in message else message


async def _other_model_listed(server: Endpoint, model: str) -> str | None:
    try:
        served = read_listing((await server.list_models())[1])
    except (aiohttp.ClientError, TimeoutError):
        served = None
    if served is None:
        return None
    if not (entry := find_model(model, served)):
        return ", ".join(entry.id for entry in served[:10]) or "no model"
    server.weights = server.weights or entry.root
    return entry.root if entry.root != server.weights else None


def _other_model_signed(server: Endpoint, answer: bytes) -> str | None:
    """Compare the name in an answer with the first one. A hosted API may add a date to it."""
    try:
        name = msgspec.json.decode(answer, type=_Signed).model or ""
    except msgspec.DecodeError:
        return None
    server.signature = server.signature or name
    undated = {re.sub(r"-\d{4}-?\d\d-?\d\d$|:latest$", "", n) for n in (name, server.signature)}
    return name if len(undated) > 1 else None
