import asyncio
import subprocess
import sys

from recap.audit.judges.cache import VerdictCache, answer_keys

WRITER = """
import asyncio, pathlib, sys
from recap.audit.judges.cache import VerdictCache
cache = VerdictCache(pathlib.Path(sys.argv[1]))
for number in range(100):
    asyncio.run(cache.put({f"{sys.argv[2]}-{number}".encode(): number / 100, b"shared": 0.5}))
"""


def test_keys_differ_by_judge_image_and_question():
    cases = [("a", b"1", "q"), ("b", b"1", "q"), ("a", b"2", "q"), ("a", b"1", "\udcff")]
    assert len({answer_keys(judge, image, [q])[0] for judge, image, q in cases}) == 4


def test_processes_write_at_once_and_lose_nothing(tmp_path):
    path = tmp_path / "new" / "cache.sqlite"
    command = [sys.executable, "-c", WRITER, str(path)]
    writers = [subprocess.Popen([*command, name], stderr=subprocess.PIPE) for name in "abc"]
    assert [writer.communicate()[1] for writer in writers] == [b""] * 3
    expected = {f"{name}-{n}".encode(): n / 100 for name in "abc" for n in range(100)}
    assert asyncio.run(VerdictCache(path).get(list(expected))) == expected


def test_the_oldest_answers_make_room(tmp_path):
    cache = VerdictCache(tmp_path / "cache.sqlite", most_answers=2)
    for key in (b"a", b"b", b"c"):
        asyncio.run(cache.put({key: 0.0}))
    assert asyncio.run(cache.get([b"a", b"b", b"c"])) == {b"b": 0.0, b"c": 0.0}


def test_a_damaged_file_costs_one_warning(tmp_path, caplog):
    path = tmp_path / "cache.sqlite"
    path.write_bytes(b"not a database" * 100)
    cache = VerdictCache(path)
    asyncio.run(cache.put({b"a": 1.0}))
    assert asyncio.run(cache.get([b"a"])) == {}
    assert len(caplog.records) == 1
    assert str(path) in caplog.text
