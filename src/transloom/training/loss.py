"""The training loss, written plainly. `fused_loss.py` computes the same gradients faster, and is tested against it."""

from torch import Tensor


def label_smoothed_loss(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Returns the cross-entropy with label smoothing (section 5.4), summed over the tokens.

    The model is not asked to be certain. The distribution that it should predict gives the right token 1 - `smoothing`,
    and spreads the rest evenly over the whole vocabulary.

    Args:
        logits: (tokens, vocab_size)
        targets: (tokens,), the id of each right token.
    """
    logprobs = logits.float().log_softmax(dim=-1)
    logprob_of_target = logprobs.gather(1, targets[:, None])[:, 0]
    mean_logprob = logprobs.mean(dim=-1)
    return -((1 - smoothing) * logprob_of_target + smoothing * mean_logprob).sum()


def consistency_loss(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """Returns how far two predictions of the same tokens disagree, after R-Drop (Liang et al., 2021).

    The two, each (tokens, vocab_size), differ only by their dropout masks. Each learns from the other as from a fixed
    teacher, so the loss is the sum of the Kullback-Leibler divergences in both directions.
    """
    first = first_logits.float().log_softmax(dim=-1)
    second = second_logits.float().log_softmax(dim=-1)
    return _divergence(teacher=second.detach(), student=first) + _divergence(teacher=first.detach(), student=second)


def plain_loss(logits: Tensor, targets: Tensor, smoothing: float, consistency: float = 0) -> Tensor:
    """Returns what `fused_loss` does, from the logits. Rows 2i and 2i + 1 are what `consistency` compares."""
    loss = label_smoothed_loss(logits, targets, smoothing)
    if not consistency:
        return loss
    # This adds only the gradient. The value leaves it out, so that all of a run's logged losses compare.
    disagreement = consistency_loss(logits[0::2], logits[1::2])
    return loss + consistency * (disagreement - disagreement.detach())


def _divergence(teacher: Tensor, student: Tensor) -> Tensor:
    """Returns KL(teacher || student), given their log-probabilities."""
    return (teacher.exp() * (teacher - student)).sum()
