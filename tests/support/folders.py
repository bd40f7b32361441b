"""Seeded folders in every layout, and the states that a kill could leave them in."""

import csv
import io
import json
import os
import shutil
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from support.scripted_server import good_caption, numbered_image


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (10**9, 10**9))  # so that a state that is put back has the times that it had
    return path


def make_folder(root, layout, chance, size=6):
    """Fill `root / "set"`, and give the settings that find its captions.

    Every third image has no caption, and most of the others have one to repair.
    """
    folder, options = root / "set", {}
    newline, mark = chance.choice(["\n", "\r\n"]), chance.choice(["", "\ufeff"])
    captions = {}
    for number in (number for number in range(size) if number % 3 != 1):
        caption = good_caption(chance.random())
        framed = f"The image shows a{caption[1:]}"
        captions[number] = framed if number % 5 != 3 else f'{caption} A sign reads "Café, 5".'
    images = {"kohya": "10_sks dog", "subfolders": "images"}.get(layout, "")
    if layout == "images apart":
        images, options = "../pictures", {"images_dir": root / "pictures"}
    folder.mkdir(parents=True)
    for number in range(size):
        write(folder / images / f"{number}.jpg", numbered_image(number))
    if layout in _INDEXES:
        name, text = _INDEXES[layout]({f"{n}.jpg": c for n, c in captions.items()})
        index = write(folder / name, mark + text.replace("\n", newline))
        if layout == "linked index":
            index.rename(root / "real.jsonl")
            index.symlink_to("../real.jsonl")
        return options
    home = {"kohya": images, "subfolders": "captions", "captions apart": "../words"}.get(layout, "")
    if layout == "captions apart":
        options = {"captions": root / "words"}
    for number, caption in captions.items():
        if layout in ("json files", "both files"):
            write(folder / f"{number}.json", f'{{"id": 1.10,  "caption": {json.dumps(caption)}}}')
            if layout == "json files":
                continue
        name = f"{number}.{'caption' if layout == 'caption files' else 'txt'}"
        ending = chance.choice(["", newline, " " + newline * 2])
        sidecar = write(folder / home / name, mark + caption + ending)
        sidecar.chmod(chance.choice([0o644, 0o600]))
        if layout == "links":
            real = sidecar.rename(root / name)
            sidecar.symlink_to(chance.choice([real, f"../{name}"]))
    if layout == "sidecars":
        write(folder / "1.txt", newline)
    return options


def _lines(captions):
    rows = (
        f'{{"file_name":"{n}",  "id": 1.10, "text": {json.dumps(c)}}}\n'
        for n, c in captions.items()
    )
    return "metadata.jsonl", "".join(rows)


def _table(captions, name="metadata.csv", delimiter=","):
    text = io.StringIO()
    rows = [("file_name", "id", "text"), *((n, "007", c) for n, c in captions.items())]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return name, text.getvalue()


_INDEXES = {
    "jsonl": _lines,
    "linked index": _lines,
    "csv": _table,
    "tsv": lambda captions: _table(captions, "captions.tsv", "\t"),
    "json": lambda captions: ("captions.json", json.dumps(captions, indent=2)),
    "json lists": lambda captions: (
        "captions.json",
        json.dumps({n: [c] for n, c in captions.items()}),
    ),
}
LAYOUTS = (
    *("sidecars", "caption files", "kohya", "subfolders", "captions apart", "images apart"),
    *("links", "json files", "both files", *_INDEXES),
)


def state_of(root, own=False):
    """Each file's bytes and mode, and each link's target. With `own`, recap's own files too."""
    state = {}
    for directory, folders, names in os.walk(root):
        folders[:] = (name for name in folders if own or name != ".recap")
        for path in (Path(directory, name) for name in names):
            with suppress(FileNotFoundError):
                is_link = path.is_symlink()
                state[path] = (
                    path.readlink() if is_link else (path.read_bytes(), path.stat().st_mode)
                )
    return state


def put_back(root, state):
    shutil.rmtree(root)
    for path, content in state.items():
        if path.suffix == ".recap-part":  # its name must not be that of a living writer
            path = path.with_name(path.name.replace("-", "_", path.name.count("-") - 1))
        if isinstance(content, Path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content)
        else:
            write(path, content[0]).chmod(content[1])


@contextmanager
def every_stop(root):
    """Gives a list that gets the state of `root` before each file there is named or removed."""
    states, one_at_a_time = [], threading.RLock()

    def watching(change):
        def watched(path, *others, **options):
            with one_at_a_time:
                if Path(path).is_relative_to(root) and os.path.lexists(path):
                    states.append(state_of(root, own=True))
                return change(path, *others, **options)

        return watched

    changes = {name: watching(getattr(os, name)) for name in ("replace", "rename", "unlink")}
    with mock.patch.multiple(os, **changes):
        yield states
    states.append(state_of(root, own=True))
