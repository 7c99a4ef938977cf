"""The fast twin of `loss.py`. It computes the logits, the loss and their gradients together, a few tokens at a time.

The logits of a whole batch are the largest tensor of a step, and here they never exist at once.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# A chunk of so many logits stays in a CPU's cache. A GPU prefers fewer and larger calls.
CPU_CHUNK_LOGITS, GPU_CHUNK_LOGITS = 2**20, 2**27
MIN_CHUNK_TOKENS = 128  # with fewer, a large table takes longer to read than to multiply
SMALLEST_PROBABILITY = torch.finfo(torch.float32).tiny  # it stands for a loss of 87


def fused_loss(
    hidden: Tensor,
    embedding: Tensor,
    targets: Tensor,
    smoothing: float,
    consistency: float = 0,
    bias: Tensor | None = None,
) -> Tensor:
    """Returns `label_smoothed_loss(hidden @ embedding.T + bias, targets, smoothing)`.

    Args:
        hidden: (tokens, d_model), the decoder's output.
        embedding: (vocab_size, d_model)
        targets: (tokens,)
        consistency: If this is above 0, rows 2i and 2i + 1 are two copies of one token, and so many times the gradient
            of their `consistency_loss` is added. The value leaves it out, so that all of a run's logged losses compare.
        bias: (vocab_size,), if the output projection has one.
    """
    if bias is not None:  # a bias is the weight of one more feature, which is always 1
        hidden = F.pad(hidden, (0, 1), value=1.0)
        embedding = torch.cat([embedding, bias[:, None]], dim=1)
    return _FusedLoss.apply(hidden, embedding, targets, smoothing, consistency)


class _FusedLoss(torch.autograd.Function):
    """The loss, with its gradients derived by hand.

    For one token, let h be its hidden vector, E the embedding table, p = softmax(E h) the prediction, and q the
    smoothed target distribution. Then:

        loss = logsumexp(E h) - (q E) . h        d loss / d h = p E - q E        d loss / d E = (p - q) h

    q is the smoothing, spread evenly, and the rest on the right token. The even part needs no logits. The rest is taken
    from p before the products, chunk by chunk: in bf16, the difference of two large rounded sums would be inexact.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, smoothing: float, consistency: float
    ) -> Tensor:
        vocab_size = len(embedding)
        mean_embedding = embedding.mean(dim=0)
        loss = -(torch.lerp(embedding[targets], mean_embedding, smoothing) * hidden).sum()  # -(q E) . h
        hidden_grad = (-smoothing * mean_embedding).repeat(len(hidden), 1)
        embedding_grad = None  # a frozen table needs none, which saves a third of the work
        if ctx.needs_input_grad[1]:
            embedding_grad = (-smoothing / vocab_size * hidden.sum(dim=0)).repeat(vocab_size, 1)

        chunk_size = max(MIN_CHUNK_TOKENS, (CPU_CHUNK_LOGITS if hidden.is_cpu else GPU_CHUNK_LOGITS) // vocab_size)
        if consistency:
            chunk_size += chunk_size % 2  # a token's two copies must be in one chunk
        hidden, embedding = _in_autocast_dtype(hidden), _in_autocast_dtype(embedding)
        for start in range(0, len(hidden), chunk_size):
            chunk = slice(start, start + chunk_size)
            logits = hidden[chunk] @ embedding.T
            if logits.dtype == torch.float16:
                logits = logits.float()  # float16 lacks the range for small probabilities, which bf16 has
            on_target = torch.arange(len(logits), device=logits.device), targets[chunk]
            target_logits = logits[on_target]
            probabilities = torch.softmax(logits, dim=1, out=logits)
            target_probabilities = probabilities[on_target].to(loss.dtype)
            # The logsumexp is any one token's logit minus its log-probability.
            loss += (target_logits - target_probabilities.clamp(min=SMALLEST_PROBABILITY).log()).sum()
            if consistency:
                _add_consistency_gradient(probabilities[0::2], probabilities[1::2], consistency)
            probabilities[on_target] = (probabilities[on_target].to(loss.dtype) - (1 - smoothing)).to(logits.dtype)
            _add_product(hidden_grad[chunk], probabilities, embedding)
            if embedding_grad is not None:
                _add_product(embedding_grad, probabilities.T, hidden[chunk])
        ctx.save_for_backward(hidden_grad, embedding_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden_grad, embedding_grad = ctx.saved_tensors
        if embedding_grad is not None:
            embedding_grad = embedding_grad * loss_grad
        return hidden_grad * loss_grad, embedding_grad, None, None, None


def _add_consistency_gradient(first: Tensor, second: Tensor, weight: float) -> None:
    """Adds to both, in place, the gradient of KL(other || self) by their logits, which is self - other."""
    difference = first - second
    first.add_(difference, alpha=weight)
    second.sub_(difference, alpha=weight)


def _in_autocast_dtype(x: Tensor) -> Tensor:
    """Converts a tensor once, where autocast would convert it again for every chunk."""
    device = x.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """Adds `left @ right` to `total`, in a single call where their types allow it."""
    if total.dtype == right.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right
