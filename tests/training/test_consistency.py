"""Showing each pair twice, so that the two copies learn to agree."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from support import refusal

from transloom.corpus.corpus import load_corpus
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.prepare import prepare
from transloom.data.settings import DataSettings
from transloom.training import forecast, loss
from transloom.training.schedule import Schedule
from transloom.training.settings import ModelSettings


@pytest.fixture
def data(tiny_corpus):
    settings = DataSettings(source_lang="en", target_lang="zh", vocab_size=600)
    return prepare(load_corpus(str(tiny_corpus), settings), settings)


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-5), (torch.bfloat16, 0.02)])
def test_the_gradient_is_that_of_cross_entropy_and_the_divergence_from_the_other_copy(dtype, tolerance, monkeypatch):
    monkeypatch.setitem(loss.CHUNK_LOGITS, "cpu", 7 * 40)  # an odd number of rows would part a token's copies
    torch.manual_seed(0)
    weights = torch.randn(30, 8, requires_grad=True), torch.randn(40, 8, requires_grad=True)
    targets = torch.randint(40, (15,)).repeat_interleave(2)
    with torch.autocast("cpu", dtype, enabled=bool(dtype)):
        ours = loss.summed_loss(*weights, targets, 0.1, consistency=3)
    own = (weights[0] @ weights[1].T).log_softmax(1)
    other = own.detach()[torch.arange(30) ^ 1]
    entropy = F.cross_entropy(own, targets, label_smoothing=0.1, reduction="sum")
    plain = entropy + 3 * F.kl_div(own, other, reduction="sum", log_target=True)
    torch.testing.assert_close(ours, entropy, rtol=tolerance, atol=0)
    for found, expected in zip(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights), strict=True):
        assert (found - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize(("processes", "accumulation", "tokens"), [(1, 1, 300), (3, 2, 60)])
def test_a_tokens_two_places_follow_one_another_however_an_update_is_shared_out(data, processes, accumulation, tokens):
    twice = Augmentation(token_dropout=0.3, consistency=3)
    for rank in range(processes):
        shares = (data, tokens, 1, rank, processes, accumulation)
        differing = 0
        for plain, batch in zip(TrainingBatches(*shares), TrainingBatches(*shares, augmentation=twice), strict=True):
            first, second = batch["real"][0::2], batch["real"][1::2]
            assert torch.equal(first, plain["real"]) and torch.equal(second, first + plain["target"].numel())
            assert (batch["consistency"], batch["update_tokens"]) == (3, 2 * plain["update_tokens"])
            if len(first):
                assert torch.equal(batch["target"], plain["target"].repeat(2, 1))
                differing += not torch.equal(*batch["source"].chunk(2))
        assert differing


@pytest.mark.parametrize(("progress", "copies", "weight"), [(0.39, 1, 0), (0.4, 2, 3)])
def test_pairs_come_twice_only_after_the_reverse_direction(data, progress, copies, weight):
    augmentation = Augmentation(reverse_fraction=0.4, consistency=3)
    batch = TrainingBatches(data, 200, 1, augmentation=augmentation, progress=lambda *_: progress)[0]
    assert (len(batch["target"]), batch["consistency"]) == (
        copies * len(TrainingBatches(data, 200, 1)[0]["target"]),
        weight,
    )


@pytest.mark.parametrize(
    ("consistency", "reverse_fraction", "step_seconds", "expected"),
    [(0, 0.5, 1, "01:40"), (3, 0.0, 2, "03:20"), (3, 0.5, 1, "02:39")],
)
def test_the_forecast_counts_the_longer_steps(consistency, reverse_fraction, step_seconds, expected, monkeypatch):
    """After 19 of 119 steps. With half of them reversed, 40.5 short steps and 59.5 long ones remain."""
    trainer, told = SimpleNamespace(global_step=0), []
    monkeypatch.setattr(forecast, "time", SimpleNamespace(monotonic=lambda: trainer.global_step * step_seconds))
    monkeypatch.setattr(forecast.log, "info", lambda _, interval: told.append(interval))
    schedule = Schedule(ModelSettings(), DataSettings(consistency=consistency, reverse_fraction=reverse_fraction), None)
    schedule.total_steps = 119
    callback = forecast.Forecast(schedule)
    for trainer.global_step in range(1, 30):
        callback.on_train_batch_end(trainer)
    assert told == [expected]


@pytest.mark.parametrize("weight", ["-1", "21", ".nan"])
def test_a_weight_out_of_range_is_refused(tiny_fit, tmp_path, weight):
    message = refusal(*tiny_fit, f"--data.consistency={weight}", "--run_dir", tmp_path)
    assert "consistency must be from 0 to 20" in message
