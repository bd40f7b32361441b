"""Serves a review to one user's browser: on loopback, under a secret address, to its own page."""

import asyncio
import io
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from recap.data.images import open_image
from recap.errors import RecapError, SampleError, UsageError
from recap.loop.review.actions import AnyAction, sample_of
from recap.loop.review.background import Background
from recap.loop.review.views import AnyView, Pages, Status

_HOSTS = ("127.0.0.1", "localhost")  # at any port, so that an SSH tunnel works
_SIDES = {"thumbnail": 448, "picture": 8192}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """`finished` is set once the user has pressed Finish."""

    def __init__(self, background: Background) -> None:
        self.finished = threading.Event()
        self._background, self._bench = background, background.bench
        self._token = secrets.token_urlsafe(24)
        self._pages = Pages(background, self._token)

    @contextmanager
    def serving(self, port: int) -> Iterator[str]:
        """Give the page's address. It has a thread of its own, so that no model holds it up."""
        try:
            listener = socket.create_server((_HOSTS[0], port))
        except OSError as error:
            raise UsageError(f"Cannot use port {port} ({error.strerror}): change --port.") from None
        loop = asyncio.new_event_loop()
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        loop_thread = threading.Thread(target=loop.run_forever, daemon=True)
        loop_thread.start()
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
            asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
            yield f"http://{_HOSTS[0]}:{listener.getsockname()[1]}/?token={self._token}"
        finally:
            for closing in (runner.cleanup(), loop.shutdown_default_executor()):
                asyncio.run_coroutine_threadsafe(closing, loop).result()
            loop.call_soon_threadsafe(loop.stop)
            loop_thread.join()
            loop.close()

    def _application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=2**25)
        application.add_routes(
            [
                web.get("/", self._page),
                web.get(r"/{name:review\.(css|js)}", self._asset),
                web.get("/{size:thumbnail|picture}", self._image),
                web.post("/view", self._view),
                web.post("/action", self._action),
                web.post("/finish", self._finish),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Other sites cannot use the page: they lack its token, its Host and its Origin."""
        host, token = request.headers.get("Host", ""), request.query.get("token", "")
        origin = request.headers.get("Origin")
        name, _, port = host.partition(":")
        is_own = origin == f"http://{host}" or (origin is None and request.method == "GET")
        has_token = token.isascii() and secrets.compare_digest(token, self._token)
        response: web.StreamResponse
        if name in _HOSTS and (port or "0").isdecimal() and is_own and has_token:
            try:
                response = await handler(request)
            except (msgspec.DecodeError, UnicodeError) as error:
                response = _json({"error": f"Bad request: {error}."}, 400)
            except (RecapError, SampleError, OSError) as error:
                response = _json({"error": str(error)}, 409)
        else:
            response = web.Response(status=403, text="Open the address that recap printed.")
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    async def _page(self, request: web.Request) -> web.Response:
        return web.Response(text=self._pages.whole(), content_type="text/html")

    async def _asset(self, request: web.Request) -> web.Response:
        if request.match_info["name"].endswith(".css"):
            return web.Response(text=self._pages.stylesheet(), content_type="text/css")
        return web.Response(text=self._pages.script(), content_type="text/javascript")

    async def _image(self, request: web.Request) -> web.Response:
        """A sample's image is found by its key and drawn afresh, so no other file can be had."""
        sample = sample_of(self._bench, request.query.get("key", ""))
        if sample.image is None:
            raise web.HTTPNotFound
        body = await asyncio.to_thread(_jpeg, sample.image, _SIDES[request.match_info["size"]])
        headers = {"Cache-Control": "private, max-age=600"}
        return web.Response(body=body, content_type="image/jpeg", headers=headers)

    async def _view(self, request: web.Request) -> web.Response:
        view = msgspec.json.decode(await request.read(), type=AnyView)
        with self._bench.lock:
            return _json(view.show(self._pages))

    async def _action(self, request: web.Request) -> web.Response:
        action = msgspec.json.decode(await request.read(), type=AnyAction)
        with self._bench.lock:
            since = self._bench.version
            message = action.do(self._bench)
            self._background.tidy_some()
            return _json({"message": message, **Status(since).show(self._pages)})

    async def _finish(self, request: web.Request) -> web.Response:
        self.finished.set()
        return _json({})


def _json(body: dict[str, Any], status: int = 200) -> web.Response:
    return web.json_response(body, status=status)


def _jpeg(read: Callable[[], bytes], side: int) -> bytes:
    open_image(read(), side).save(encoded := io.BytesIO(), "JPEG", quality=92)
    return encoded.getvalue()
