"""A time budget becomes a size and a number of steps. The tests' clock moves only with the work that is done."""

import sys
from types import SimpleNamespace

import pytest
import yaml
from support import (
    exported_weights,
    logged_rows,
    process,
    read_json,
    refusal,
    tiny_fit_arguments,
    transloom,
)

from transloom import TranslationModule
from transloom.training import automatic
from transloom.training.run.signals import Interrupted

pytestmark = pytest.mark.slow


@pytest.fixture
def clock(monkeypatch):
    """A step takes `step_seconds` at a width of 16, and as much longer as the model is wider."""
    clock, real_step = (
        SimpleNamespace(now=0.0, step_seconds=1.0, at_step=lambda module: None),
        TranslationModule.training_step,
    )

    def step(module, *given):
        clock.at_step(module)
        clock.now += clock.step_seconds * module.settings.d_model / 16
        return real_step(module, *given)

    monkeypatch.setattr(TranslationModule, "training_step", step)
    for module in ("budget", "run.time_budget", "run.progress"):
        monkeypatch.setattr(f"transloom.training.{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def timed(tiny_corpus):
    flags = ["--trainer.max_epochs", "null", "--trainer.max_time", "00:00:00:40", "--trainer.log_every_n_steps", 1]
    return [*tiny_fit_arguments(tiny_corpus), *flags]


def config_of(run):
    return yaml.safe_load((run / "config.yaml").read_bytes())


def is_real_run(module):
    return bool(module.trainer.loggers)


def test_the_schedule_ends_within_the_time_and_the_config_repeats_it_on_a_slower_machine(timed, clock, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    shown = transloom(*timed, "--run_dir", first).err
    steps = read_json(first / "metrics.json")["steps"]
    assert 30 <= steps <= 40 and config_of(first)["trainer"]["max_steps"] == steps
    assert f"--trainer.max_steps {steps}" in shown and "time is up" not in shown
    rates = [row["train/learning_rate"] for row in logged_rows(first)]
    assert max(rates) == pytest.approx(0.005) and rates[-1] < 0.0002

    clock.step_seconds = 9
    transloom("fit", "--config", first / "config.yaml", "--run_dir", second)
    assert exported_weights(second) == exported_weights(first)


def test_a_timed_run_resumes_exactly_at_another_speed(timed, clock, tmp_path):
    whole, pieces = tmp_path / "whole", tmp_path / "pieces"
    transloom(*timed, "--run_dir", whole)

    def interrupt(module):
        if is_real_run(module) and module.global_step == 12:
            raise Interrupted(15)

    clock.at_step = interrupt
    transloom(*timed, "--checkpoint_every_n_steps", 5, "--run_dir", pieces, expect=143)
    clock.at_step, clock.step_seconds = lambda module: None, 0.5
    assert "is now 00:00:00:50" in refusal(*timed, "--trainer.max_time", "00:00:00:50", "--run_dir", pieces)
    shown = transloom(*timed, "--run_dir", pieces).err
    assert "Resuming from step 10" in shown and "Timing" not in shown
    assert exported_weights(pieces) == exported_weights(whole)


def test_the_clock_cuts_off_a_run_that_has_become_slower(timed, clock, tmp_path):
    def slow_down(module):
        clock.step_seconds = 2 if is_real_run(module) else 1

    clock.at_step = slow_down
    assert "The time is up after" in transloom(*timed, "--run_dir", tmp_path).err
    assert 18 <= read_json(tmp_path / "metrics.json")["steps"] <= 20 < config_of(tmp_path)["trainer"]["max_steps"]


@pytest.mark.parametrize(
    ("flags", "fewest", "most"),
    [
        (["--trainer.max_steps", 7], 7, 7),
        (["--trainer.max_steps", 700], 30, 40),
        (["--trainer.max_epochs", 700], 30, 40),
        (["--trainer.accumulate_grad_batches", 2], 15, 20),
        (["--trainer.val_check_interval", 1], 10, 18),  # each validation counts as a second or more
    ],
)
def test_the_steps_allow_for_the_other_settings(flags, fewest, most, timed, clock, tmp_path):
    transloom(*timed, *flags, "--run_dir", tmp_path)
    assert fewest <= read_json(tmp_path / "metrics.json")["steps"] <= most
    assert [row["train/learning_rate"] for row in logged_rows(tmp_path)][-1] < 0.0006


def test_scoring_the_base_model_comes_before_the_time(timed, trained, clock, tmp_path, monkeypatch):
    real_assess = TranslationModule.assess

    def slow_assess(*given):
        clock.now += 30
        return real_assess(*given)

    monkeypatch.setattr(TranslationModule, "assess", slow_assess)
    assert "time is up" not in transloom(*timed, "--model.init_from", trained.model, "--run_dir", tmp_path).err
    assert read_json(tmp_path / "metrics.json")["steps"] == config_of(tmp_path)["trainer"]["max_steps"] > 5


def test_a_small_corpus_does_not_use_up_a_long_time(timed, clock, tmp_path, monkeypatch):
    monkeypatch.setattr("transloom.training.run.time_budget.MAX_TIMED_EPOCHS", 2)
    assert "will end early" in transloom(*timed, "--trainer.max_time", "01:00:00:00", "--run_dir", tmp_path).err
    assert logged_rows(tmp_path)[-1]["epoch"] == 2


@pytest.mark.parametrize(("seconds", "width", "vocab_size"), [(20, 16, 500), (59, 32, 600)])
def test_more_time_gets_a_larger_model(seconds, width, vocab_size, tiny_corpus, clock, tmp_path, monkeypatch):
    sizes = [
        automatic.Size(0, 500, 512, 16, 32, 1, 1, 0.005, 0.1),
        automatic.Size(0, 600, 512, 32, 64, 1, 1, 0.005, 0.1),
    ]
    monkeypatch.setattr(automatic, "SIZES", sizes)
    monkeypatch.setattr(automatic, "TOKENS_PER_PARAMETER", 0.12)
    transloom(
        "fit", "--data.corpus", tiny_corpus, "--data.source_lang", "en", "--data.target_lang", "zh",
        "--model.beam_size", 1, "--trainer.max_time", f"00:00:00:{seconds}", "--wandb", "disabled",
        "--run_dir", tmp_path,
    )  # fmt: skip
    config = config_of(tmp_path)
    assert (config["model"]["d_model"], config["data"]["vocab_size"]) == (width, vocab_size)
    assert 0.75 * seconds <= read_json(tmp_path / "metrics.json")["steps"] * width / 16 <= seconds


def test_processes_that_start_apart_agree_on_the_steps(timed, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local_addr", "127.0.0.1"]
    flags = ["--trainer.max_time", "00:00:00:03", "--run_dir", tmp_path]
    shown = process(*torchrun, "--nproc_per_node", 2, "-m", "transloom", *timed, *flags).err
    assert shown.count("Timing a few steps") == 1
    assert 1 <= read_json(tmp_path / "metrics.json")["steps"] <= config_of(tmp_path)["trainer"]["max_steps"]
