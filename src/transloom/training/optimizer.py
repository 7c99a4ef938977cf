"""The optimizer: Muon for the matrices inside the layers, and AdamW for the rest.

The paper uses Adam for everything (section 5.3). Muon (Jordan et al., 2024) instead orthogonalizes each matrix's
update, so that rare directions are learned as fast as common ones, and a small model learns more in as many steps.
The two are one `Optimizer`, because with two, Lightning's gradient accumulation and clipping would be lost.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MOMENTUM = 0.9  # Muon's
BETAS, EPSILON = (0.9, 0.98), 1e-9  # Adam's, as the paper has them
# The typical size of an AdamW update. Muon's is scaled to it, so that one learning rate serves both.
UPDATE_RMS = 0.2
# Muon's own coefficients. They trade exactness for speed, so the singular values end between 0.7 and 1.2.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 5


def orthogonalize(matrices: Tensor) -> Tensor:
    """Moves every singular value of each matrix in (count, rows, columns) towards 1, and keeps its singular vectors.

    This is the Newton-Schulz iteration, X <- (a I + b G + c G^2) X with G = X X^T, which is far quicker than an SVD.
    """
    _, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalize(matrices.mT).mT  # so that G is the smaller of the two squares
    a, b, c = NEWTON_SCHULZ
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)  # no singular value is now above 1
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G^2
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        x = polynomial @ x
    return x


class MuonAdamW(torch.optim.Optimizer):
    """Updates a model's weights.

    Args:
        muon: Whether the matrices inside the layers follow Muon. Otherwise they follow AdamW, as all else does.
        bf16: Whether Muon orthogonalizes in that type. The weights and the optimizer's state keep their own.
    """

    def __init__(
        self, model: nn.Module, learning_rate: float, weight_decay: float, muon: bool, bf16: bool = False
    ) -> None:
        self._bf16 = bf16
        embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
        matrices = [weight for weight in model.parameters() if weight.ndim == 2]
        vectors = [weight for weight in model.parameters() if weight.ndim != 2]  # mostly biases and norms
        # Checkpoints store the state by position, so the order of these groups is part of their format.
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in matrices if weight not in embeddings], "muon": muon},
            {"params": [weight for weight in matrices if weight in embeddings]},
            {"params": vectors, "weight_decay": 0.0},
        ]
        # `fused` makes load_state_dict put the step counts on the same device as their weights.
        super().__init__(groups, {"lr": learning_rate, "weight_decay": weight_decay, "muon": False, "fused": True})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                weights = [weight for weight in group["params"] if weight.grad is not None]
                if group["muon"]:
                    self._muon(weights, group["lr"], group["weight_decay"])
                else:
                    self._adamw(weights, group["lr"], group["weight_decay"])
        return loss

    def _muon(self, weights: list[Any], learning_rate: float, weight_decay: float) -> None:
        """Makes one step of Muon. Matrices of one shape are stacked, so that they share each call to torch."""
        by_shape = defaultdict(list)
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {"momentum": torch.zeros_like(weight)}
            by_shape[weight.shape].append(weight)

        for shape, matrices in by_shape.items():
            gradients = [weight.grad for weight in matrices]
            momenta = [self.state[weight]["momentum"] for weight in matrices]
            # `_foreach_lerp_(a, b, t)` moves each tensor of a the fraction t of the way to its partner in b.
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            torch._foreach_lerp_(gradients, momenta, MOMENTUM)  # Nesterov's look-ahead
            directions = torch.stack(gradients)
            updates = orthogonalize(directions.bfloat16() if self._bf16 else directions).to(directions.dtype)
            # The elements of an orthogonal matrix have a typical size of 1 / sqrt(its longer side).
            step_size = learning_rate * UPDATE_RMS * math.sqrt(max(shape))
            torch._foreach_mul_(matrices, 1 - learning_rate * weight_decay)
            torch._foreach_sub_(matrices, updates.unbind(), alpha=step_size)

    def _adamw(self, weights: list[Any], learning_rate: float, weight_decay: float) -> None:
        """Makes one step of torch's own AdamW."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {
                    "mean": torch.zeros_like(weight),  # the running mean of the gradient
                    "square": torch.zeros_like(weight),  # and that of its square
                    "step": torch.zeros((), device=weight.device),
                }
        adamw(
            weights,
            grads=[weight.grad for weight in weights],
            exp_avgs=[self.state[weight]["mean"] for weight in weights],
            exp_avg_sqs=[self.state[weight]["square"] for weight in weights],
            max_exp_avg_sqs=[],
            state_steps=[self.state[weight]["step"] for weight in weights],
            lr=learning_rate,
            weight_decay=weight_decay,
            beta1=BETAS[0],
            beta2=BETAS[1],
            eps=EPSILON,
            fused=True,
            amsgrad=False,
            maximize=False,
        )
