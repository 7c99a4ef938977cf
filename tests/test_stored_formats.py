"""What an earlier release stored must open in this one. Never regenerate a fixture: add a folder for a new format.

Each folder in fixtures/ has a toy corpus, a run that was stopped a few steps before its end, and from the same run
left undisturbed, its model and recorded.json.
"""

import json
import shutil

import pytest
import torch
from support import ROOT, logged_rows, read_json, read_lines, refusal, transloom

from transloom import Translator
from transloom.model import config
from transloom.training import checkpoint_file

LATEST = max(config.FORMAT_VERSION, checkpoint_file.FORMAT_VERSION)


@pytest.fixture(params=range(1, LATEST + 1))
def stored(request, tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / f"format-{request.param}", tmp_path / "stored")
    monkeypatch.chdir(folder)
    return folder


def test_the_model_and_the_checkpoint_give_their_recorded_output(stored):
    sources = [line.split("\t")[0] for line in read_lines(stored / "corpus" / "test.tsv")]
    transloom("export", "run/checkpoints/last.ckpt", "exported")
    for model in ("model", "exported"):
        assert (
            Translator.from_pretrained(model).translate(sources) == read_json(stored / "recorded.json")["translations"]
        )


def test_the_run_resumes_to_its_recorded_end(stored):
    recorded = read_json(stored / "recorded.json")
    result = transloom("fit", "--config", "run/config.yaml", "--run_dir", "run")
    assert f"Resuming from step {recorded['stopped_at']}" in result.err
    metrics = read_json(stored / "run" / "metrics.json")
    assert metrics["steps"] == recorded["steps"]
    assert metrics["validation"]["loss"] == pytest.approx(recorded["loss"], abs=1e-3)
    assert logged_rows(stored / "run")[-1]["train/loss"] == pytest.approx(recorded["last_train_loss"], abs=1e-3)
    assert read_lines(stored / "run" / "test_translations.txt") == recorded["translations"]


def test_a_newer_format_is_refused(stored):
    checkpoint = torch.load("run/checkpoints/last.ckpt")
    checkpoint["transloom"]["format_version"] = LATEST + 1
    torch.save(checkpoint, "newer.ckpt")
    for path in (stored / "model" / "config.json", stored / "run" / "run.json"):
        path.write_text(json.dumps(read_json(path) | {"format_version": LATEST + 1}), encoding="utf-8")
    resume = ["fit", "--config", "run/config.yaml", "--run_dir", "run"]
    for command in (["translate", "model"], ["export", "newer.ckpt", "out"], resume):
        assert f"format version {LATEST + 1}" in refusal(*command)
