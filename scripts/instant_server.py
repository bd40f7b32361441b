"""A loopback stand-in for a model server: it answers with captions from a file, with no model.

python scripts/instant_server.py CAPTIONS.jsonl    prints its address, and ends with its stdin
"""

import asyncio
import itertools
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web


@contextmanager
def instant_server(captions: Path) -> Iterator[str]:
    command = [sys.executable, __file__, str(captions)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout
        yield child.stdout.readline().strip()


async def serve(captions: Path) -> None:
    rows = map(json.loads, captions.read_text(encoding="utf-8").split("\n")[:-1])
    choices = ({"message": {"content": row["caption"]}, "finish_reason": "stop"} for row in rows)
    answers = itertools.cycle([json.dumps({"choices": [choice]}).encode() for choice in choices])

    async def complete(request: web.Request) -> web.Response:
        json.loads(await request.read())
        return web.Response(body=next(answers), content_type="application/json")

    async def list_models(_request: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": "instant"}]})

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/models", list_models)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=1024).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1])))
