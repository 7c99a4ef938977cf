"""A Marian model that someone else has published, such as one of OPUS-MT's, as a model of ours.

It is the paper's Transformer with a swish activation and a bias on the logits, so `stock.py` can convert its weights.
What is left for this file is all that our own exports store, and a published folder does not.
"""

from functools import partial
from typing import Any

import torch
from transformers import GenerationConfig, MarianMTModel
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

from transloom.common.errors import InputError
from transloom.data.direction import tagged_for
from transloom.data.marian_vocabulary import END, PAD, UNKNOWN, MarianVocabulary
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomForConditionalGeneration
from transloom.model.config import ACTIVATIONS
from transloom.text.languages import language_code, language_tag

from .probe import conversion_error, target_logprobs
from .run_folder import read_json
from .stock import from_stock, transloom_config
from .vocabularies import find_file, read_marian_vocabulary
from .weights import load_weights

# A folder does not say how long the model's training sentences and their translations were. These are generous.
MAX_LENGTH_RATIO = 3.0
USUAL_SOURCE_TOKENS = 128
# The conversion itself is exact. This check is for a folder with positions or tables of its own, which would differ by
# far more, and it must let a position table pass that was only rounded to 16 bits.
TOLERANCE = 0.1


def unsupported_part(location: str, config: dict[str, Any]) -> str | None:
    """Returns why our Transformer cannot run the model with this config.json, or None if it is Marian, and it can."""
    if config.get("model_type") != "marian":
        names = ", ".join(map(str, config.get("architectures") or []))
        return f"its architecture is {config.get('model_type')!r}" + (f" ({names})" if names else "")
    if config.get("activation_function", "gelu") not in (*ACTIVATIONS, "silu"):
        return f"it is a Marian model with the activation {config['activation_function']!r}"
    for size in ("attention_heads", "ffn_dim"):
        if config.get(f"encoder_{size}") != config.get(f"decoder_{size}"):
            return f"it is a Marian model whose encoder_{size} and decoder_{size} differ"
    if config.get("tie_word_embeddings") is False:
        return "it is a Marian model whose output layer has a table of its own"
    if not find_file(location, "source.spm") and find_file(location, "tokenizer.json"):
        return "it is a Marian model without SentencePiece's source.spm"
    if added := _added_tokens(location):
        return f"it is a Marian model whose tokenizer has added tokens, such as {min(added)}"
    return None


def _added_tokens(location: str) -> set[str]:
    """Returns the tokens that someone has added with transformers, which keeps them outside vocab.json."""
    tokens = set()
    if path := find_file(location, "added_tokens.json"):
        tokens.update(read_json(path))
    if (path := find_file(location, "tokenizer_config.json")) and isinstance(settings := read_json(path), dict):
        tokens.update(token["content"] for token in settings.get("added_tokens_decoder", {}).values())
    return tokens - {PAD, END, UNKNOWN}


def load_marian(location: str) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns the network and the vocabulary of a published model. No code from its folder is run."""
    vocabulary = read_marian_vocabulary(location)
    # Asked for a file that a Hub repository lacks, transformers would send its name to a service that converts it.
    has_safetensors = any(find_file(location, name) for name in (SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME))
    stock = load_weights(
        MarianMTModel, location, use_safetensors=has_safetensors, dtype=torch.float32, attn_implementation="eager"
    )
    _refuse_other_vocabulary(stock, vocabulary)

    config = transloom_config(stock.config)
    config.output_bias = True
    config.tokenizer_class, config.vocabulary_hash = vocabulary.tokenizer_class, vocabulary.fingerprint()
    config.source_lang = _one_language(vocabulary.settings.get("source_lang"))
    config.target_lang = _one_language(vocabulary.settings.get("target_lang"))
    config.max_positions = stock.config.max_position_embeddings
    config.max_length_ratio = MAX_LENGTH_RATIO
    config.usual_source_tokens = min(USUAL_SOURCE_TOKENS, config.max_positions * 3 // 4)

    network = from_stock(stock, config)
    if not conversion_error(network, partial(target_logprobs, stock)) < TOLERANCE:
        raise InputError("it is a Marian model whose positions or embeddings are not the standard ones.")
    network.generation_config = _search_settings(stock.generation_config, vocabulary, config.max_positions)
    return network, tagged_for(config.target_lang, vocabulary)


def _refuse_other_vocabulary(stock: Any, vocabulary: MarianVocabulary) -> None:
    """A folder has no hash of its tokenizer, but its sizes and its special ids must fit."""
    config = stock.config
    expected = {
        "pad_token_id": vocabulary.pad_id,
        "eos_token_id": vocabulary.end_id,
        "decoder_start_token_id": vocabulary.start_id,
    }
    for name, token_id in expected.items():
        if getattr(config, name) != token_id:
            raise ValueError(f"its config.json has {name} {getattr(config, name)}, but its vocab.json has {token_id}.")
    source_rows, target_rows = (len(stack.embed_tokens.weight) for stack in (stock.model.encoder, stock.model.decoder))
    if vocabulary.source_size > source_rows or len(vocabulary) > target_rows:
        raise ValueError("its vocab.json has more tokens than its weights, so it belongs to another model.")


def _one_language(label: object) -> str | None:
    """Returns a tokenizer's language as we spell it, such as zh for zho. A group, such as ROMANCE, gives None."""
    if not isinstance(label, str) or language_code(label) in (None, "mul"):
        return None
    return language_tag(label)


def _search_settings(search: GenerationConfig, vocabulary: MarianVocabulary, max_positions: int) -> GenerationConfig:
    """Returns a folder's settings for `generate()`, completed by those that the first models left to their config."""
    search.pad_token_id, search.eos_token_id = vocabulary.pad_id, vocabulary.end_id
    search.decoder_start_token_id = vocabulary.start_id
    search.bad_words_ids = search.bad_words_ids or [[vocabulary.pad_id]]
    search.max_length = search.max_length or max_positions
    search._from_model_config = False  # or transformers would drop these settings for those of our config
    return search
