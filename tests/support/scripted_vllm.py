"""A scripted server that, like vLLM, knows images by their uuid and counts prompt tokens."""

import json

from aiohttp import web

from support.scripted_server import Call, ScriptedServer

IMAGE_TOKENS = 600


class ScriptedVllm(ScriptedServer):
    """`cached` is what it reports for each request, and `settings` go on its metrics page."""

    def __init__(self, cached=IMAGE_TOKENS, settings=None, knows_uuids=True, **options):
        super().__init__(**options)
        self.cached, self.settings, self.knows_uuids = cached, settings, knows_uuids
        self.images = {}
        self.uploads = 0
        self.primers = []

    def routes(self):
        return [*super().routes(), web.get("/metrics", self._metrics)]

    async def _metrics(self, _request):
        labels = ",".join(f'{name}="{value}"' for name, value in (self.settings or {}).items())
        return web.Response(text=f"vllm:cache_config_info{{{labels}}} 1.0\n" * bool(labels))

    async def _list_models(self, _request):
        return web.json_response({"data": [{"id": m, "owned_by": "vllm"} for m in self.models]})

    async def _complete(self, request):
        body = await request.json()
        parts = body["messages"][0]["content"]
        has_image = isinstance(parts, list) and len(parts) == 2
        if has_image and (image := parts[0])["image_url"]:
            self.uploads += 1
            self.images[image["uuid"]] = image["image_url"]
        elif has_image and not self.knows_uuids:
            del parts[0]
        elif has_image:
            if image["uuid"] not in self.images:
                error = {"message": "Cache miss for image at index 0 but data is not provided."}
                return web.json_response({"error": error}, status=400)
            image["image_url"] = self.images[image["uuid"]]
        call = Call(body, dict(request.headers))
        if body.get("continue_final_message") and len(body["messages"]) == 1:
            self.primers.append(call.prompt)
            answer = {"choices": [{"message": {"content": "a"}, "finish_reason": "length"}]}
        else:
            response = await super()._complete(_Parsed(request, body))
            if response.status != 200:
                return response
            answer = json.loads(response.body)
        answer["usage"] = {"prompt_tokens": 10 + IMAGE_TOKENS * bool(call.image)}
        if self.cached is not None:
            answer["usage"]["prompt_tokens_details"] = {"cached_tokens": self.cached}
        return web.json_response(answer)


class _Parsed:
    def __init__(self, request, body):
        self.headers, self.transport, self._body = request.headers, request.transport, body

    async def json(self):
        return self._body
