"""What a user can say about the model and its training. `fit` takes these as `--model.NAME`."""

import math
from dataclasses import dataclass
from typing import Literal

from transloom.common.errors import InputError
from transloom.corpus.settings import require_positive
from transloom.data.settings import AUTO
from transloom.translation.limits import check_search

DEFAULT_SEED = 1
# The settings that decide what the weights are and how they are used. They are passed on to the model's config.
ARCHITECTURE = (
    "d_model",
    "d_ff",
    "num_heads",
    "encoder_layers",
    "decoder_layers",
    "norm",
    "activation",
    "bias",
    "embedding_scale",
)
# Not `Any`, for which the parser would import any class that a stored config names.
Scalar = bool | int | float | str | None
JsonValue = list[Scalar] | dict[str, Scalar] | Scalar
_MAXIMA = {
    "learning_rate": 1e30,  # much more would not fit into 32 bits
    "label_smoothing": 1,
    "warmup_fraction": 1,
    "decay_fraction": 1,
    "average_fraction": 1,
    "length_penalty": 10,
    "weight_decay": math.inf,
    "patience": math.inf,
    "length_offset": math.inf,
}


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The model, and how it learns.

    Args:
        init_from: A model, run or checkpoint to fine-tune, such as Helsinki-NLP/opus-mt-en-de. Its sizes and tokenizer
            are used in place of the flags'.
        network: A variant of the model, as my_file.MyModel. From Python, it may also be the class itself.
        network_args: Values for the variant's own config fields, such as '{"rotary_base": 500}'.
        d_model: Width of every vector that passes between layers.
        d_ff: Width inside the feed-forward network.
        num_heads: Number of attention heads.
        encoder_layers: Depth of the encoder.
        decoder_layers: Depth of the decoder. It costs most when translating.
        norm: LayerNorm after each residual sum, as in the paper, or before each sublayer.
        activation: The function inside the feed-forward network. The paper's is relu.
        bias: Whether linear layers and LayerNorm have biases.
        embedding_scale: Multiplies token embeddings. The default is sqrt(d_model).
        dropout: The dropout rate on the embeddings and on each sublayer's output.
        label_smoothing: The share of each target's probability that is spread over the whole vocabulary.
        freeze_embeddings: Whether the embeddings and the output layer stay as the base model has them. The default is
            yes for a large base of the same direction.
        optimizer: Muon for the hidden matrices and AdamW for the rest, or AdamW for all. The default is muon, or adamw
            for a large base.
        learning_rate: The learning rate at its peak.
        weight_decay: The weight decay of matrices and embeddings.
        schedule: Warm-up, hold and linear decay to zero, or the paper's inverse square root.
        warmup_fraction: The share of the run in which the linear schedule rises.
        decay_fraction: The share of the run in which it falls.
        warmup_steps: The steps in which the inverse_sqrt schedule rises.
        average_fraction: About this last share of the steps is averaged. 0 turns averaging off. The default is 0.1,
            or 0 for a large base.
        patience: Stop after this many validations with no new best; 0 never stops. The default is 0 for the
            linear schedule, whose gains come last, and 10 for inverse_sqrt.
        beam_size: Number of beams in validation, in testing and by default in the exported model. The default is 4,
            or the base model's.
        length_penalty: Beam search ranks by logprob / length**length_penalty. The default is 1, or the base model's.
        length_offset: Puts (offset + length) / (offset + 1) in place of that length. The paper's is 5. The default
            is 0, or the base model's.
        bleu_tokenize: A sacrebleu tokenizer, in place of the target language's own.
    """

    init_from: str | None = None
    network: str | None = None
    network_args: dict[str, JsonValue] | None = None
    d_model: int = AUTO
    d_ff: int = AUTO
    num_heads: int = AUTO
    encoder_layers: int = AUTO
    decoder_layers: int = AUTO
    norm: Literal["pre", "post"] = "pre"
    activation: Literal["relu", "gelu", "swish"] = "relu"
    bias: bool = False
    embedding_scale: float | None = None
    dropout: float = AUTO
    label_smoothing: float = 0.1
    freeze_embeddings: bool | None = None
    optimizer: Literal["muon", "adamw"] = AUTO
    learning_rate: float = AUTO
    weight_decay: float = AUTO
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    warmup_fraction: float = 0.05
    decay_fraction: float = 0.7
    warmup_steps: int = 4000
    average_fraction: float = AUTO
    patience: int | None = None
    beam_size: int = AUTO
    length_penalty: float = AUTO
    length_offset: int = AUTO
    bleu_tokenize: str | None = None

    def __post_init__(self) -> None:
        if self.network_args is not None:
            object.__setattr__(self, "network_args", dict(sorted(self.network_args.items())) or None)
        require_positive(self, "learning_rate", "warmup_steps", "embedding_scale")
        check_search(self.beam_size)
        for name, maximum in _MAXIMA.items():
            value = getattr(self, name)
            if value is not None and not 0 <= value <= maximum:
                raise InputError(f"{name} must be from 0 to {maximum:g}, not {value}.")

    @property
    def validations_before_stopping(self) -> float:
        """The number of validations without a new best after which the run stops early. It may be infinite."""
        patience = self.patience
        if patience is None:
            patience = 10 if self.schedule == "inverse_sqrt" else 0
        return patience or math.inf
