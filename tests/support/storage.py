"""An S3 endpoint on loopback that counts requests, and fails them when told to."""

import os
from contextlib import contextmanager
from unittest import mock

import aiohttp
from aiohttp import web
from yarl import URL

from support.scripted_server import LoopbackServer

KEYS = {"AWS_ACCESS_KEY_ID": "dummy-access-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret-key"}


class Relay(LoopbackServer):
    """Passes requests on to a real server. `fails(request)` may give a status to answer with."""

    def __init__(self, upstream):
        super().__init__()
        self.upstream, self.requests, self.fails = upstream, [], lambda request: None

    def routes(self):
        return [web.route("*", "/{path:.*}", self._relay)]

    async def _relay(self, request):
        self.requests.append((request.method, request.path))
        body = await request.read()
        if status := self.fails(request):
            code = {403: "AccessDenied", 412: "PreconditionFailed"}.get(status, "InternalError")
            return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")
        url = URL(self.upstream + request.raw_path, encoded=True)
        headers = {k: v for k, v in request.headers.items() if k.lower() not in _OWN_HEADERS}
        async with aiohttp.request(request.method, url, data=body, headers=headers) as answer:
            kept = {k: v for k, v in answer.headers.items() if k.lower() not in _OWN_HEADERS}
            return web.Response(status=answer.status, body=await answer.read(), headers=kept)


_OWN_HEADERS = ("expect", "transfer-encoding", "connection")


@contextmanager
def s3_through_relay(upstream):
    """Points every S3 client of this process and its children at the relay."""
    import s3fs

    with Relay(upstream) as relay:
        environment = KEYS | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
        }
        with mock.patch.dict(os.environ, environment):
            s3fs.S3FileSystem.clear_instance_cache()
            relay.files = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
            yield relay
