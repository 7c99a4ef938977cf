"""The recipes' downloads, against a local server."""

import gzip
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler

import datasets
import pytest
from support import (
    corpus_report,
    read_json,
    read_lines,
    read_pairs,
    real_corpus,
    refusal,
    serving,
    transloom,
    write_lines,
)

from transloom.corpus.toy import toy_corpus

QUICK = ["--trainer.max_steps", 1, "--model.beam_size", 1, "--wandb", "disabled"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The folder that the server serves."""
    folder = tmp_path / "mirror"
    folder.mkdir()

    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    with serving(Files) as server:
        monkeypatch.setenv("TRANSLOOM_MIRROR", server.url)
        yield folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "name", "pack"),
    [("multi30k", "{}.{}.gz", gzip.compress), ("multi30k-tokenized", "{}.lc.norm.tok.{}", bytes)],
)
def test_multi30k_is_downloaded_once(corpus, name, pack, mirror):
    for split, ours in {"train": "train", "val": "validation", "test_2016_flickr": "test"}.items():
        for lang in ("en", "de"):
            (mirror / name.format(split, lang)).write_bytes(pack(real_corpus(f"{corpus}/{ours}.{lang}").read_bytes()))
    for _ in range(2):
        assert corpus_report(f"builtin:{corpus}")["read"] == 31_014
        for file in mirror.iterdir():
            file.unlink()


def publish_sorbian(mirror, **splits):
    for lang in ("de", "hsb"):
        (mirror / f"train.hsb-de.{lang}.gz").write_bytes(real_corpus(f"sorbian/de-hsb/train.{lang}.gz").read_bytes())
    with tarfile.open(mirror / "devtest.tar.gz", "w:gz") as archive:
        for published, ours in splits.items():
            for lang in ("de", "hsb"):
                archive.add(real_corpus(f"sorbian/de-hsb/{ours}.{lang}"), f"devtest/{published}.hsb-de.{lang}")


@pytest.mark.slow
def test_sorbian_is_unpacked_into_its_published_splits(mirror):
    for wrong in ({"devel": "test", "devel_test": "validation"}, {"devel": "validation"}):
        publish_sorbian(mirror, **wrong)
        with pytest.raises(ValueError, match=r"not the published devtest\.tar\.gz"):
            read_pairs("builtin:sorbian")
    publish_sorbian(mirror, devel="validation", devel_test="test")
    languages = {"source_lang": "de", "target_lang": "hsb"}
    for split in ("train", "validation", "test"):
        ours = read_pairs(real_corpus("sorbian/de-hsb"), split, **languages)
        assert read_pairs("builtin:sorbian", split, **languages) == ours
        (mirror / "devtest.tar.gz").unlink(missing_ok=True)


def test_a_wrong_file_is_neither_cached_nor_used(mirror, tmp_path):
    cached = write_lines(tmp_path / "cache/transloom/corpora/multi30k-tokenized/train.lc.norm.tok.en", ["<html>"])
    write_lines(mirror / cached.name, ["<html>Please log in</html>"])
    assert "not the published" in refusal("fit", "--config", "multi30k-best", "--run_dir", tmp_path / "run")
    assert read_lines(cached) == ["<html>"] and len(list(cached.parent.iterdir())) == 1


def test_a_download_that_is_cut_off_is_not_cached(mirror, tmp_path, monkeypatch):
    class Half(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", 100)
            self.end_headers()
            self.wfile.write(b"a line\n")

    with serving(Half) as server:
        monkeypatch.setenv("TRANSLOOM_MIRROR", server.url)
        assert "7 of 100 bytes" in refusal("fit", "--config", "multi30k-best", "--run_dir", tmp_path / "run")
    assert not list((tmp_path / "cache/transloom/corpora/multi30k-tokenized").iterdir())


@pytest.mark.slow
def test_tatoeba_is_unpacked_converted_and_split(mirror, tmp_path):
    rows = [*toy_corpus()["train"][:59], ("We study.", "我們學習。")]
    with zipfile.ZipFile(mirror / "cmn-eng.zip", "w") as archive:
        archive.writestr("_about.txt", "About these sentences")
        archive.writestr("cmn.txt", "".join(f"{english}\t{chinese}\tCC-BY 2.0\n" for english, chinese in rows))
    transloom("fit", "--config", "tatoeba-en-zh", "--run_dir", tmp_path / "run", *QUICK)
    assert read_json(tmp_path / "run" / "corpus.json")["splits"] == {"train": 54, "validation": 3, "test": 3}
    assert "Tatoeba's contributors" in (tmp_path / "run" / "model" / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("answer", [None, b"<html>Please log in</html>"])
def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(answer, mirror, tmp_path):
    if answer:
        (mirror / "cmn-eng.zip").write_bytes(answer)
    message = refusal("fit", "--config", "tatoeba-en-zh", "--run_dir", tmp_path / "run")
    folder = tmp_path / "cache" / "transloom" / "corpora" / "tatoeba-en-zh"
    assert "http://127.0.0.1" in message and "/cmn-eng.zip" in message and f"put them in {folder}" in message
    assert not list(folder.iterdir()) and not (tmp_path / "run").exists()
