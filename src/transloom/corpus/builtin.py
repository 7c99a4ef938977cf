"""Corpora that recipes name as `builtin:NAME`: generated, or downloaded once and cached."""

import http.client
import logging
import os
import shutil
import urllib.request
from pathlib import Path

import xxhash

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.common.files import File

from .cache import cache_folder
from .grammar import toy_corpus

log = logging.getLogger(__name__)

PREFIX = "builtin:"
MIRROR_VARIABLE = "TRANSLOOM_MIRROR"
_MULTI30K = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1"
_MULTI30K_FILES = [(split, lang) for split in ("train", "val", "test_2016_flickr") for lang in ("en", "de")]
_MULTI30K_CREDIT = "Multi30k is by Elliott et al. (2016), for non-commercial research and education."
# For each corpus: the address of its folder, and its files.
DOWNLOADS = {
    "multi30k": (f"{_MULTI30K}/raw", [f"{split}.{lang}.gz" for split, lang in _MULTI30K_FILES]),
    "multi30k-tokenized": (f"{_MULTI30K}/tok", [f"{split}.lc.norm.tok.{lang}" for split, lang in _MULTI30K_FILES]),
    "tatoeba-en-zh": ("https://www.manythings.org/anki", ["cmn-eng.zip"]),
}
# Of the files that never change. See `_text_hash`.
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
}
TOY = "toy-en-zh"
CREDITS = {
    f"{PREFIX}multi30k": _MULTI30K_CREDIT,
    f"{PREFIX}multi30k-tokenized": _MULTI30K_CREDIT,
    f"{PREFIX}tatoeba-en-zh": "The sentences are by Tatoeba's contributors, through manythings.org (CC BY 2.0 FR).",
    f"{PREFIX}{TOY}": "This corpus is synthetic: a small grammar generated it.",
}


def fetch(corpus: str) -> dict[str, File]:
    """The corpus's files, by name."""
    name = corpus.removeprefix(PREFIX)
    folder = cache_folder() / "corpora" / name
    if name == TOY:
        return _write_toy(folder)
    if name not in DOWNLOADS:
        raise InputError(
            f"There is no corpus {corpus}. Choose from: {', '.join(PREFIX + n for n in [TOY, *DOWNLOADS])}."
        )
    address, names = DOWNLOADS[name]
    address = os.environ.get(MIRROR_VARIABLE, address).rstrip("/")
    for file_name in names:
        if not _is_whole(folder / file_name):
            _download(address, file_name, folder, names)
    return {file.name: file for file in (_corpus_file(folder / file_name) for file_name in names)}


def _write_toy(folder: Path) -> dict[str, File]:
    files = {}
    for split, pairs in toy_corpus().items():
        name = f"{split}.tsv"
        with written_atomically(folder / name) as draft:
            rows = [("en", "zh"), *pairs]
            draft.write_text("".join(f"{english}\t{chinese}\n" for english, chinese in rows), encoding="utf-8")
        files[name] = File(folder / name)
    return files


def _download(address: str, name: str, folder: Path, names: list[str]) -> None:
    log.info("Downloading %s/%s", address, name)
    # Some hosts refuse Python's own user agent.
    headers = {"User-Agent": "Mozilla/5.0 (compatible; transloom)", "Accept": "*/*"}
    try:
        with written_atomically(folder / name) as draft:
            request = urllib.request.Request(f"{address}/{name}", headers=headers)
            with urllib.request.urlopen(request, timeout=30) as response, draft.open("wb") as file:
                shutil.copyfileobj(response, file)
            length = response.headers.get("Content-Length")
            if length and int(length) != draft.stat().st_size:
                raise ValueError(f"{name} was cut off after {draft.stat().st_size:,} of {int(length):,} bytes.")
            if not _is_whole(draft):
                raise ValueError(f"what arrived is not the published {name}. It may be a login page.")
    except (OSError, ValueError, http.client.HTTPException) as error:
        missing = "".join(f"\n  {address}/{other}" for other in names if not _is_whole(folder / other))
        raise InputError(
            f"The download failed: {error}\nFetch these yourself:{missing}\nand put them in {folder}\n"
            f"Or give your own copy with --data.corpus, or the address of a mirror in {MIRROR_VARIABLE}."
        ) from error


def _is_whole(path: Path) -> bool:
    """Tatoeba's archive grows, so it has no fixed hash. Its own checksum fails as it is read, if it is not whole."""
    try:
        found = _text_hash(_corpus_file(path))
    except InputError:
        return False
    return HASHES.get(path.name, found) == found


def _text_hash(file: File) -> str:
    """Of the words of each line, so that a copy that was packed again, or has other line ends, still counts."""
    digest = xxhash.xxh3_64()
    for line in file.lines():
        if words := line.split():
            digest.update(f"{' '.join(words)}\n".encode())
    return digest.hexdigest()


def _corpus_file(path: Path) -> File:
    return File(path, "cmn.txt") if path.suffix == ".zip" else File(path)
