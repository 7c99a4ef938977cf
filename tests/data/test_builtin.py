"""The recipes' downloads, against a local server."""

import gzip
import zipfile
from http.server import SimpleHTTPRequestHandler

import datasets
import pytest
from support import read_json, refusal, serving, transloom

from transloom.data.grammar import toy_corpus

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


@pytest.mark.parametrize(
    ("recipe", "name", "pack"), [("multi30k", "{}.{}.gz", gzip.compress), ("multi30k-best", "{}.lc.norm.tok.{}", bytes)]
)
def test_multi30k_is_downloaded_once(recipe, name, pack, mirror, tmp_path):
    for split, count in {"train": 5, "val": 2, "test_2016_flickr": 3}.items():
        for lang in ("en", "de"):
            (mirror / name.format(split, lang)).write_bytes(pack(f"{lang} {split}\n".encode() * count))
    for run in (tmp_path / "first", tmp_path / "second"):
        transloom("fit", "--config", recipe, "--run_dir", run, *QUICK)
        assert read_json(run / "corpus.json")["splits"] == {"train": 5, "validation": 2, "test": 3}
        for file in mirror.iterdir():
            file.unlink()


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
