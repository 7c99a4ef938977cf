"""Muon and AdamW in one optimizer, so that Lightning's accumulation and clipping keep working."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MOMENTUM = 0.95
BETAS = (0.9, 0.98)
EPSILON = 1e-9
# The typical size of an AdamW update. Muon's is scaled to it, so that one learning rate serves both.
UPDATE_RMS = 0.2
# From Jordan et al. (2024), "Muon". They trade exactness for speed: singular values end between 0.7 and 1.2.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 5


def orthogonalize(matrices: Tensor) -> Tensor:
    """Moves every singular value of each of (count, rows, columns) towards 1, so that no direction dominates.

    Each Newton-Schulz step multiplies x by a polynomial of G = x x^T. For a wide x it is cheaper to follow only the
    small, square G through the steps, and to multiply x by the product of the polynomials at the end. That
    takes 32 bits: in bf16, the rounding errors of G grow from step to step.
    """
    _, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalize(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if columns < 2 * rows or x.dtype == torch.bfloat16:
        for _ in range(NEWTON_SCHULZ_STEPS):
            x = _polynomial(x @ x.mT) @ x
        return x
    gram = x @ x.mT
    product = polynomial = _polynomial(gram)
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        gram = polynomial @ gram @ polynomial
        polynomial = _polynomial(gram)
        product = polynomial @ product
    return product @ x


def _polynomial(gram: Tensor) -> Tensor:
    """a + bG + cG²"""
    a, b, c = NEWTON_SCHULZ
    result = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    result.diagonal(dim1=1, dim2=2).add_(a)
    return result


class MuonAdamW(torch.optim.Optimizer):
    """With `muon`, the matrices inside the layers follow Muon. All else follows AdamW.

    With `bf16`, Muon orthogonalizes in that type. The weights and the state keep theirs.
    """

    def __init__(
        self, model: nn.Module, learning_rate: float, weight_decay: float, muon: bool, bf16: bool = False
    ) -> None:
        self._bf16 = bf16
        tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
        matrices = [weight for weight in model.parameters() if weight.ndim > 1]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in matrices if weight not in tables], "muon": muon},
            {"params": [weight for weight in matrices if weight in tables]},
            {"params": [weight for weight in model.parameters() if weight.ndim == 1], "weight_decay": 0.0},
        ]
        # `fused` makes load_state_dict keep the step counts beside their weights.
        super().__init__(groups, {"lr": learning_rate, "weight_decay": weight_decay, "muon": False, "fused": True})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                weights = [weight for weight in group["params"] if weight.grad is not None]
                (self._muon if group["muon"] else self._adamw)(weights, group["lr"], group["weight_decay"])
        return loss

    def _muon(self, weights: list[Any], learning_rate: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            if not self.state[weight]:
                self.state[weight] = {"momentum": torch.zeros_like(weight)}
            by_shape[weight.shape].append(weight)
        for shape, alike in by_shape.items():
            gradients, momenta = [weight.grad for weight in alike], [self.state[weight]["momentum"] for weight in alike]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            torch._foreach_lerp_(gradients, momenta, MOMENTUM)  # Nesterov's look-ahead
            stacked = torch.stack(gradients)
            updates = orthogonalize(stacked.bfloat16() if self._bf16 else stacked).to(stacked.dtype).unbind()
            torch._foreach_mul_(alike, 1 - learning_rate * weight_decay)
            torch._foreach_sub_(alike, updates, alpha=learning_rate * UPDATE_RMS * math.sqrt(max(shape)))

    def _adamw(self, weights: list[Any], learning_rate: float, weight_decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:
                moments = {name: torch.zeros_like(weight) for name in ("mean", "square")}
                self.state[weight] = moments | {"step": torch.zeros((), device=weight.device)}
        means, squares, steps = ([self.state[weight][key] for weight in weights] for key in ("mean", "square", "step"))
        adamw(
            weights, [weight.grad for weight in weights], means, squares, [], steps,
            lr=learning_rate, weight_decay=weight_decay, beta1=BETAS[0], beta2=BETAS[1], eps=EPSILON,
            fused=True, amsgrad=False, maximize=False,
        )  # fmt: skip
