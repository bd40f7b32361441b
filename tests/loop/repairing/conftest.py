import pytest
from support.scripted_server import numbered_image


@pytest.fixture
def make_set(tmp_path):
    """A folder of numbered images. A caption is text, bytes, or None for no file."""

    def make(captions, name="set"):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        for number, caption in enumerate(captions):
            (folder / f"{number}.jpg").write_bytes(numbered_image(number))
            if caption is not None:
                content = caption if isinstance(caption, bytes) else caption.encode()
                (folder / f"{number}.txt").write_bytes(content)
        return folder

    return make


@pytest.fixture
def snapshot():
    """Every file of a folder but recap's own records."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".recap" not in path.parts
    }


@pytest.fixture
def captions_in():
    return lambda folder: [
        path.read_text(encoding="utf-8")
        for path in sorted(folder.glob("*.txt"), key=lambda path: int(path.stem))
    ]
