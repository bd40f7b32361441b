"""`recap review`: serves a folder's page until the user is done."""

import os
import threading
import webbrowser
from pathlib import Path
from typing import Unpack

from recap.blocking import run_blocking
from recap.errors import UsageError
from recap.keywords import ReviewKeywords
from recap.loop.review.background import Background
from recap.loop.review.server import Server
from recap.loop.review.workbench import Workbench
from recap.settings.base import load_settings
from recap.settings.review import ReviewSettings


def review(folder: str | os.PathLike[str], **options: Unpack[ReviewKeywords]) -> None:
    """Print the address of a folder's review page, and serve it until Finish is pressed.

    `options` are the flags of `recap review`, with underscores: `review("set", trigger="sks")`.
    """
    settings = load_settings(ReviewSettings, options)
    if not Path(folder).is_dir():
        raise UsageError(f"{folder} is not a folder: a review takes one folder of images.")
    background = Background(Workbench(Path(folder), settings))
    server = Server(background)
    with server.serving(settings.port) as address:
        print(address, flush=True)
        if not settings.no_browser:  # some browsers are waited for
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        run_blocking(background.run(server.finished))
