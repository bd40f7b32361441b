import subprocess
import sys

import pytest

from recap.data.files import unfinished, write_whole
from recap.errors import RunError

KILLED = """
import os, pathlib, sys
from recap.data.files import unfinished
with unfinished(pathlib.Path(sys.argv[1])) as hidden:
    hidden.touch() if sys.argv[2] == "file" else (hidden / "inner").mkdir(parents=True)
    os._exit(9)
"""


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_write_clears_what_a_kill_left_and_spares_a_live_writer(tmp_path, kind):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a", kind], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with unfinished(tmp_path / "b") as live:
        live.touch()
        subprocess.run(
            [sys.executable, "-c", KILLED.replace("os._exit(9)", ""), tmp_path / "a", kind],
            check=True,
        )
        write_whole(tmp_path / "a", b"")
        assert set(tmp_path.iterdir()) == {live, tmp_path / "a"}


def test_a_folder_that_was_renamed_is_not_made_again(tmp_path):
    (folder := tmp_path / "set").mkdir()
    write_whole(folder / ".recap/run-0001/journal/a.json", b"")
    folder.rename(tmp_path / "moved")
    with pytest.raises(RunError, match="set was moved"):
        write_whole(folder / ".recap/run-0001/journal/b.json", b"")
    assert not folder.exists()
