"""The settings that fit chooses, and those that the paper's recipes state."""

import pytest
import torch
import yaml
from support import read_json, refusal, transloom

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.cli.recipes import recipes
from transloom.data.settings import DataSettings
from transloom.training.automatic import choose
from transloom.training.flags import as_flags
from transloom.training.schedule import inverse_sqrt
from transloom.training.settings import ARCHITECTURE, ModelSettings

TOKENS_A_PAIR = 25
OPEN = as_flags(
    {"data": vars(DataSettings()), "model": vars(ModelSettings()), "trainer": {"max_epochs": None, "max_time": None}}
)


def chosen(pairs, has_gpu=False, translates=True, **given):
    flags = OPEN | {"--trainer.max_steps": -1}
    flags |= {flag: given[name] for flag in flags if (name := flag.partition(".")[2]) in given}
    choices = choose(flags, pairs * TOKENS_A_PAIR, has_gpu, translates)
    return {flag.partition(".")[2]: value for flag, value in choices.items()}


@pytest.mark.parametrize(
    ("pairs", "has_gpu", "expected"),
    [
        (3000, False, (3000, 128, 1024, 28, 0.15)),
        (200_000, False, (12000, 256, 4096, 5, 0.1)),
        (200_000, True, (12000, 256, 4096, 28, 0.15)),
        (4_000_000, False, (12000, 256, 4096, 1, 0.1)),
        (4_000_000, True, (32000, 512, 16384, 10, 0.1)),
    ],
)
def test_the_rule(pairs, has_gpu, expected):
    choices = chosen(pairs, has_gpu)
    assert (
        tuple(choices[name] for name in ("vocab_size", "d_model", "batch_tokens", "max_epochs", "dropout")) == expected
    )


def test_the_rule_fits_itself_to_what_is_given():
    assert "d_model" not in (choices := chosen(4_000_000, True, d_model=100)) and choices["num_heads"] == 4
    assert chosen(3000, max_epochs=3)["reverse_fraction"] == 0 < chosen(3000)["reverse_fraction"]
    assert "max_epochs" not in chosen(3000, max_steps=9) | chosen(3000, max_time="00:00:01:00")
    assert chosen(3000, init_from="run")["reverse_fraction"] == 0
    other_task = chosen(3000, translates=False)
    assert other_task["reverse_fraction"] == other_task["placeholder_rate"] == 0


def test_choices_are_shown_recorded_and_kept_on_resuming(tiny_corpus, tmp_path, monkeypatch):
    command = ["fit", "--data.corpus", tiny_corpus, "--data.source_lang", "en", "--data.target_lang", "zh",
               "--model.d_model", 16, "--model.beam_size", 1, "--trainer.check_val_every_n_epoch", 99,
               "--trainer.limit_train_batches", 1, "--wandb", "disabled", "--run_dir", tmp_path]  # fmt: skip
    shown = transloom(*command).err
    assert "--trainer.max_epochs 28" in shown and "--model.d_model" not in shown
    assert "Expected time" in shown and "240 training pairs are too few" in shown
    config = yaml.safe_load((tmp_path / "config.yaml").read_bytes())
    assert (config["trainer"]["max_epochs"], config["model"]["dropout"], config["model"]["d_model"]) == (28, 0.15, 16)
    assert read_json(tmp_path / "metrics.json")["steps"] == 28
    assert read_json(tmp_path / "model" / "config.json")["dropout"] == 0.15
    monkeypatch.setattr("transloom.training.automatic.MAX_EPOCHS", 3)  # as a later release might
    assert "is finished" in transloom(*command).err
    assert "is finished" in transloom("fit", "--config", tmp_path / "config.yaml", "--run_dir", tmp_path).err
    assert "was 0.15, is now 0.3" in refusal(*command, "--model.dropout", 0.3)


@pytest.mark.parametrize("recipe", recipes())
def test_a_recipe_leaves_nothing_to_the_rule(recipe):
    config = yaml.safe_load(recipes()[recipe].read_bytes())
    assert chosen(3000, **config["data"], **config["model"], **config["trainer"]) == {}


@pytest.mark.parametrize(("recipe", "published"), [("paper-base", 65e6), ("paper-big", 213e6)])
def test_the_papers_sizes_and_rates(recipe, published):
    config = yaml.safe_load(recipes()[recipe].read_bytes())
    model, vocab_size = config["model"], config["data"]["vocab_size"]
    with torch.device("meta"):
        sizes = {name: model[name] for name in ARCHITECTURE if name in model}
        network = TransloomForConditionalGeneration(TransloomConfig(vocab_size=vocab_size, **sizes))
    d, ff = model["d_model"], model["d_ff"]
    attention, feed_forward = 4 * (d * d + d) + 2 * d, 2 * d * ff + ff + 3 * d
    assert network.num_parameters() == vocab_size * d + 6 * (3 * attention + 2 * feed_forward)
    assert network.num_parameters() == pytest.approx(published, rel=0.03)
    for step in (1, 4000, 90_000):
        rate = model["learning_rate"] * inverse_sqrt(step, model["warmup_steps"])
        assert rate == pytest.approx(d**-0.5 * min(step**-0.5, step * 4000**-1.5), rel=1e-3)
