"""Label-smoothed cross-entropy (section 5.4), computed without ever holding all the logits."""

from typing import Any

import torch
from torch import Tensor

# A chunk of logits this large stays in a processor's cache. A GPU prefers fewer, larger calls.
CHUNK_LOGITS = {"cpu": 2**20}
DEFAULT_CHUNK_LOGITS = 2**27
TINY = torch.finfo(torch.float32).tiny


def summed_loss(hidden: Tensor, embedding: Tensor, targets: Tensor, smoothing: float, consistency: float = 0) -> Tensor:
    """`F.cross_entropy(hidden @ embedding.T, targets, label_smoothing=smoothing, reduction="sum")`, but faster.

    `hidden` is (tokens, d_model), `embedding` is (vocab_size, d_model) and `targets` is (tokens,).

    With `consistency`, rows 2i and 2i + 1 are one token under different dropout, and each also learns the other's
    probabilities, after R-Drop (Liang et al., 2021). That adds `consistency` times the gradient of KL(other || own),
    with the other held fixed. The value stays the cross-entropy, so that a run's logged losses compare.
    """
    return _ProjectedCrossEntropy.apply(hidden, embedding, targets, smoothing, consistency, torch.is_grad_enabled())


class _ProjectedCrossEntropy(torch.autograd.Function):
    """With p = softmax(E h), and e the smoothed target's mean embedding, a token's loss is logsumexp(E h) - e.h.

    Its gradient by h is p E - e, and by E it is (p - the smoothed target) h. So the forward pass can find each
    chunk's gradients while its probabilities are at hand, and only the softmax ever passes over the logits.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, smoothing: float, consistency: float, learn: bool
    ) -> Tensor:
        rows = max(1, CHUNK_LOGITS.get(hidden.device.type, DEFAULT_CHUNK_LOGITS) // len(embedding))
        rows += rows % 2 if consistency else 0
        wanted = torch.lerp(embedding[targets], embedding.mean(0), smoothing)
        loss = -(wanted * hidden).sum()
        hidden_grad = -wanted
        embedding_grad = (-smoothing / len(embedding) * hidden.sum(0)).repeat(len(embedding), 1)
        embedding_grad.index_add_(0, targets, hidden, alpha=smoothing - 1)
        hidden, embedding = _as_autocast_would(hidden), _as_autocast_would(embedding)
        for start in range(0, len(hidden), rows):
            chunk, places = hidden[start : start + rows], targets[start : start + rows, None]
            logits = chunk @ embedding.T
            # bf16 has the range for any probability, and the products would round to it anyway. 16-bit floats do not.
            logits = logits.float() if logits.dtype == torch.float16 else logits
            target_logits = logits.gather(1, places)
            probabilities = torch.softmax(logits, 1, out=logits)
            # Any one token's logit, less its log-probability, is the logsumexp. This floor is a loss of 87.
            loss += (target_logits - probabilities.gather(1, places).to(loss.dtype).clamp(min=TINY).log()).sum()
            if consistency:
                _add_disagreement(probabilities[0::2], probabilities[1::2], consistency)
            if learn:
                _add_product(hidden_grad[start : start + rows], probabilities, embedding)
                _add_product(embedding_grad, probabilities.T, chunk)
        ctx.save_for_backward(hidden_grad, embedding_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden_grad, embedding_grad = ctx.saved_tensors
        return hidden_grad * loss_grad, embedding_grad * loss_grad, None, None, None, None


def _add_disagreement(first: Tensor, second: Tensor, weight: float) -> None:
    """By the logits of p, the gradient of KL(q || p) is p - q."""
    difference = first - second
    first.add_(difference, alpha=weight)
    second.sub_(difference, alpha=weight)


def _as_autocast_would(x: Tensor) -> Tensor:
    """Once, where autocast would convert for each product anew."""
    device = x.device.type
    is_on = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return x.to(torch.get_autocast_dtype(device)) if is_on else x


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """In one call where the types allow it."""
    if total.dtype == right.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right
