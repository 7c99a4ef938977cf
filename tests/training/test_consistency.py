"""Showing each pair twice, so that the two copies learn to agree."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from support import batches_of, refusal, tokenized

from transloom.data.settings import DataSettings
from transloom.training import fused_loss
from transloom.training.budget import Clock
from transloom.training.loss import consistency_loss, label_smoothed_loss
from transloom.training.run import progress


@pytest.fixture
def data(tiny_corpus):
    return tokenized(tiny_corpus)


def test_the_plain_consistency_loss_is_torchs_divergence_in_both_directions():
    torch.manual_seed(0)
    first, second = torch.randn(2, 15, 40).log_softmax(-1)
    both = [F.kl_div(*pair, reduction="sum", log_target=True) for pair in [(first, second), (second, first)]]
    torch.testing.assert_close(consistency_loss(first, second), sum(both))


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-5), (torch.bfloat16, 0.02)])
def test_the_gradient_is_that_of_cross_entropy_and_the_divergence_from_the_other_copy(dtype, tolerance, monkeypatch):
    monkeypatch.setattr(fused_loss, "MIN_CHUNK_TOKENS", 1)
    monkeypatch.setattr(fused_loss, "CPU_CHUNK_LOGITS", 7 * 40)  # an odd number of rows would part a token's copies
    torch.manual_seed(0)
    weights = torch.randn(30, 8, requires_grad=True), torch.randn(40, 8, requires_grad=True)
    targets = torch.randint(40, (15,)).repeat_interleave(2)
    with torch.autocast("cpu", dtype, enabled=bool(dtype)):
        ours = fused_loss.fused_loss(*weights, targets, 0.1, consistency=3)
    logits = weights[0] @ weights[1].T
    entropy = label_smoothed_loss(logits, targets, 0.1)
    plain = entropy + 3 * consistency_loss(logits[0::2], logits[1::2])
    torch.testing.assert_close(ours, entropy, rtol=tolerance, atol=0)
    for found, expected in zip(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights), strict=True):
        assert (found - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize(("processes", "accumulation", "tokens"), [(1, 1, 300), (3, 2, 60)])
def test_a_tokens_two_places_follow_one_another_however_an_update_is_shared_out(data, processes, accumulation, tokens):
    twice = {"token_dropout": 0.3, "consistency": 3}
    for rank in range(processes):
        shares = (data, tokens, 1, rank, processes, accumulation)
        differing = 0
        for plain, batch in zip(batches_of(*shares), batches_of(*shares, augment=twice), strict=True):
            first, second = batch["token_indices"][0::2], batch["token_indices"][1::2]
            assert torch.equal(first, plain["token_indices"]) and torch.equal(second, first + plain["target"].numel())
            assert (batch["consistency"], batch["update_tokens"]) == (3, 2 * plain["update_tokens"])
            if len(first):
                assert torch.equal(batch["target"], plain["target"].repeat(2, 1))
                differing += not torch.equal(*batch["source"].chunk(2))
        assert differing


@pytest.mark.parametrize(("done", "copies", "weight"), [(0.39, 1, 0), (0.4, 2, 3)])
def test_pairs_come_twice_only_after_the_reverse_direction(data, done, copies, weight):
    augmentation = {"reverse_fraction": 0.4, "consistency": 3}
    batch = batches_of(data, 200, 1, augment=augmentation, progress=lambda *_: done)[0]
    assert (len(batch["target"]), batch["consistency"]) == (
        copies * len(batches_of(data, 200, 1)[0]["target"]),
        weight,
    )


@pytest.mark.parametrize(
    ("consistency", "reverse_fraction", "step_seconds", "expected"),
    [(0, 0.5, 1, "01:40"), (3, 0.0, 2, "03:20"), (3, 0.5, 1, "02:39")],
)
def test_the_forecast_counts_the_longer_steps(consistency, reverse_fraction, step_seconds, expected, monkeypatch):
    """After 19 of 119 steps. With half of them reversed, 40.5 short steps and 59.5 long ones remain."""
    trainer, told = SimpleNamespace(global_step=0, estimated_stepping_batches=119), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: trainer.global_step * step_seconds))
    monkeypatch.setattr(progress.log, "info", lambda _, interval: told.append(interval))
    callback = progress.Forecast(DataSettings(consistency=consistency, reverse_fraction=reverse_fraction), Clock())
    for trainer.global_step in range(1, 30):
        callback.on_train_batch_end(trainer)
    assert told == [expected]


@pytest.mark.parametrize("weight", ["-1", "21", ".nan"])
def test_a_weight_out_of_range_is_refused(tiny_fit, tmp_path, weight):
    message = refusal(*tiny_fit, f"--data.consistency={weight}", "--run_dir", tmp_path)
    assert "consistency must be from 0 to 20" in message
