"""What one run leaves behind, and how its settings act."""

import shlex
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load, save_file
from support import exported_weights, logged_rows, read_json, read_lines, refusal, transloom, write_lines

from transloom.model.dropout import Dropout
from transloom.training.run.selection import WeightAverage
from transloom.training.run.settings import recipes


def test_a_run_learns_and_holds_all_that_it_made(trained):
    metrics, rows = read_json(trained.run / "metrics.json"), logged_rows(trained.run)
    assert metrics["test"]["bleu"] > 60 and "tok:zh" in metrics["test"]["bleu_signature"]
    assert all((trained.run / "checkpoints" / name).exists() for name in ("last.ckpt", "best.ckpt"))
    assert len(read_lines(trained.run / "test_translations.txt")) == len(read_lines(trained.run / "splits/test.jsonl"))
    validations = [row for row in rows if "validation/bleu" in row]
    assert [row["epoch"] for row in validations] == [1, 2, 3, 4]
    assert validations[-1]["validation/loss"] < validations[0]["validation/loss"]
    best = max(row.get(f"{name}/bleu", 0) for row in rows for name in ("validation", "averaged"))
    assert metrics["validation"]["bleu"] == pytest.approx(best)


def test_it_ends_with_the_score_some_translations_and_a_command_that_works(trained):
    assert f"test BLEU {read_json(trained.run / 'metrics.json')['test']['bleu']:.2f}" in trained.out
    assert read_lines(trained.run / "test_translations.txt")[0] in trained.out
    assert "Training" in trained.err and "Read 2,760 pairs" in trained.err
    [command] = [line for line in trained.out.splitlines() if "transloom translate" in line]
    assert transloom(*shlex.split(command)[1:], stdin="I love you.\n").out.endswith("。\n")


def test_each_run_gets_a_fresh_folder_and_its_config_repeats_it(tiny_fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    transloom(*tiny_fit)
    [first] = Path("runs").iterdir()
    transloom("fit", "--config", first / "config.yaml")
    [second] = set(Path("runs").iterdir()) - {first}
    assert exported_weights(first) == exported_weights(second)


def test_a_folder_of_other_files_is_never_used(tiny_fit, tmp_path):
    write_lines(tmp_path / "config.yaml", ["mine"])
    assert "neither empty nor a run" in refusal(*tiny_fit, "--run_dir", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


@pytest.mark.slow
@pytest.mark.parametrize("recipe", recipes())
def test_every_recipe_runs_and_flags_outrank_it(recipe, tiny_corpus, tmp_path):
    flags = ["--data.corpus", tiny_corpus, "--trainer.max_steps", 2, "--model.beam_size", 1, "--wandb", "disabled"]
    if recipe.startswith("paper"):  # at their own width they take minutes and gigabytes
        flags += ["--model.d_model", 32, "--model.d_ff", 64, "--data.name", "null", "--data.target_lang", "zh"]
    if recipe == "sorbian":  # it checks the languages of its corpus, as a benchmark's recipe does not
        flags += ["--data.source_lang", "en", "--data.target_lang", "zh"]
    transloom("fit", *flags, "--config", recipe, "--run_dir", tmp_path)
    assert read_json(tmp_path / "metrics.json")["steps"] == 2


def test_numbers_in_a_config_file_mean_what_they_do_as_flags(tiny_fit, tmp_path):
    config = write_lines(tmp_path / "config.yaml", ["trainer: {devices: 1, precision: 32, val_check_interval: 3}"])
    transloom(*tiny_fit, "--config", config, "--run_dir", tmp_path / "run")
    assert next(row["step"] for row in logged_rows(tmp_path / "run") if "validation/bleu" in row) == 3
    flags = ["--trainer.devices", 1, "--trainer.precision", 32, "--trainer.val_check_interval", 3]
    assert "is finished" in transloom(*tiny_fit, *flags, "--run_dir", tmp_path / "run").err


@pytest.mark.slow
def test_a_config_file_keeps_no_as_norwegian(tmp_path):
    file = tmp_path / "my.yaml"
    file.write_text("data:\r\n  source_lang: no\r\ntrainer:\r\n  max_time: 00:00:30:00\r\n", encoding="utf-16")
    config = yaml.safe_load(transloom("fit", "--config", file, "--print_config").out)
    assert (config["data"]["source_lang"], config["trainer"]["max_time"]) == ("no", "00:00:30:00")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--config", "multi31k"], "multi30k"),
        (["--data.corpus", "missing.tsv"], "Found no file or folder missing.tsv"),
        (["--model.d_modle", 8], "d_modle"),
        (["--model.num_heads", 3], "multiple of num_heads"),
        (["--model.learning_rate", 0], "learning_rate must be above 0"),
        (["--model.learning_rate", 1e39], "learning_rate must be from 0 to"),
        (["--model.label_smoothing", 1], "as right as any other"),
        (["--data.consistency", 2, "--model.dropout", 0], "differ only if"),
        (["--trainer.gradient_clip_val", -1], "not be below 0"),
        (["--trainer.log_every_n_steps", -1], "must be above 0"),
        (["--model.init_from", "nowhere"], "Found no folder nowhere"),
        (["--trainer.max_epochs", 0], "would train nothing"),
        (["--trainer.val_check_interval", 0], "must be above 0"),
        (["--trainer.precision", "bf16-true"], "bf16-mixed"),
        (["--seed_everything", -1], "must be from 0"),
        (["--wandb_tags", "a,b"], "in brackets"),
        (["--trainer.max_time", "soon"], "DD:HH:MM:SS"),
        (["--trainer.accelerator", "cuda"], "CUDAAccelerator"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_folder(flags, cause, tiny_fit, tmp_path):
    assert cause in refusal(*tiny_fit, *flags, "--run_dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "rates"),
    [
        (["--model.warmup_fraction", 0.25, "--model.decay_fraction", 0.5], [0.5, 1, 0.75, 0.25]),
        (["--model.schedule", "inverse_sqrt", "--model.warmup_steps", 2], [0.5, 1, (2 / 3) ** 0.5, 0.5**0.5]),
    ],
)
def test_the_logged_learning_rate_follows_the_schedule(flags, rates, tiny_fit, tmp_path):
    steps = ["--trainer.max_steps", 4, "--trainer.log_every_n_steps", 1, "--model.learning_rate", 0.01]
    transloom(*tiny_fit, *flags, *steps, "--run_dir", tmp_path)
    assert [100 * row["train/learning_rate"] for row in logged_rows(tmp_path)] == pytest.approx(rates)


@pytest.mark.parametrize(("flags", "validations"), [([], 5), (["--model.patience", 2], 3)])
def test_early_stopping_is_off_unless_asked_for(flags, validations, tiny_fit, tmp_path):
    frozen = ["--model.learning_rate", 1e-30, "--trainer.max_epochs", 5, "--trainer.limit_train_batches", 2]
    transloom(*tiny_fit, *frozen, *flags, "--run_dir", tmp_path)
    assert sum("validation/bleu" in row for row in logged_rows(tmp_path)) == validations
    assert (tmp_path / "model" / "model.safetensors").exists()


def test_the_average_of_every_step_is_the_plain_mean():
    average, module = WeightAverage(fraction=1.0), torch.nn.Linear(1, 1, bias=False)
    module.device = "cpu"
    for step, value in enumerate([1.0, 2.0, 9.0], start=1):
        module.weight.data.fill_(value)
        average.on_train_batch_end(type("Trainer", (), {"global_step": step}), module)
    with average.applied(module):
        assert module.weight.item() == pytest.approx(4)
    assert module.weight.item() == 9


@pytest.mark.parametrize(("base_factor", "factor", "winner"), [(1, 0.125, "validation"), (0.125, 8, "averaged")])
def test_the_export_is_whichever_of_best_and_average_validates_higher(
    base_factor, factor, winner, tiny_fit, trained, tmp_path, monkeypatch
):
    """Scaling spoils a good model. Either the average is spoilt, or the base is and the average undoes that."""
    base, run = shutil.copytree(trained.model, tmp_path / "base"), tmp_path / "run"
    weights = {name: base_factor * weight for name, weight in load(exported_weights(trained.run)).items()}
    save_file(weights, base / "model.safetensors")

    def fix_the_average(self, trainer, module):
        self.weights, self._fraction = [factor * weight.detach() for weight in module.parameters()], 0

    monkeypatch.setattr(WeightAverage, "on_train_start", fix_the_average)
    flags = ["--model.init_from", base, "--model.learning_rate", 1e-4, "--trainer.max_steps", 4]
    transloom(*tiny_fit, *flags, "--run_dir", run)
    # A fine-tuned run also validates its base, before the first step.
    candidates = [(row, name) for row in logged_rows(run) for name in ("validation", "averaged")]
    ranks = [(row[f"{name}/bleu"], -row[f"{name}/loss"], name) for row, name in candidates if f"{name}/bleu" in row]
    _, negative_loss, name = max(ranks)
    assert name == winner
    assert f"loss {-negative_loss:.3f}" in transloom("validate", "--run_dir", run).out
    best = torch.load(run / "checkpoints" / "best.ckpt")["state_dict"]
    assert all(torch.equal(best[f"network.{name}"], value) for name, value in load(exported_weights(run)).items())


def test_fine_tuning_keeps_the_tokenizer_and_has_dropout_on(tiny_fit, trained, tmp_path, monkeypatch):
    modes, real_forward = set(), Dropout.forward

    def forward(self, x):
        modes.add((torch.is_grad_enabled(), self.training, self.p))
        return real_forward(self, x)

    monkeypatch.setattr(Dropout, "forward", forward)
    flags = ["--model.init_from", trained.model, "--model.dropout", 0.2, "--model.learning_rate", 1e-4]
    transloom(*tiny_fit, *flags, "--trainer.max_steps", 2, "--run_dir", tmp_path)
    assert modes == {(True, True, 0.2), (False, False, 0.2)}
    assert read_json(tmp_path / "model/tokenizer.json")["model"] == read_json(trained.model / "tokenizer.json")["model"]
    assert read_json(tmp_path / "metrics.json")["test"]["bleu"] > 40
