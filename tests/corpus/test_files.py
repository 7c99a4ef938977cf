"""Encodings, damage, limits and the cache."""

import gzip
import os
import zipfile

import pytest
from support import read_pairs, write_lines

from transloom.common.errors import InputError


def test_another_encoding_is_named_with_the_line_and_the_setting(tmp_path):
    file = tmp_path / "c.tsv"
    file.write_bytes(("a\tb\n" * 20_000 + "Hello\t你好\n").encode("gb18030"))
    with pytest.raises(InputError, match=r"c\.tsv, line 20001: not valid utf-8.*data\.encoding"):
        read_pairs(file)
    assert read_pairs(file, encoding="gb18030")[-1] == ("Hello", "你好")


@pytest.mark.parametrize("encoding", ["no-such", "hex", "rot13"])
def test_an_unknown_encoding_is_refused(encoding, tmp_path):
    with pytest.raises(InputError, match="not a known encoding"):
        read_pairs(write_lines(tmp_path / "c.tsv", ["a\tb"]), encoding=encoding)


def test_the_cache_notices_an_edit_that_keeps_the_size_and_date(tmp_path):
    file = write_lines(tmp_path / "c.tsv", ["dog\tHund"])
    before = file.stat()
    assert read_pairs(file) == [("dog", "Hund")]
    os.utime(write_lines(file, ["dog\tHand"]), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_pairs(file) == [("dog", "Hand")]


@pytest.mark.parametrize(
    "name", ["c.tsv.gz", "c.zip", "c.xlsx", "c.parquet", "c.arrow", "c.json", "c.jsonl", "c.tmx", "c.po"]
)
@pytest.mark.parametrize("content", [b"", b"not what its name says", b"\x1f\x8b\x08\x00\xff\xfe"])
def test_a_damaged_file_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_pairs(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "line", "limit"),
    [
        ("c.tsv", "a\t" + "b" * 1_000_001, "1,000,000"),
        ("c.tsv", "a\t" + "b" * 100_001, "100,000"),
        ("c.csv", "a," + "b" * 200_001, "100,000"),
        ("c.json", '[{"en": "a", "de": "' + "b" * 100_001 + '"}]', "100,000"),
        ("c.json", "[" * 5000, "100 levels"),
    ],
    ids=["line", "tsv segment", "csv segment", "json segment", "depth"],
)
def test_input_past_a_limit_is_refused(name, line, limit, tmp_path):
    with pytest.raises(InputError, match=f"limit of {limit}"):
        read_pairs(write_lines(tmp_path / name, [line]))


@pytest.mark.parametrize("name", ["c.tsv.gz", "c.zip", "c.xlsx"])
def test_an_archive_that_expands_too_far_is_refused(name, tmp_path):
    content = b"a\tb\n" * 26_000_000
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(content, 6))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("c.tsv", content)
    with pytest.raises(InputError, match="200 times its size"):
        read_pairs(tmp_path / name)
