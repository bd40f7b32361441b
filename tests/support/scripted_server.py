"""A loopback server that speaks OpenAI's chat API and answers as a test tells it to."""

import asyncio
import base64
import io
import math
import random
import socket
import threading
import zlib
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web
from PIL import Image

from recap.audit.judges.decoys import DECOYS

MODEL = "scripted/vlm"
NOUNS = "dog cat horse bicycle teapot lantern kite boat chair violin basket ladder goat".split()  # noqa: SIM905
COLOURS = "red blue green yellow black white brown purple orange gray pink golden".split()  # noqa: SIM905
PLACES = "beside under behind near above on".split()  # noqa: SIM905


@dataclass
class Say:
    """One answer. A script may also return plain text, a P(yes), or an HTTP status."""

    text: str = ""
    finish_reason: str = "stop"
    p_yes: float | None = None
    status: int = 200
    delay: float = 0.0
    drop: bool = False  # close the connection without answering


@dataclass
class Call:
    body: dict
    headers: dict

    @cached_property
    def parts(self):
        content = self.body["messages"][0]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return {part["type"]: part[part["type"]] for part in parts}

    @property
    def prompt(self):
        return self.parts["text"]

    @cached_property
    def image(self):
        url = self.parts.get("image_url", {}).get("url")
        return url and base64.b64decode(url.partition(",")[2])

    @property
    def number(self):
        """Which `numbered_image` this call is about; None without an image."""
        if not self.image:
            return None
        width, height = Image.open(io.BytesIO(self.image)).size
        return (width - 64) + 100 * (height - 64)

    @property
    def is_question(self):
        return self.body.get("max_tokens", self.body.get("max_completion_tokens", 5)) <= 4

    @property
    def is_decoy(self):
        return self.is_question and any(f" {decoy.phrase}?" in self.prompt for decoy in DECOYS)


def numbered_image(number, format="JPEG"):
    """A small image whose size tells a script which one it is."""
    encoded = io.BytesIO()
    Image.new("RGB", (64 + number % 100, 64 + number // 100), "teal").save(encoded, format)
    return encoded.getvalue()


def good_caption(seed):
    """A varied caption with no frame and plenty of claims."""
    pick = random.Random(seed)
    things = [f"{pick.choice(COLOURS)} {noun}" for noun in pick.sample(NOUNS, 8)]
    things = [f"{'an' if thing[0] == 'o' else 'a'} {thing}" for thing in things]
    pairs = zip(things[::2], things[1::2], strict=True)
    return " ".join(f"{a} stands {pick.choice(PLACES)} {b}.".capitalize() for a, b in pairs)


def behave(call):
    """The default script: a good caption for each image and seed, and yes to every question."""
    if call.is_question:
        return 0.99
    return good_caption(zlib.crc32(call.image or b"", call.body.get("seed", 0)))


class LoopbackServer:
    """Serves its `routes` from a thread."""

    def __init__(self, port=0):
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.port = self._socket.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=1024).start()


class ScriptedServer(LoopbackServer):
    def __init__(self, script=behave, models=(MODEL,), logprobs=True, port=0, knows_decoys=True):
        super().__init__(port)
        self.script = script
        self.models = list(models)
        self.logprobs = logprobs
        self.knows_decoys = knows_decoys  # if so it rejects them, unscripted and unrecorded
        self.calls = []
        self.requests = 0  # of any kind
        self.url = f"http://127.0.0.1:{self.port}/v1"

    @property
    def captionings(self):
        return [call for call in self.calls if call.image and not call.is_question]

    def routes(self):
        return [
            web.get("/v1/models", self._list_models),
            web.post("/v1/chat/completions", self._complete),
        ]

    async def _list_models(self, _request):
        self.requests += 1
        return web.json_response({"data": [{"id": model} for model in self.models]})

    async def _complete(self, request):
        self.requests += 1
        call = Call(await request.json(), dict(request.headers))
        if self.knows_decoys and call.is_decoy:
            say = 0.001
        else:
            self.calls.append(call)
            say = self.script(call)
        if not isinstance(say, Say):
            say = Say(**{{str: "text", float: "p_yes", int: "status"}[type(say)]: say})
        await asyncio.sleep(say.delay)
        if say.drop:
            request.transport.abort()
        if say.status != 200:
            error = {"error": {"message": say.text or "scripted failure"}}
            return web.json_response(error, status=say.status)
        choice = {"message": {"content": say.text}, "finish_reason": say.finish_reason}
        if say.p_yes is not None:
            choice["message"]["content"] = "Yes" if say.p_yes >= 0.5 else "No"
            if self.logprobs and call.body.get("logprobs"):
                chances = {"Yes": say.p_yes, "No": 1 - say.p_yes}
                top = [{"token": t, "logprob": math.log(p)} for t, p in chances.items() if p]
                choice["logprobs"] = {"content": [{"top_logprobs": top}]}
        return web.json_response({"choices": [choice], "usage": {"completion_tokens": 1}})
