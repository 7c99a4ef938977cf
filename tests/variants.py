"""Variants of the model, some sound and some with the faults that are easy to make."""

import torch
from torch import nn

from transloom import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.attention import SelfAttention
from transloom.model.layers import FeedForward


class GainConfig(TransloomConfig):
    gain: float = 2.0


class ScaledLogits(TransloomForConditionalGeneration):
    """Its own `forward`, with a weight that is neither a matrix nor a vector."""

    config_class = GainConfig

    def __init__(self, config):
        super().__init__(config)
        self.scale = nn.Parameter(torch.tensor(float(config.gain)))

    def forward(self, input_ids=None, attention_mask=None, **arguments):
        labels = arguments.get("labels")
        output = super().forward(input_ids, attention_mask, **arguments)
        output.logits = self.scale * output.logits
        if labels is not None:
            output.loss = nn.functional.cross_entropy(output.logits.flatten(0, 1), labels.flatten())
        return output


class BiasedOutput(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.output_projection = nn.Linear(config.d_model, config.vocab_size)
        self.post_init()


class WindowAttention(SelfAttention):
    """It is right with transformers' cache, but takes beams that stand side by side for successive tokens."""

    def attend_and_join(self, queries, keys, values, mask, need_weights):
        key_indices = torch.arange(keys.size(2))
        is_near = key_indices[-queries.size(2) :, None] - key_indices < 4
        return super().attend_and_join(queries, keys, values, mask & is_near, need_weights)


class Windowed(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.decoder.layers[0].self_attention = WindowAttention(config)


class Mixing(FeedForward):
    def __init__(self, config, mix):
        super().__init__(config)
        self.mix = mix
        self.gate = nn.Parameter(torch.zeros(()))  # so the fault does not show with the first weights

    def forward(self, x):
        return super().forward(x) + self.gate * self.mix(x)


class IgnoresTheCache(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.decoder.layers[0].feed_forward = Mixing(config, lambda x: x.cumsum(dim=1))


class SeesTheFuture(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.decoder.layers[0].feed_forward = Mixing(config, lambda x: x.flip(1))


class SeesThePadding(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.encoder.layers[0].feed_forward = Mixing(config, lambda x: x.flip(1))


class Crashes(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.encoder.layers[0].feed_forward = Mixing(config, lambda x: x @ x)


class LosesItsBuffer(TransloomForConditionalGeneration):
    def __init__(self, config):
        super().__init__(config)
        self.register_buffer("offset", torch.arange(config.d_model) / 2, persistent=False)
        self.encoder.layers[0].feed_forward = Mixing(config, lambda x: self.offset)


class OwnLoss(TransloomForConditionalGeneration):
    def forward(self, input_ids=None, attention_mask=None, **arguments):
        output = super().forward(input_ids, attention_mask, **arguments)
        if self.training and output.loss is not None:
            output.loss += output.logits.square().mean()
        return output
