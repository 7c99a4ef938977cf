"""Corpora that recipes name as `builtin:NAME`: generated, or downloaded once and cached."""

import http.client
import logging
import os
import shutil
import tarfile
import urllib.request
from collections.abc import Iterable
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import xxhash

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.common.files import File, reading

from .cache import cache_folder
from .toy import toy_corpus

log = logging.getLogger(__name__)

PREFIX = "builtin:"
TOY = "toy-en-zh"
MIRROR_VARIABLE = "TRANSLOOM_MIRROR"  # the environment variable that names another address to download from
TIMEOUT_SECONDS = 30


class Download(NamedTuple):
    """Where a corpus is published: the address of a folder, and the files in it."""

    address: str
    file_names: list[str]


_MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1"
_MULTI30K_FILES = [(split, lang) for split in ("train", "val", "test_2016_flickr") for lang in ("en", "de")]
_MULTI30K_CREDIT = "Multi30k is by Elliott et al. (2016), for non-commercial research and education."
_SORBIAN = "https://raw.githubusercontent.com/mariondimarco/WMT22_UnsupVeryLowResMT_Data/3c71b51"
DOWNLOADS = {
    "multi30k": Download(f"{_MULTI30K}/raw", [f"{split}.{lang}.gz" for split, lang in _MULTI30K_FILES]),
    "multi30k-tokenized": Download(
        f"{_MULTI30K}/tok", [f"{split}.lc.norm.tok.{lang}" for split, lang in _MULTI30K_FILES]
    ),
    "tatoeba-en-zh": Download("https://www.manythings.org/anki", ["cmn-eng.zip"]),
    "sorbian": Download(_SORBIAN, ["train.hsb-de.de.gz", "train.hsb-de.hsb.gz", "devtest.tar.gz"]),
}
# The texts that are taken from a tar archive: the name that each has there, and one that says its split.
_TAR_MEMBERS = {
    "devel.hsb-de.de": "validation.hsb-de.de",
    "devel.hsb-de.hsb": "validation.hsb-de.hsb",
    "devel_test.hsb-de.de": "test.hsb-de.de",
    "devel_test.hsb-de.hsb": "test.hsb-de.hsb",
}
MAX_MEMBER_BYTES = 10_000_000
# The `_text_hash` of each file that never changes.
HASHES = {
    "train.en.gz": "01af059324a674f1",
    "train.de.gz": "41762ce1e4dc355a",
    "val.en.gz": "bd291e3a42026c21",
    "val.de.gz": "cbb8e8f5c94bb26b",
    "test_2016_flickr.en.gz": "f249f559efb236c9",
    "test_2016_flickr.de.gz": "1b81f7205db125b5",
    "train.lc.norm.tok.en": "1205b7b2d2d1296b",
    "train.lc.norm.tok.de": "8f467057d0bc4590",
    "val.lc.norm.tok.en": "c21aa3e30b36ee56",
    "val.lc.norm.tok.de": "68de4af111d3ece4",
    "test_2016_flickr.lc.norm.tok.en": "f0656b053ae5ba21",
    "test_2016_flickr.lc.norm.tok.de": "e0897e52e7ffcb01",
    "train.hsb-de.de.gz": "3fc9caebfc989729",
    "train.hsb-de.hsb.gz": "fab1c071813015ad",
    "devtest.tar.gz": "664e88d400c0e6c9",
}
# What a model's card says about its corpus.
CREDITS = {
    f"{PREFIX}multi30k": _MULTI30K_CREDIT,
    f"{PREFIX}multi30k-tokenized": _MULTI30K_CREDIT,
    f"{PREFIX}tatoeba-en-zh": "The sentences are by Tatoeba's contributors, through manythings.org (CC BY 2.0 FR).",
    f"{PREFIX}sorbian": (
        "The pairs are from the Sorbian Institute and the Witaj Sprachzentrum, through WMT20's very-low-resource task, "
        "and are for non-commercial use (CC BY-NC-SA)."
    ),
    f"{PREFIX}{TOY}": "This corpus is synthetic: a small grammar generated it.",
}


def fetch(corpus: str) -> dict[str, File]:
    """Returns the files of a corpus such as "builtin:multi30k", by name. It downloads those that are not cached."""
    name = corpus.removeprefix(PREFIX)
    folder = cache_folder() / "corpora" / name
    if name == TOY:
        return _write_toy_corpus(folder)
    if name not in DOWNLOADS:
        choices = ", ".join(PREFIX + choice for choice in [TOY, *DOWNLOADS])
        raise InputError(f"There is no corpus {corpus}. Choose from: {choices}.")

    address = os.environ.get(MIRROR_VARIABLE, DOWNLOADS[name].address).rstrip("/")
    paths = [folder / file_name for file_name in DOWNLOADS[name].file_names]
    try:
        for path in paths:
            if not _is_intact(path):
                _download(f"{address}/{path.name}", path)
    except (OSError, ValueError, http.client.HTTPException) as error:
        missing = "".join(f"\n  {address}/{path.name}" for path in paths if not _is_intact(path))
        raise InputError(
            f"The download failed: {error}\nFetch these yourself:{missing}\nand put them in {folder}\n"
            f"Or give your own copy in place of {corpus}, or the address of a mirror in {MIRROR_VARIABLE}."
        ) from error
    return {file.name: file for path in paths for file in _corpus_files(path)}


def _write_toy_corpus(folder: Path) -> dict[str, File]:
    files = {}
    for split, pairs in toy_corpus().items():
        rows = [("en", "zh"), *pairs]
        content = "".join(f"{english}\t{chinese}\n" for english, chinese in rows).encode()
        files[f"{split}.tsv"] = _written(folder / f"{split}.tsv", content)
    return files


def _written(path: Path, content: bytes) -> File:
    if not path.exists() or path.read_bytes() != content:  # Windows cannot replace it while another run reads it
        with written_atomically(path) as draft:
            draft.write_bytes(content)
    return File(path)


def _download(url: str, path: Path) -> None:
    """Saves the file at `url` to `path`, but only if all of it arrives and it is the published file."""
    log.info("Downloading %s", url)
    # Some hosts refuse Python's own user agent.
    headers = {"User-Agent": "Mozilla/5.0 (compatible; transloom)", "Accept": "*/*"}
    with written_atomically(path) as draft:
        request = urllib.request.Request(url, headers=headers)
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response, draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        announced_size = response.headers.get("Content-Length")
        size = draft.stat().st_size
        if announced_size and int(announced_size) != size:
            raise ValueError(f"{path.name} was cut off after {size:,} of {int(announced_size):,} bytes.")
        if not _is_intact(draft):
            raise ValueError(f"what arrived is not the published {path.name}. It may be a login page.")


def _is_intact(path: Path) -> bool:
    """Returns whether the file exists, can be read to its end, and has the published text."""
    try:
        text_hash = _text_hash(_corpus_files(path))
    except InputError:
        return False
    # Tatoeba's archive grows, so it has no fixed hash. If it is damaged, its own checksum has failed by now.
    return path.name not in HASHES or text_hash == HASHES[path.name]


def _text_hash(files: Iterable[File]) -> str:
    """Returns a hash of each line's words, which is the same for a copy that was repacked or has other line ends."""
    digest = xxhash.xxh3_64()
    for line in chain.from_iterable(file.lines() for file in files):
        if words := line.split():
            digest.update(f"{' '.join(words)}\n".encode())
    return digest.hexdigest()


def _corpus_files(path: Path) -> list[File]:
    """Returns the files that hold a download's text. Those of an archive are inside it."""
    if path.name.endswith(".tar.gz"):
        return _unpacked(path)
    return [File(path, "cmn.txt") if path.suffix == ".zip" else File(path)]


def _unpacked(path: Path) -> list[File]:
    """Writes the texts of a tar archive beside it, under our own names for them."""
    try:
        with reading(path), tarfile.open(path) as archive:
            members = {PurePosixPath(member.name).name: member for member in archive if member.isfile()}
            streams: dict[str, Any] = {ours: archive.extractfile(members[name]) for name, ours in _TAR_MEMBERS.items()}
            texts = {name: stream.read(MAX_MEMBER_BYTES) for name, stream in streams.items()}
    except (tarfile.TarError, KeyError) as error:
        raise InputError(f"{path} is not the published archive: {error}") from error
    return [_written(path.with_name(name), text) for name, text in texts.items()]
