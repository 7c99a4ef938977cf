"""What a user can say about the model and its training. `fit` takes these as `--model.NAME`."""

import math
from dataclasses import dataclass
from typing import Literal

from transloom.common.errors import InputError
from transloom.corpus.settings import require_positive
from transloom.data.settings import OPEN
from transloom.translation.limits import check_search

ARCHITECTURE = (
    "d_model",
    "d_ff",
    "num_heads",
    "encoder_layers",
    "decoder_layers",
    "norm",
    "bias",
    "embedding_scale",
)


@dataclass(kw_only=True)
class ModelSettings:
    """The model, and how it learns.

    Args:
        init_from: A model, run or checkpoint to fine-tune. Its sizes and tokenizer are used in place of the flags'.
        d_model: Width of every vector that passes between layers.
        d_ff: Width inside the feed-forward network.
        num_heads: Attention heads.
        encoder_layers: Depth of the encoder.
        decoder_layers: Depth of the decoder. It costs most when translating.
        norm: LayerNorm after each residual sum, as in the paper, or before each sublayer.
        bias: Whether linear layers and LayerNorm have biases.
        embedding_scale: Multiplies token embeddings. The default is sqrt(d_model).
        dropout: On embeddings and on each sublayer's output.
        label_smoothing: The share of each target's probability that is spread over the whole vocabulary.
        optimizer: Muon for the hidden matrices and AdamW for the rest, or AdamW for all.
        learning_rate: At its peak.
        weight_decay: On matrices and embeddings.
        schedule: Warm-up, hold and linear decay to zero, or the paper's inverse square root.
        warmup_fraction: The share of the run in which the linear schedule rises.
        decay_fraction: The share of the run in which it falls.
        warmup_steps: The steps in which the inverse_sqrt schedule rises.
        average_fraction: About this last share of the steps is averaged. 0 turns averaging off.
        patience: Stop after this many validations with no new best; 0 never stops. The default is 0 for the
            linear schedule, whose gains come last, and 10 for inverse_sqrt.
        beam_size: For validation and test, and the exported model's default. The default is 4, or the base model's.
        length_penalty: Beam search ranks by logprob / length**length_penalty. The default is 1, or the base model's.
        length_offset: Puts (offset + length) / (offset + 1) in place of that length. The paper's is 5. The default
            is 0, or the base model's.
        bleu_tokenize: A sacrebleu tokenizer, in place of the target language's own.
    """

    init_from: str | None = None
    d_model: int = OPEN
    d_ff: int = OPEN
    num_heads: int = OPEN
    encoder_layers: int = OPEN
    decoder_layers: int = OPEN
    norm: Literal["pre", "post"] = "pre"
    bias: bool = False
    embedding_scale: float | None = None
    dropout: float = OPEN
    label_smoothing: float = 0.1
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: float = OPEN
    weight_decay: float = OPEN
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    warmup_fraction: float = 0.05
    decay_fraction: float = 0.7
    warmup_steps: int = 4000
    average_fraction: float = 0.1
    patience: int | None = None
    beam_size: int = OPEN
    length_penalty: float = OPEN
    length_offset: int = OPEN
    bleu_tokenize: str | None = None

    def __post_init__(self) -> None:
        require_positive(self, "learning_rate", "warmup_steps", "embedding_scale")
        check_search(self.beam_size)
        shares = ("label_smoothing", "warmup_fraction", "decay_fraction", "average_fraction")
        unbounded = dict.fromkeys(["weight_decay", "patience", "length_offset"], math.inf)
        highest = dict.fromkeys(shares, 1.0) | {"length_penalty": 10} | unbounded
        for name, limit in highest.items():
            if not 0 <= (value := getattr(self, name) or 0) <= limit:
                raise InputError(f"{name} must be from 0 to {limit:g}, not {value}.")

    @property
    def validations_before_stopping(self) -> float:
        default = 10 if self.schedule == "inverse_sqrt" else 0
        return (default if self.patience is None else self.patience) or math.inf
