"""What a run says at its end, and whether the commands that it gives work."""

import json
import shlex
import shutil

import pytest
import sacrebleu
import yaml
from support import read_json, read_lines, transloom, write_lines

from transloom.corpus.toy import toy_corpus


def verdict(result):
    return " ".join(result.out.split())


def run_next_command(result, run):
    """Returns the settings that the summary's fit command trains with."""
    [line] = [line for line in result.out.splitlines() if line.startswith("  transloom fit")]
    transloom(*shlex.split(line.replace("\\", "/"))[1:], "--run_dir", run)
    return yaml.safe_load((run / "config.yaml").read_bytes())


def test_a_model_that_cannot_translate_is_called_so(tiny_fit, tmp_path):
    result = transloom(*tiny_fit, "--trainer.max_epochs", "null", "--trainer.max_steps", 3, "--run_dir", tmp_path / "a")
    assert "cannot translate yet" in verdict(result) and "still improving" in verdict(result)
    assert "Try it" not in result.out
    run_next_command(result, tmp_path / "b")
    assert read_json(tmp_path / "b" / "metrics.json")["steps"] == 6


def test_a_model_that_knows_its_pairs_by_heart_is_called_so(tiny_fit, tmp_path):
    corpus = write_lines(tmp_path / "few.tsv", ["\t".join(pair) for pair in toy_corpus()["train"][:30]])
    flags = ["--data.corpus", corpus, "--trainer.max_epochs", 60, "--trainer.check_val_every_n_epoch", 60]
    result = transloom(
        *tiny_fit, *flags, "--model.dropout", 0, "--model.learning_rate", 0.03, "--run_dir", tmp_path / "a"
    )
    assert "by heart" in verdict(result) and "still improving" not in verdict(result)
    assert run_next_command(result, tmp_path / "b")["model"]["dropout"] == 0.1


def test_a_run_that_ran_out_of_patience_is_not_called_improving(tiny_fit, tmp_path):
    frozen = ["--model.learning_rate", 1e-30, "--trainer.max_epochs", 9, "--trainer.limit_train_batches", 2]
    assert "stopped improving" in verdict(transloom(*tiny_fit, *frozen, "--model.patience", 1, "--run_dir", tmp_path))


def test_the_training_loss_is_measured_as_the_validation_loss_is(tiny_fit, tiny_corpus, tmp_path):
    same = ["--data.validation", tiny_corpus / "train.tsv", "--data.remove_overlap", "false"]
    transloom(*tiny_fit, *same, "--run_dir", tmp_path)
    metrics = read_json(tmp_path / "metrics.json")
    assert metrics["train"]["loss"] == pytest.approx(metrics["validation"]["loss"], abs=0.01)


def test_the_score_stands_beside_that_of_copying_the_source(trained):
    pairs = [json.loads(line) for line in read_lines(trained.run / "splits" / "test.jsonl")]
    sources, references = [pair["source"] for pair in pairs], [[pair["target"] for pair in pairs]]
    bleu, chrf = sacrebleu.corpus_bleu(sources, references, tokenize="zh"), sacrebleu.corpus_chrf(sources, references)
    assert f"Copying the source would score {bleu.score:.2f} and {chrf.score:.2f}." in verdict(trained)
    assert "Try it" in trained.out and "cannot translate" not in verdict(trained)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"copy_baseline": {"bleu": 90, "chrf": 100}}, "cannot translate yet"),
        ({"validation": {"bleu": 99.5, "loss": 0.1}}, "all that this corpus can teach"),
        ({"validation": {"bleu": 50, "loss": 1}, "train": {"loss": 0.9}, "best_step": 9}, "stopped improving"),
    ],
)
def test_the_other_verdicts(changes, expected, trained, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    (run / "metrics.json").write_text(json.dumps(read_json(run / "metrics.json") | changes), encoding="utf-8")
    assert expected in verdict(transloom("fit", "--run_dir", run))
