import json
import shutil
import threading
import urllib.request
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.error import HTTPError

import pytest
from support.lora_sets import write_set
from support.scripted_server import numbered_image

from recap.blocking import run_blocking
from recap.loop.review.background import Background
from recap.loop.review.server import Server
from recap.loop.review.workbench import Workbench
from recap.settings.base import load_settings
from recap.settings.review import ReviewSettings

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass
class Client:
    """Talks to a review as its page does."""

    address: str

    def request(self, path, body=None, token=None, **headers):
        origin, _, query = self.address.partition("/?")
        if body is not None:
            headers, body = {"Origin": origin} | headers, json.dumps(body).encode()
        url = f"{origin}/{path}{'&' if '?' in path else '?'}{query if token is None else token}"
        sent = urllib.request.Request(url, body, {k: v for k, v in headers.items() if v})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as answer:
                return answer.status, answer.read()
        except HTTPError as error:
            return error.code, error.read()

    def act(self, action, **fields):
        return json.loads(self.request("action", {"action": action, **fields})[1])

    def view(self, view, **fields):
        return json.loads(self.request("view", {"view": view, **fields})[1])

    def listed(self, group="", query=""):
        return self.view("listing", group=group, query=query)["keys"]


@pytest.fixture
def make_set(tmp_path):
    def make(captions):
        folder = write_set(tmp_path / "set", captions)
        for number, image in enumerate(sorted(folder.rglob("*.png"))):
            image.write_bytes(numbered_image(number, "PNG"))
        return folder

    return make


@pytest.fixture
def start():
    """Start a review in this process. Without a server, it has no judge."""
    with ExitStack() as stack:

        def start_review(folder, **options):
            options.setdefault("no_judge", "server" not in options)
            background = Background(Workbench(folder, load_settings(ReviewSettings, options)))
            server = Server(background)
            address = stack.enter_context(server.serving(0))
            thread = threading.Thread(target=run_blocking, args=(background.run(server.finished),))
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.finished.set)
            return Client(address)

        yield start_review


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
