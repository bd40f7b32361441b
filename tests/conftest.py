import os

import pytest
from hypothesis import settings
from support.scripted_server import ScriptedServer

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # the same defaults on every machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RECAP_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def no_embedding_model(request, tmp_path_factory, monkeypatch):
    """Let `--judge auto` go without SigLIP, as it does offline, except in tests of real models."""
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("RECAP_SIGLIP", str(tmp_path_factory.getbasetemp() / "no-siglip"))


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def storage():
    from moto.server import ThreadedMotoServer
    from support.storage import s3_through_relay

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    with s3_through_relay(f"http://127.0.0.1:{moto.get_host_and_port()[1]}") as relay:
        yield relay
    moto.stop()
