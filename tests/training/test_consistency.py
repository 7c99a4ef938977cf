"""Showing each pair twice, so that the two copies learn to agree."""

import pytest
import torch
import torch.nn.functional as F
from support import batches_of, refusal, tokenized

from transloom.training import fused_loss
from transloom.training.loss import consistency_loss, label_smoothed_loss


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
    for rank in range(processes):
        shares = (data, tokens, 1, rank, processes, accumulation)
        for plain, batch in zip(batches_of(*shares), batches_of(*shares, consistency=3), strict=True):
            first, second = batch["token_indices"][0::2], batch["token_indices"][1::2]
            assert torch.equal(first, plain["token_indices"]) and torch.equal(second, first + plain["target"].numel())
            assert (batch["consistency"], batch["update_tokens"]) == (3, 2 * plain["update_tokens"])
            assert torch.equal(batch["target"], plain["target"].repeat(2, 1))
            assert torch.equal(batch["source"], plain["source"].repeat(2, 1))


@pytest.mark.parametrize("weight", ["-1", "21", ".nan"])
def test_a_weight_out_of_range_is_refused(tiny_fit, tmp_path, weight):
    message = refusal(*tiny_fit, f"--data.consistency={weight}", "--run_dir", tmp_path)
    assert "consistency must be from 0 to 20" in message
