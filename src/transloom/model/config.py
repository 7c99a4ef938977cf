"""The model's settings, stored as `config.json`."""

import math
from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 1


class TransloomConfig(PreTrainedConfig):
    """The defaults are the paper's base model (table 3).

    Args:
        vocab_size: Rows of the one embedding table that source, target and output projection share.
        d_model: Width of every vector that passes between layers.
        d_ff: Width inside the feed-forward network.
        norm: "post" normalises after each residual sum, as the paper does. "pre" normalises each
            sublayer's input, which stays stable at higher learning rates.
        bias: Whether linear layers and LayerNorm have biases.
        embedding_scale: Multiplies token embeddings before positions are added. None means sqrt(d_model).
        max_length_ratio: A translation may have this many tokens for each source token, and ten more.
        usual_source_tokens: Nearly all training sources had at most this many.
        bleu_tokenize: The sacrebleu tokenizer to score with. None means the target language's own.
        token_sides: A letter for each token. In training it came on the source side (s), the target side (t),
            both (b) or neither (-).
        vocabulary_hash: Of the tokenizer that the weights belong with, so that another one is noticed.
        carries_placeholders: Whether training taught it to pass the placeholder tokens from source to target.
        length_offset: The offset in beam search's length penalty. The paper's is 5.
        format_version: Version of the model folder's layout.
    """

    model_type = "transloom"
    keys_to_ignore_at_inference = ["cache"]  # noqa: RUF012
    # The names by which the rest of transformers asks for these sizes.
    attribute_map = {  # noqa: RUF012
        "hidden_size": "d_model",
        "num_attention_heads": "num_heads",
        "num_hidden_layers": "encoder_layers",
    }

    vocab_size: int = 37000
    d_model: int = 512
    d_ff: int = 2048
    num_heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 6
    dropout: float = 0.1
    norm: str = "post"
    bias: bool = True
    embedding_scale: float | None = None

    pad_token_id: int = 0
    decoder_start_token_id: int = 1
    eos_token_id: int = 2

    source_lang: str | None = None
    target_lang: str | None = None
    max_length_ratio: float = 2.0
    usual_source_tokens: int = 256
    bleu_tokenize: str | None = None
    token_sides: str | None = None
    vocabulary_hash: str | None = None
    carries_placeholders: bool = False
    length_offset: int = 0

    format_version: int = FORMAT_VERSION
    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = True
    use_cache: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self._check()
        if self.embedding_scale is None:
            self.embedding_scale = math.sqrt(self.d_model)

    def _check(self) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {self.format_version}, and this Transloom reads up to "
                f"{FORMAT_VERSION}. Upgrade Transloom."
            )
        for name in ("vocab_size", "d_model", "d_ff", "num_heads", "encoder_layers", "decoder_layers"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if self.d_model % self.num_heads:
            raise ValueError(f"d_model ({self.d_model}) must be a multiple of num_heads ({self.num_heads}).")
        if self.d_model % 2:
            raise ValueError(f"d_model ({self.d_model}) must be even: positions come in sine and cosine pairs.")
        if self.norm not in ("pre", "post"):
            raise ValueError(f"norm must be 'pre' or 'post', not {self.norm!r}.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}.")
