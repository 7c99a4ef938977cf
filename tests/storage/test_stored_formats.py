"""What an earlier release stored must open in this one. Never regenerate a released fixture: add one for a new format.

scripts/write_fixtures.py says what such a folder holds. The files at the top of fixtures/format-1 are older than it:
a toy corpus, a run that was stopped a few steps before its end, and the model of the same run left undisturbed.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from support import ROOT, read_json, read_lines, refusal, transloom, write_lines
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom import Translator
from transloom.storage.run_folder import FORMAT_VERSION

pytestmark = pytest.mark.slow

FIXTURES = ROOT / "tests" / "fixtures"
FOLDERS = {1: "format-1/from-4fcb931"} | {version: f"format-{version}" for version in range(2, FORMAT_VERSION + 1)}
# Bits are identical only within one release, so a resumed run need only end near where it would have. It may end a
# little lower, because format 1 spent some of its steps on the reverse direction.
LOSS_TOLERANCE = 0.05


def enter(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / name, tmp_path / "stored"))
    return read_json(Path("recorded.json"))


@pytest.fixture(params=FOLDERS)
def recorded(request, tmp_path, monkeypatch):
    return enter(FOLDERS[request.param], tmp_path, monkeypatch)


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    return enter(FOLDERS[1], tmp_path, monkeypatch)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stored_sources():
    return [json.loads(line)["source"] for line in read_lines(Path("runs/finished/splits/test.jsonl"))]


def test_every_export_and_the_checkpoint_give_the_stored_models_probabilities(recorded):
    """A release may search by other rules. So the reference is transformers' own class, on the stored stock export."""
    sources, targets = stored_sources(), recorded["finished"]["translations"]
    stock, tokenizer = (kind.from_pretrained("exports/stock") for kind in (AutoModelForSeq2SeqLM, AutoTokenizer))
    expected = [
        -stock(**tokenizer(source, text_target=target, return_tensors="pt")).loss.item()
        for source, target in zip(sources, targets, strict=True)
    ]
    transloom("export", "runs/finished/checkpoints/best.ckpt", "exports/again")
    for model in ("runs/finished", "exports/hub", "exports/stock", "exports/again", "exports/ctranslate2"):
        assert Translator.from_pretrained(model).rate(sources, targets) == pytest.approx(expected, abs=1e-3)


def test_scores_from_before_chrf_plus_plus_are_printed_and_exported(format_1):
    printed = transloom("fit", "--run_dir", "runs/finished").out
    assert "test chrF " in printed and "chrF++" not in printed
    transloom("export", "runs/finished", "exports/again")
    assert "chrF++" not in Path("exports/again/README.md").read_text("utf-8")


def test_a_finished_run_needs_no_corpus_and_is_not_changed(recorded):
    shutil.rmtree("corpora")
    before = contents("runs/finished")
    assert "is finished" in transloom("fit", "--config", "runs/finished/config.yaml", "--run_dir", "runs/finished").err
    expected = Translator.from_pretrained("exports/hub").translate(stored_sources())
    assert transloom("predict", "--run_dir", "runs/finished").out.splitlines() == expected
    assert contents("runs/finished") == before


@pytest.mark.parametrize("name", ["automatic", "timed", "tuned", "faulty"])
@pytest.mark.parametrize("with_config", [True, False])
def test_a_run_resumes_to_its_recorded_end(name, with_config, recorded):
    run, expected = Path("runs", name), recorded[name]
    held_out = {path: content for path, content in contents(run / "splits").items() if path.suffix == ".jsonl"}
    result = transloom("fit", *(["--config", run / "config.yaml"] if with_config else []), "--run_dir", run)
    assert f"Resuming from step {expected['stopped_at']}" in result.err and "nearly the same pairs" not in result.err
    assert contents(run / "splits").items() >= held_out.items()
    assert read_json(run / "run.json")["format_version"] == FORMAT_VERSION
    metrics = read_json(run / "metrics.json")
    if name == "timed":  # its time has become steps
        assert (
            expected["stopped_at"] < metrics["steps"] <= read_json(run / "run.json")["settings"]["trainer"]["max_steps"]
        )
    else:
        assert metrics["steps"] == expected["steps"]
        assert -2 * LOSS_TOLERANCE < metrics["validation"]["loss"] - expected["loss"] < LOSS_TOLERANCE


def test_the_migration_turns_the_guards_off_and_says_what_they_would_find(format_1):
    command = [
        "fit",
        "--data.corpus",
        "corpora/faulty",
        "--data.disable_rules",
        "[wrong_script]",
        "--run_dir",
        "runs/faulty",
    ]
    assert "would have found: 4 overlap; 40 swapped" in transloom(*command).err
    assert "swapped" in read_json(Path("runs/faulty/run.json"))["settings"]["data"]["disable_rules"]
    assert "is finished" in transloom(*command).err
    assert "is unknown" in Path("runs/faulty/model/README.md").read_text("utf-8")
    assert "swapped" in yaml.safe_load(Path("runs/faulty/config.yaml").read_bytes())["data"]["disable_rules"]


def test_the_migration_takes_nearly_the_same_pairs_and_refuses_others(format_1):
    corpus, before = Path("corpora/pairs.tsv"), contents("runs/automatic")
    lines = read_lines(corpus)
    write_lines(corpus, lines[:40])
    assert "holds a different run" in refusal("fit", "--run_dir", "runs/automatic")
    assert contents("runs/automatic").items() >= before.items()
    write_lines(corpus, lines[2:])
    assert "was 72 pairs, is now 70 pairs" in transloom("fit", "--run_dir", "runs/automatic").err


def test_an_old_config_without_a_budget_keeps_its_15_epochs(format_1):
    path = Path("runs/finished/config.yaml")
    path.write_text(path.read_text("utf-8").replace("max_steps: 300", "max_steps: -1"), encoding="utf-8")
    assert yaml.safe_load(transloom("fit", "--config", path, "--print_config").out)["trainer"]["max_epochs"] == 15


def test_a_config_with_settings_that_are_gone_still_opens(format_1):
    path = shutil.copy("runs/finished/config.yaml", "mine.yaml")
    result = transloom("fit", "--config", path, "--print_config")
    assert "goes on without: data.reverse_fraction, data.token_dropout" in result.err
    assert yaml.safe_load(result.out)["data"]["vocab_size"] == 420


def test_the_oldest_run_and_model_open(tmp_path, monkeypatch):
    recorded = enter("format-1", tmp_path, monkeypatch)
    sources = [line.split("\t")[0] for line in read_lines(Path("corpus/test.tsv"))]
    assert Translator.from_pretrained("model").translate(sources) == recorded["translations"]
    result = transloom("fit", "--config", "run/config.yaml", "--run_dir", "run")
    assert f"Resuming from step {recorded['stopped_at']}" in result.err
    metrics = read_json(Path("run/metrics.json"))
    assert metrics["steps"] == recorded["steps"]
    assert metrics["validation"]["loss"] == pytest.approx(recorded["loss"], abs=LOSS_TOLERANCE)


def test_the_oldest_model_gets_the_text_layer(tmp_path, monkeypatch):
    expected = enter("format-1", tmp_path, monkeypatch)["translations"][0]
    source = read_lines(Path("corpus/test.tsv"))[0].split("\t")[0]
    typed = [source.upper(), source.lower(), source.replace(" ", "\u00a0 "), f"{source} 😀"]
    assert Translator.from_pretrained("model").translate(typed) == [expected, expected, expected, f"{expected} 😀"]


def test_a_newer_format_is_refused(recorded):
    newer = FORMAT_VERSION + 1
    checkpoint = torch.load("runs/automatic/checkpoints/last.ckpt")
    checkpoint["transloom"]["format_version"] = newer
    torch.save(checkpoint, "newer.ckpt")
    for path in (Path("exports/hub/config.json"), Path("runs/automatic/run.json")):
        path.write_text(json.dumps(read_json(path) | {"format_version": newer}), encoding="utf-8")
    for command in (
        ["translate", "exports/hub"],
        ["export", "newer.ckpt", "out"],
        ["fit", "--run_dir", "runs/automatic"],
    ):
        assert f"format version {newer}" in refusal(*command)
