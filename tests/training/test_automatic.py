"""The settings that fit chooses, and those that the paper's recipes state."""

from itertools import pairwise

import pytest
import torch
import yaml
from support import read_json, refusal, transloom

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.data.settings import DataSettings
from transloom.training.automatic import SIZES, Budget, choose
from transloom.training.run.settings import recipes
from transloom.training.schedule import inverse_sqrt
from transloom.training.settings import ARCHITECTURE, ModelSettings

TOKENS_A_PAIR = 25


def chosen(pairs, has_gpu=False, target_lang="de", data=None, model=None, **budget):
    """The values that are chosen, by their settings' names."""
    given = (
        DataSettings(**{"source_lang": "en", "target_lang": target_lang} | (data or {})),
        ModelSettings(**model or {}),
    )
    *settings, epochs = choose(*given, Budget(**budget), pairs * TOKENS_A_PAIR, has_gpu)
    before, after = (vars(data) | vars(model) for data, model in (given, settings))
    changed = {name: value for name, value in after.items() if value != before[name]}
    return changed if epochs == budget.get("epochs") else changed | {"max_epochs": epochs}


@pytest.mark.parametrize("has_gpu", [False, True])
def test_a_larger_corpus_gets_no_smaller_model_and_no_more_epochs(has_gpu):
    choices = [chosen(pairs, has_gpu) for pairs in (300, 3000, 30_000, 4_000_000, 40_000_000)]
    for smaller, larger in pairwise(choices):
        assert all(smaller[name] <= larger[name] for name in ("vocab_size", "d_model", "batch_tokens"))
        assert smaller["max_epochs"] >= larger["max_epochs"] >= 1
    assert choices[0]["d_model"] < choices[-1]["d_model"] and choices[0]["dropout"] > choices[-1]["dropout"]
    assert (choices[-1]["d_model"] > chosen(40_000_000)["d_model"]) == has_gpu


def test_the_choices_fit_what_is_given():
    assert "d_model" not in (choices := chosen(4_000_000, True, model={"d_model": 100})) and choices["num_heads"] == 4
    assert chosen(3000, epochs=3)["dropout"] < chosen(3000)["dropout"]
    assert chosen(400_000, data={"batch_tokens": 25_000}, steps=5000)["d_model"] > chosen(400_000, steps=500)["d_model"]
    assert "max_epochs" not in chosen(3000, steps=9) | chosen(3000, seconds=60)
    other_task = chosen(3000, target_lang="summary")
    assert other_task["placeholder_rate"] == other_task["noise_rate"] == 0
    assert chosen(3000)["noise_rate"] > 0


@pytest.mark.parametrize("pairs", [10_000, 60_000, 4_000_000])
def test_more_time_gets_no_smaller_model(pairs):
    widths = [chosen(pairs, seconds=1, work=10.0**exponent)["d_model"] for exponent in range(11, 19)]
    assert widths == sorted(widths) and widths[0] == 128
    assert widths[-1] == {10_000: 128, 60_000: 256, 4_000_000: 512}[pairs]


@pytest.mark.parametrize("size", SIZES)
def test_a_size_knows_its_parameters(size):
    with torch.device("meta"):
        sizes = {name: value for name, value in size._asdict().items() if name in (*ARCHITECTURE, "vocab_size")}
        network = TransloomForConditionalGeneration(TransloomConfig(num_heads=4, **sizes))
    assert size.parameters == pytest.approx(network.num_parameters(), rel=0.01)


@pytest.mark.slow
def test_choices_are_shown_recorded_and_kept_on_resuming(tiny_corpus, tmp_path, monkeypatch):
    command = ["fit", "--data.corpus", tiny_corpus, "--data.source_lang", "en", "--data.target_lang", "zh",
               "--model.d_model", 16, "--model.beam_size", 1, "--trainer.check_val_every_n_epoch", 99,
               "--trainer.limit_train_batches", 1, "--wandb", "disabled", "--run_dir", tmp_path]  # fmt: skip
    shown = transloom(*command).err
    assert "--trainer.max_epochs 28" in shown and "--model.d_model" not in shown
    assert "Expected time" in shown and "--trainer.max_time" in shown and "240 training pairs are too few" in shown
    config = yaml.safe_load((tmp_path / "config.yaml").read_bytes())
    assert (config["trainer"]["max_epochs"], config["model"]["dropout"], config["model"]["d_model"]) == (28, 0.15, 16)
    assert read_json(tmp_path / "metrics.json")["steps"] == 28
    assert read_json(tmp_path / "model" / "config.json")["dropout"] == 0.15
    monkeypatch.setattr("transloom.training.automatic.MAX_EPOCHS", 3)  # as a later release might
    assert "is finished" in transloom(*command).err
    assert "is finished" in transloom("fit", "--config", tmp_path / "config.yaml", "--run_dir", tmp_path).err
    assert "was 0.15, is now 0.3" in refusal(*command, "--model.dropout", 0.3)


@pytest.mark.parametrize("recipe", recipes())
def test_a_recipe_leaves_nothing_on_auto(recipe):
    config = yaml.safe_load(recipes()[recipe].read_bytes())
    budget = {"epochs": config["trainer"].get("max_epochs"), "steps": config["trainer"].get("max_steps")}
    assert chosen(3000, data=config["data"], model=config["model"], **budget) == {}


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
