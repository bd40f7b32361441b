import gzip
import io
import os
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recap.data.shards import (
    CaptionField,
    choose_caption_field,
    choose_image_fields,
    group_samples,
    image_member,
    read_caption,
)
from recap.data.tars import BrokenTar, open_tar
from recap.errors import SampleError, UsageError

part = st.text("abcé猫 .=", min_size=1, max_size=70).filter(lambda name: name.strip("."))
members = st.lists(
    st.tuples(st.lists(part, min_size=1, max_size=4).map("/".join), st.binary(max_size=1100)),
    max_size=5,
)


def packed(files, form=tarfile.PAX_FORMAT, extra=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", format=form, pax_headers={"comment": "x"}) as tar:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 1.5
            tar.addfile(member, io.BytesIO(content))
        for name, kind, target in extra:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    return data.getvalue()


def contents(path, data):
    path.write_bytes(data)
    with open_tar(path) as tar:
        return [(member.name, tar.read(member)) for member in tar.members]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_members_equal_those_of_tarfile(tmp_path, form):
    @settings(max_examples=40)
    @given(members)
    def check(files):
        if form == tarfile.USTAR_FORMAT:  # which holds a long name only by splitting it
            files = [("d" * 120 + "/" + name.replace("/", "")[:30], data) for name, data in files]
        data = packed(
            files, form, [("folder", tarfile.DIRTYPE, ""), ("s", tarfile.SYMTYPE, "t" * 99)]
        )
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            expected = [(m.name, tar.extractfile(m).read()) for m in tar if m.isreg()]
        assert contents(tmp_path / "a.tar", data) == expected == files

    check()


def test_gzip_hard_links_and_systems_without_pread(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "pread", raising=False)
    data = packed([("a" * 150, b"same")], tarfile.GNU_FORMAT, [("b", tarfile.LNKTYPE, "a" * 150)])
    assert contents(tmp_path / "a.tgz", gzip.compress(data)) == [
        ("a" * 150, b"same"),
        ("b", b"same"),
    ]


def test_a_tar_cut_anywhere_is_never_taken_as_complete(tmp_path):
    data = packed([("0.jpg", b"x" * 700), ("0.txt", b"a cat")])
    for size in range(0, len(data.rstrip(b"\0")) + 900, 128):
        with pytest.raises(BrokenTar, match=r"cut\.tar is cut off"):
            contents(tmp_path / "cut.tar", data[:size])
    with pytest.raises(BrokenTar, match="cut off"):
        contents(tmp_path / "cut.tgz", gzip.compress(data)[:-9])


def test_damage_is_named(tmp_path):
    data = packed([("0.txt", b"a cat"), ("1.txt", b"a dog")], tarfile.USTAR_FORMAT)
    for broken, problem in [
        (b"PK" + b"z" * 2000, "is not a tar file"),
        (data.replace(b"1.txt", b"2.txt"), "is damaged at byte 1,024"),
        (data + data, "goes on after its end marker"),
        (data[:1024] + bytes(2**21), "goes on after its end marker"),
    ]:
        with pytest.raises(BrokenTar, match=problem):
            contents(tmp_path / "a.tar", broken)


def test_samples_are_regrouped_and_a_repeated_field_spoils_only_its_own(tmp_path):
    names = [
        "./d/0.JPG",
        "d/1.png",
        "d/0.txt",
        "d/1.txt",
        "d/1.TXT",
        "d/._0.jpg",
        "README",
        "d/2.seg.png",
    ]
    (path := tmp_path / "a.tar").write_bytes(packed([(name, b"a cat\r\n") for name in names]))
    with open_tar(path) as tar:
        first, second, third = samples = group_samples(tar.members)
        fields, where = choose_image_fields(tar, samples), choose_caption_field(tar, samples)
        assert [(s.key, list(s.fields)) for s in (first, third)] == [
            ("d/0", ["jpg", "txt"]),
            ("d/2", ["seg.png"]),
        ]
        assert (image_member(first, fields).name, read_caption(tar, first, where)) == (
            "./d/0.JPG",
            "a cat",
        )
        assert read_caption(tar, third, where) is None
        with pytest.raises(SampleError, match="txt is there twice"):
            read_caption(tar, second, where)
        with pytest.raises(SampleError, match="no image"):
            image_member(third, fields)


def test_captions_inside_json_and_gzip(tmp_path):
    record = b'{"Caption": "a cat", "score": NaN, "alt": {"en": ["x", "a dog"]}}'
    files = [("0.json", record), ("0.note.gz", gzip.compress(b"a hen")), ("0.pyd", b"never read")]
    (path := tmp_path / "a.tar").write_bytes(packed(files))
    with open_tar(path) as tar:
        samples = group_samples(tar.members)
        for asked, caption in [(None, "a cat"), ("json.alt.en.1", "a dog"), ("note.gz", "a hen")]:
            assert (
                read_caption(tar, samples[0], choose_caption_field(tar, samples, asked)) == caption
            )
        with pytest.raises(UsageError, match=r"'pyd', 'json\.Caption'.*--caption-field"):
            choose_caption_field(tar, samples, "prompt")
        with pytest.raises(UsageError, match="--image-field"):
            choose_image_fields(tar, samples)


def test_a_gzip_bomb_is_refused(tmp_path):
    (path := tmp_path / "a.tar").write_bytes(packed([("0.txt.gz", gzip.compress(bytes(10**7)))]))
    with open_tar(path) as tar, pytest.raises(SampleError, match="over 400,000 bytes"):
        read_caption(tar, group_samples(tar.members)[0], CaptionField("txt.gz"))
