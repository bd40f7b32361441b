import pytest

from recap.data.inputs import expand
from recap.errors import UsageError


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "s/01.tar",
        "s/00.tar",
        "s/00.parquet",
        "s/._00.tar",
        "photos [1]/a.jpg",
        "{a,b}.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()


@pytest.mark.parametrize(
    "inputs", ["s", "s/{00..01}.tar", "s/*.tar", ["s/00.tar", "s", "./s/01.tar"]]
)
def test_each_way_names_the_shards_once(inputs):
    assert [path.as_posix() for path in expand(inputs)] == ["s/00.tar", "s/01.tar"]


@pytest.mark.parametrize("name", ["photos [1]", "{a,b}.txt"])
def test_a_name_that_exists_is_not_a_pattern(name):
    assert [path.name for path in expand(name)] == [name]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("s/{00..02}.tar", r"folder: s/02\.tar\.$"),
        ("s/{00..20}.tar", "and 14 more"),
        ("s/*.jsonl", r"s/\*\.jsonl"),
        ("s/{00.tar", "no such file"),
        ("s3://key:secret@bucket/a.tar", "keys of s3://bucket/a.tar in the environment"),
    ],
)
def test_what_is_missing_is_named(name, message):
    with pytest.raises(UsageError, match=message):
        expand(name)
