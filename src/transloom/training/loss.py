"""Label-smoothed cross-entropy (section 5.4), computed without ever holding all the logits."""

from typing import Any

import torch
from torch import Tensor

# A chunk of logits this large stays in a processor's cache. A GPU prefers fewer, larger calls.
CHUNK_LOGITS = {"cpu": 2**20}
DEFAULT_CHUNK_LOGITS = 2**27


def summed_loss(hidden: Tensor, embedding: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """`F.cross_entropy(hidden @ embedding.T, targets, label_smoothing=smoothing, reduction="sum")`, but faster.

    `hidden` is (tokens, d_model), `embedding` is (vocab_size, d_model) and `targets` is (tokens,).
    """
    return _ProjectedCrossEntropy.apply(hidden, embedding, targets, smoothing, torch.is_grad_enabled())


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The gradient of a token's loss by its logits is softmax(logits) minus the smoothed target distribution.

    So the forward pass can find each chunk's gradients while its logits are at hand, and then forget them.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, embedding: Tensor, targets: Tensor, smoothing: float, learn: bool) -> Tensor:
        vocab_size = len(embedding)
        rows = max(1, CHUNK_LOGITS.get(hidden.device.type, DEFAULT_CHUNK_LOGITS) // vocab_size)
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_grad, embedding_grad = torch.empty_like(hidden), torch.zeros_like(embedding)
        for start in range(0, len(hidden), rows):
            chunk, wanted = hidden[start : start + rows], targets[start : start + rows, None]
            logprobs = (chunk @ embedding.T).float().log_softmax(dim=-1)
            loss -= (1 - smoothing) * logprobs.gather(1, wanted).sum() + smoothing / vocab_size * logprobs.sum()
            if learn:
                logits_grad = logprobs.exp_().sub_(smoothing / vocab_size)
                logits_grad.scatter_(1, wanted, logits_grad.gather(1, wanted) - (1 - smoothing))
                hidden_grad[start : start + rows] = logits_grad @ embedding
                embedding_grad += logits_grad.T @ chunk
        ctx.save_for_backward(hidden_grad, embedding_grad)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden_grad, embedding_grad = ctx.saved_tensors
        return hidden_grad * loss_grad, embedding_grad * loss_grad, None, None, None
