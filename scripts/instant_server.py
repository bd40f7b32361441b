"""A loopback stand-in for a model server: it answers at once from a file, with no model.

python scripts/instant_server.py CAPTIONS.jsonl [vllm]   prints its address, and ends with its stdin
"""

import asyncio
import itertools
import json
import math
import re
import socket
import subprocess
import sys
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from aiohttp import web

from recap.audit.judges.decoys import DECOYS

SECOND_JUDGE = "gemma-stand-in"
WORDS = range(90, 111)  # of the captions that it uses
ONE_FALSE_WORD_IN = 12


class Script:
    """Stands for a capable model: it writes real captions, rejects some claims, and rewrites."""

    def __init__(self, captions: Path) -> None:
        rows = map(json.loads, captions.read_text(encoding="utf-8").split("\n")[:-1])
        texts = [row["caption"] for row in rows if len(row["caption"].split()) in WORDS]
        self._captions = itertools.cycle(texts)
        self._drafts: dict[Hashable, str] = {}

    def caption(self, image: Hashable, prompt: str) -> str:
        """Write a new caption or, if the prompt quotes the draft, that without its false words."""
        draft = self._drafts.get(image, "")
        if not any(draft[at : at + 40] in prompt for at in range(0, len(draft) - 40, 40)):
            self._drafts[image] = next(self._captions)
            return self._drafts[image]
        return re.sub(r"[a-z]+", lambda word: "lamp" if _is_false(word[0]) else word[0], draft)

    def p_yes(self, question: str) -> float:
        is_decoy = any(f" {decoy.phrase}?" in question for decoy in DECOYS)
        return 0.001 if is_decoy or _is_false(question.rstrip("?\n").split()[-1]) else 0.99


def _is_false(word: str) -> bool:
    return len(word) > 4 and zlib.crc32(word.encode()) % ONE_FALSE_WORD_IN == 0


@contextmanager
def instant_server(captions: Path, as_vllm: bool = False) -> Iterator[str]:
    command = [sys.executable, __file__, str(captions), *["vllm"] * as_vllm]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout
        yield child.stdout.readline().strip()


async def serve(script: Script, owner: str) -> None:
    async def complete(request: web.Request) -> web.Response:
        body = msgspec.json.decode(await request.read())
        parts = {part["type"]: part for part in body["messages"][0]["content"]}
        image, prompt = parts["image_url"], parts.get("text", {}).get("text", "")
        choice: dict[str, object] = {"message": {"content": "Yes"}, "finish_reason": "stop"}
        if body.get("logprobs"):
            chances = {"Yes": (p := script.p_yes(prompt)), "No": 1 - p}
            chances |= {f"word{number}": 1e-9 for number in range(18)}
            tops = [{"token": word, "logprob": math.log(p)} for word, p in chances.items()]
            choice["logprobs"] = {"content": [{"top_logprobs": tops}]}
        elif body.get("max_tokens") != 1:
            name = image.get("uuid") or hash(image["image_url"]["url"])
            choice["message"] = {"content": script.caption(name, prompt)}
        answer = {"choices": [choice], "usage": {"prompt_tokens": 1}}
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")

    async def list_models(_request: web.Request) -> web.Response:
        names = "instant", SECOND_JUDGE
        return web.json_response({"data": [{"id": name, "owned_by": owner} for name in names]})

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/models", list_models)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=1024).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(Script(Path(sys.argv[1])), "".join(sys.argv[2:])))
