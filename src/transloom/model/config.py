"""The model's settings, stored as `config.json`."""

import math
from numbers import Integral
from typing import Any

import transformers
from transformers.utils.versions import require_version

# A model folder carries this code to people with other versions, under which it could give wrong text in silence.
MIN_TRANSFORMERS = "5.27.1"
require_version(
    f"transformers>={MIN_TRANSFORMERS}",
    "Upgrade transformers, or use the model's stock export, which loads from 4.57 on: "
    "transloom export MODEL OUT --format stock",
)

FORMAT_VERSION = 2
ACTIVATIONS = ("relu", "gelu", "swish")


class TransloomConfig(transformers.PreTrainedConfig):
    """The sizes and options of a Transformer. The defaults are those of the paper's base model (table 3).

    Args:
        vocab_size: The number of tokens. Source, target and output projection share one embedding table.
        d_model: The width of every vector that passes between layers.
        d_ff: The width inside the feed-forward network.
        num_heads: The number of attention heads. Each works on d_k = d_model / num_heads numbers.
        dropout: The dropout rate on the embeddings and on each sublayer's output.
        norm: "post" normalises after each residual sum, as the paper does. "pre" normalises each
            sublayer's input, which stays stable at higher learning rates.
        activation: The function inside the feed-forward network: "relu", as in the paper, "gelu" or "swish".
        bias: Whether linear layers and LayerNorm have biases.
        embedding_scale: The factor on token embeddings before positions are added. None means sqrt(d_model).
        output_bias: Whether a learned number is added to each token's logit. OPUS-MT's models have one.
        source_vocab_size: The size of a table that the source has to itself, as in a few of those. None means none.

    The network itself uses none of the following. They are facts about its training, which travel with it for the
    search, the text handling, the scoring and `explain`.

    Attributes:
        source_lang, target_lang: The languages. A side on which the model leaves a choice has None.
        directions: Each [source, target] of a model that translates in several directions.
        max_length_ratio: The longest translation has this many tokens for each source token, plus ten.
        length_offset: The offset in beam search's length penalty. The paper's is 5.
        usual_source_tokens: Nearly all training sources had at most this many tokens. Longer ones are split.
        max_positions: The length of a published model's position table, which its stock export gets back.
        bleu_tokenize: The sacrebleu tokenizer to score with. None means the target language's own.
        token_sides: A letter for each token, which says whether in training it came in sources (s), in targets (t),
            in both (b) or in neither (-). It tells the text layer and `explain` which language a token is of.
        token_frequencies: For each language, a letter for each token, from a for the commonest to z for one that never
            came. They identify a language, and give a model of several directions its `token_sides`.
        vocabulary_hash: The fingerprint of the vocabulary that the weights belong with, so that another is noticed.
        carries_placeholders: Whether training taught the model to copy placeholder tokens into its translation.
        protected_patterns: The user's regular expressions whose matches training showed as placeholders.
        format_version: The version of the model folder's layout.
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
    activation: str = "relu"
    bias: bool = True
    embedding_scale: float | None = None
    output_bias: bool = False
    source_vocab_size: int | None = None

    pad_token_id: int = 0
    decoder_start_token_id: int = 1
    eos_token_id: int = 2

    source_lang: str | None = None
    target_lang: str | None = None
    directions: list[list[str]] | None = None
    max_length_ratio: float = 2.0
    usual_source_tokens: int = 256
    max_positions: int | None = None
    bleu_tokenize: str | None = None
    token_sides: str | None = None
    token_frequencies: dict[str, str] | None = None
    vocabulary_hash: str | None = None
    carries_placeholders: bool = False
    protected_patterns: list[str] | None = None
    length_offset: int = 0

    format_version: int = FORMAT_VERSION
    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = True
    use_cache: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self._refuse_impossible_values()
        self.format_version = FORMAT_VERSION  # whichever version was read, this is the one that will be written
        if self.embedding_scale is None:
            self.embedding_scale = math.sqrt(self.d_model)

    def _refuse_impossible_values(self) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {self.format_version}, and this Transloom reads up to "
                f"{FORMAT_VERSION}. Upgrade Transloom."
            )
        for name in ("vocab_size", "d_model", "d_ff", "num_heads", "encoder_layers", "decoder_layers"):
            size = getattr(self, name)
            if not isinstance(size, Integral) or size < 1:
                raise ValueError(f"{name} must be at least 1, not {size!r}.")
        if self.d_model % self.num_heads:
            raise ValueError(f"d_model ({self.d_model}) must be a multiple of num_heads ({self.num_heads}).")
        if self.d_model % 2:
            raise ValueError(f"d_model ({self.d_model}) must be even: positions come in sine and cosine pairs.")
        if self.norm not in ("pre", "post"):
            raise ValueError(f"norm must be 'pre' or 'post', not {self.norm!r}.")
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {self.activation!r}.")
        patterns = self.protected_patterns or []
        if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
            raise ValueError(f"protected_patterns must be a list of strings, not {patterns!r}.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}.")
