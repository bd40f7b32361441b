"""How a folder's captions were found, in a form that still holds after the folder has moved."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from recap.data.folders import Folder, read_folder
from recap.settings.shared import InputSettings

if TYPE_CHECKING:
    from recap.loop.state.history import History

_PATHS = ("captions", "images_dir")
_FIELDS = ("caption_field", "key_field")


def layout_of(history: "History", settings: InputSettings, recursive: bool) -> dict[str, Any]:
    layout: dict[str, Any] = {"recursive": recursive}
    for name in (*_PATHS, *_FIELDS):
        if value := getattr(settings, name):
            layout[name] = history.name_of(Path(value).resolve()) if name in _PATHS else value
    return layout


def read_layout(folder: Path, layout: dict[str, Any]) -> Folder:
    paths = {name: str((folder / layout[name]).resolve()) for name in _PATHS if name in layout}
    fields = {name: layout[name] for name in _FIELDS if name in layout}
    return read_folder(folder, InputSettings(**paths, **fields), bool(layout.get("recursive")))
