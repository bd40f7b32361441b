"""Text repairs on many captions, shared among the machine's cores."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from recap.errors import RunError
from recap.loop.edits.text import Edit, edit_text

# A worker takes about as long to start as this many characters take to edit.
_WORTH_A_WORKER = 600_000


def edit_many(captions: Sequence[str], keep: Iterable[str] = ()) -> list[Edit]:
    """`edit_text` of each caption, in order."""
    keep = tuple(keep)
    workers = min(_cores(), sum(map(len, captions)) // _WORTH_A_WORKER)
    if workers < 2:
        return [edit_text(caption, keep) for caption in captions]
    size = -(-len(captions) // workers)
    shares = [list(captions[start : start + size]) for start in range(0, len(captions), size)]
    with ThreadPoolExecutor(workers) as threads:
        results = threads.map(lambda share: _in_a_worker(share, keep), shares)
        return [edit for result in results for edit in result]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _in_a_worker(captions: list[str], keep: tuple[str, ...]) -> list[Edit]:
    # A plain child process: multiprocessing would import the caller's script again.
    worker = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=marshal.dumps((captions, keep)),
        capture_output=True,
    )
    if worker.returncode:
        cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RunError(f"A text repair worker stopped with code {worker.returncode}. {cause}")
    edits: list[Edit] = marshal.loads(worker.stdout)
    return edits


if __name__ == "__main__":
    share, terms = marshal.loads(sys.stdin.buffer.read())
    sys.stdout.buffer.write(marshal.dumps([edit_text(caption, terms) for caption in share]))
