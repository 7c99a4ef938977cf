"""The loss, the optimizer and the schedules, each against its plain formula."""

import copy

import pytest
import torch
import torch.nn.functional as F
from support import random_model

from transloom.training import fused_loss
from transloom.training.loss import label_smoothed_loss
from transloom.training.optimizer import MuonAdamW, orthogonalize
from transloom.training.schedule import inverse_sqrt, warmup_hold_decay


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_plain_loss_is_torchs_cross_entropy(smoothing):
    torch.manual_seed(0)
    logits, targets = torch.randn(30, 40), torch.randint(40, (30,))
    expected = F.cross_entropy(logits, targets, label_smoothing=smoothing, reduction="sum")
    torch.testing.assert_close(label_smoothed_loss(logits, targets, smoothing), expected)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_the_fused_loss_takes_a_bias_and_a_frozen_table(is_frozen):
    torch.manual_seed(0)
    hidden, targets = torch.randn(300, 8, requires_grad=True), torch.randint(40, (300,))
    output = torch.nn.Linear(8, 40).requires_grad_(not is_frozen)
    weights = [hidden] if is_frozen else [hidden, output.weight, output.bias]
    ours = fused_loss.fused_loss(hidden, output.weight, targets, 0.1, bias=output.bias) / 300
    torchs = F.cross_entropy(output(hidden), targets, label_smoothing=0.1)
    torch.testing.assert_close(ours, torchs)
    torch.testing.assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(torchs, weights))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_loss_and_its_gradients_equal_the_plain_ones(smoothing, monkeypatch):
    monkeypatch.setattr(fused_loss, "MIN_CHUNK_TOKENS", 1)
    monkeypatch.setattr(fused_loss, "CPU_CHUNK_LOGITS", 7 * 40)
    torch.manual_seed(0)
    weights = torch.randn(30, 8, requires_grad=True), torch.randn(40, 8, requires_grad=True)
    targets = torch.randint(40, (30,))
    ours = fused_loss.fused_loss(*weights, targets, smoothing) / 3
    plain = label_smoothed_loss(weights[0] @ weights[1].T, targets, smoothing) / 3
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_in_16_bits_the_fused_loss_is_as_close_as_rounding_allows(dtype, monkeypatch):
    monkeypatch.setattr(fused_loss, "MIN_CHUNK_TOKENS", 1)
    monkeypatch.setattr(fused_loss, "CPU_CHUNK_LOGITS", 64 * 400)
    torch.manual_seed(0)
    # Most targets get a probability below the least 16-bit float.
    weights = torch.randn(300, 32, requires_grad=True), torch.randn(400, 32, requires_grad=True)
    targets = torch.randint(400, (300,))
    with torch.autocast("cpu", dtype):
        ours = fused_loss.fused_loss(*weights, targets, 0.1)
    plain = label_smoothed_loss(weights[0] @ weights[1].T, targets, 0.1)
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=0)
    for one, other in zip(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights), strict=True):
        assert one.dtype == torch.float32 and (one - other).norm() < 0.02 * other.norm()


@pytest.mark.parametrize("shape", [(3, 16, 48), (2, 48, 16)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_the_values(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape)
    u, _, vh = torch.linalg.svd(matrices, full_matrices=False)
    middle = u.mT @ orthogonalize(matrices) @ vh.mT
    values = middle.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(middle, values.diag_embed(), atol=1e-4, rtol=0)
    assert values.min() > 0.65 and values.max() < 1.25


@pytest.mark.parametrize("shape", [(2, 16, 16), (2, 16, 48), (2, 48, 16)])
def test_orthogonalizing_is_five_plain_newton_schulz_steps(shape):
    torch.manual_seed(0)
    matrices = torch.randn(shape)
    x = matrices.double() / matrices.norm(dim=(1, 2), keepdim=True)
    for _ in range(5):
        x = 3.4445 * x - 4.7750 * (x @ x.mT) @ x + 2.0315 * (x @ x.mT) @ (x @ x.mT) @ x
    torch.testing.assert_close(orthogonalize(matrices), x.float(), atol=1e-3, rtol=0)


def test_orthogonalizing_in_bf16_stays_bounded_for_a_gradient_of_low_rank():
    torch.manual_seed(0)
    matrices = torch.randn(4, 64, 3) @ torch.randn(4, 3, 192) + 0.01 * torch.randn(4, 64, 192)
    assert torch.linalg.svdvals(orthogonalize(matrices.bfloat16()).float()).max() < 1.25


@pytest.mark.parametrize(("muon", "bf16"), [(False, False), (True, False), (True, True)])
def test_the_optimizer_follows_torchs_own(muon, bf16):
    start = random_model()
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    hidden = [weight for name, weight in theirs.named_parameters() if weight.ndim == 2 and "layers" in name]
    vectors = {"params": [weight for weight in theirs.parameters() if weight.ndim == 1], "weight_decay": 0}
    common = {"lr": 0.01, "weight_decay": 0.1}
    adamw = {"betas": (0.9, 0.98), "eps": 1e-9, **common}
    optimizers = [
        MuonAdamW(ours, 0.01, 0.1, muon, bf16),
        torch.optim.AdamW([{"params": [theirs.encoder.embedding.weight]}, vectors], **adamw),
        torch.optim.Muon(hidden, momentum=0.9, adjust_lr_fn="match_rms_adamw", **common)
        if muon
        else torch.optim.AdamW(hidden, **adamw),
    ]
    for _ in range(3):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for first, one, other in zip(start.parameters(), ours.parameters(), theirs.parameters(), strict=True):
        # torch's Muon iterates in bf16.
        assert (one - other).norm() < (0.05 if muon else 1e-4) * (other - first).norm()


@pytest.mark.parametrize("step", [1, 1000, 4000, 100_000])
def test_the_papers_schedule(step):
    paper = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert (512 * 4000) ** -0.5 * inverse_sqrt(step, 4000) == pytest.approx(paper)


def test_warm_up_hold_and_decay():
    shares = [warmup_hold_decay(progress, 0.1, 0.5) for progress in (0, 0.05, 0.1, 0.3, 0.5, 0.75, 1)]
    assert shares == pytest.approx([0, 0.5, 1, 1, 1, 0.5, 0])


def test_in_bf16_a_confident_models_gradient_is_as_exact_as_torchs_own(monkeypatch):
    monkeypatch.setattr(fused_loss, "CPU_CHUNK_LOGITS", fused_loss.GPU_CHUNK_LOGITS)
    torch.manual_seed(0)
    embedding, targets = torch.randn(50, 32, requires_grad=True), torch.randint(50, (4000,))
    hidden = 0.25 * embedding[targets].detach() + 0.05 * torch.randn(4000, 32)

    def gradient(loss_of, in_bf16):
        with torch.autocast("cpu", enabled=in_bf16):
            loss = loss_of()
        return torch.autograd.grad(loss, embedding)[0]

    def torchs():
        return F.cross_entropy(hidden @ embedding.T, targets, label_smoothing=0.1, reduction="sum")

    exact = gradient(torchs, in_bf16=False)
    ours = gradient(lambda: fused_loss.fused_loss(hidden, embedding, targets, 0.1), in_bf16=True)
    assert (ours - exact).norm() < 1.5 * (gradient(torchs, in_bf16=True) - exact).norm()
