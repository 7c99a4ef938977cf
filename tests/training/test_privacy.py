"""What a run keeps of a private corpus, and of the machine."""

import os
import shutil
import subprocess
import sys

import datasets
import pytest
from support import transloom
from wandb_records import of_kind, records_of


def others_may_read(path):
    return bool(path.stat().st_mode & 0o044)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("closed", ["test.tsv", ".", None])
def test_a_run_is_no_more_readable_than_its_corpus(closed, tiny_fit, tiny_corpus, tmp_path, monkeypatch, request):
    request.addfinalizer(lambda before=os.umask(0o022): os.umask(before))  # noqa: B008
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    corpus, run = shutil.copytree(tiny_corpus, tmp_path / "corpus"), tmp_path / "run"
    for path in [corpus, *corpus.iterdir()]:
        path.chmod(0o700 if closed and path == corpus / closed else 0o755)
    transloom(*tiny_fit, "--data.corpus", corpus, "--trainer.max_steps", 1, "--wandb", "offline", "--run_dir", run)
    transloom("corpus", corpus, "--source_lang", "en", "--target_lang", "zh", "--output", tmp_path / "clean.jsonl")
    backwards = ["--data.source_lang", "zh", "--data.target_lang", "en", "--trainer.max_steps", 1]
    transloom(
        *tiny_fit,
        *backwards,
        "--data.corpus",
        "builtin:toy-en-zh",
        "--model.init_from",
        run / "model",
        "--run_dir",
        tmp_path / "tuned",
    )
    for copy in (tmp_path / "clean.jsonl", tmp_path / "tuned" / "model" / "tokenizer.json"):
        assert others_may_read(copy) == (not closed)
    if closed:
        assert not [
            path for path in [*run.iterdir(), *run.glob("splits/*"), *run.glob("model/*")] if others_may_read(path)
        ]
    else:
        assert others_may_read(run / "splits" / "test.jsonl") and others_may_read(run / "model" / "tokenizer.json")
    assert not others_may_read(tmp_path / "cache" / "transloom") and os.umask(0o022) == 0o022


def test_wandb_gets_no_remote_host_or_path(tiny_fit, tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in (["init"], ["remote", "add", "origin", "https://example.org/secret.git"]):
        subprocess.run(["git", *words], check=True, capture_output=True)
    transloom(*tiny_fit, "--trainer.max_steps", 1, "--wandb", "offline", "--run_dir", tmp_path / "run")
    held = b"".join(path.read_bytes() for path in (tmp_path / "run" / "wandb").rglob("*") if path.is_file())
    assert not [secret for secret in ("secret.git", tmp_path, tiny_corpus, sys.prefix) if str(secret).encode() in held]
    assert {run.host for run in of_kind(records_of(tmp_path / "run"), "run")} == {"transloom"}
