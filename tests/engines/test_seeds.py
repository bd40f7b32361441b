import pytest
from aiohttp import web
from support.scripted_server import ScriptedServer, good_caption
from support.shards import numbered_shard

import recap
from recap.engines import hardware


class WithMetrics(ScriptedServer):
    def routes(self):
        async def metrics(_request):
            return web.Response(text='vllm:cache_config_info{block_size="32"} 1.0')

        return [*super().routes(), web.get("/metrics", metrics)]


@pytest.mark.parametrize(("kind", "seeded"), [(ScriptedServer, True), (WithMetrics, False)])
def test_only_a_vllm_on_this_machines_cpu_gets_no_seed(kind, seeded, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert hardware.detect().device != "cuda"
    shard = numbered_shard(tmp_path / "in/0.tar", [0])
    with kind(lambda call: good_caption(0)) as server:
        recap.run(shard, out=tmp_path / "out", server=server.url, no_judge=True)
    assert {"seed" in call.body for call in server.calls} == {seeded}
