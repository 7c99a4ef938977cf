"""The encoder's and the decoder's layers (sections 3.1 and 3.3)."""

from torch import Tensor, nn

from .attention import CrossAttention, SelfAttention
from .cache import LayerCache
from .config import TransloomConfig
from .dropout import Dropout


class FeedForward(nn.Module):
    """max(0, x W1 + b1) W2 + b2 at each position, the paper's equation 2."""

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.d_model, config.d_ff, bias=config.bias)
        self.contract = nn.Linear(config.d_ff, config.d_model, bias=config.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.expand(x).relu_())


class Residual(nn.Module):
    """The "Add & Norm" around a sublayer, which reads from the stream `x` and adds its result back.

    post-norm: LayerNorm(x + sublayer(x))        pre-norm: x + sublayer(LayerNorm(x))
    """

    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.pre_norm = config.norm == "pre"
        self.norm = nn.LayerNorm(config.d_model, bias=config.bias)
        self.dropout = Dropout(config.dropout)

    def read(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.pre_norm else x

    def add(self, x: Tensor, update: Tensor) -> Tensor:
        x = x + self.dropout(update)
        return x if self.pre_norm else self.norm(x)


class EncoderLayer(nn.Module):
    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.self_attention, self.self_residual = SelfAttention(config), Residual(config)
        self.feed_forward, self.feed_forward_residual = FeedForward(config), Residual(config)

    def forward(self, x: Tensor, mask: Tensor | None, need_weights: bool) -> tuple[Tensor, Tensor | None]:
        """(batch, source, d_model) -> the same shape, and the attention weights"""
        update, weights = self.self_attention(self.self_residual.read(x), mask, None, need_weights)
        x = self.self_residual.add(x, update)

        update = self.feed_forward(self.feed_forward_residual.read(x))
        return self.feed_forward_residual.add(x, update), weights


class DecoderLayer(nn.Module):
    def __init__(self, config: TransloomConfig) -> None:
        super().__init__()
        self.self_attention, self.self_residual = SelfAttention(config), Residual(config)
        self.cross_attention, self.cross_residual = CrossAttention(config), Residual(config)
        self.feed_forward, self.feed_forward_residual = FeedForward(config), Residual(config)

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        memory: Tensor,
        memory_mask: Tensor | None,
        cache: LayerCache | None,
        need_weights: bool,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """(batch, target, d_model) -> the same shape, and the weights of self-attention and cross-attention"""
        update, self_weights = self.self_attention(self.self_residual.read(x), mask, cache, need_weights)
        x = self.self_residual.add(x, update)

        asking = self.cross_residual.read(x)
        update, cross_weights = self.cross_attention(asking, memory, memory_mask, cache, need_weights)
        x = self.cross_residual.add(x, update)

        update = self.feed_forward(self.feed_forward_residual.read(x))
        return self.feed_forward_residual.add(x, update), self_weights, cross_weights
