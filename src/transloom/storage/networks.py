"""Loading the network of a model folder, with torch and transformers."""

from functools import partial
from typing import Any

from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from transloom.common.errors import InputError
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.config import FORMAT_VERSION

from .loading import Format, LoadedModel, ModelName, StoredModel, opening_model
from .marian import load_marian, unsupported_part
from .probe import refuse_if_unequal, target_logprobs
from .stock import from_stock, is_stock_export, transloom_config
from .variant import stored_class_path, unknown_part, untrusted_code_error
from .variant_code import VariantCode
from .vocabularies import read_vocabulary, vocabulary_in_memory
from .weights import load_weights


def load_model(
    name: ModelName, trust_remote_code: bool = False
) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns a model and its vocabulary. Only a variant runs code from its folder, and only if it is trusted."""
    with opening_model(name, trust_remote_code) as stored:
        return load_network(stored)


def load_from_memory(network: Any, tokenizer: Any) -> LoadedModel:
    """Returns a model that the user holds, with its tokenizer or `Vocabulary`. The weights are shared, not copied."""
    if not hasattr(network, "output_projection"):  # its class may be a model folder's own copy of ours
        raise TypeError(
            f"from_model takes a TransloomForConditionalGeneration, not a {type(network).__name__}. "
            "A TranslationModule has one as its `network`. For a folder, use from_pretrained."
        )
    return LoadedModel.from_network(network, vocabulary_in_memory(tokenizer, network.config))


def format_of_network(location: str, config: dict[str, Any]) -> Format:
    if is_stock_export(config):
        return "stock"
    has_our_fields = {"format_version", "max_length_ratio"} <= config.keys()  # a variant has another type
    if has_our_fields or config.get("model_type") == TransloomConfig.model_type:
        return "hub"
    return "foreign" if unsupported_part(location, config) else "marian"


def load_network(stored: StoredModel) -> tuple[TransloomForConditionalGeneration, Vocabulary]:
    """Returns the network and the vocabulary of a model that `opening_model` has found."""
    if stored.format == "ctranslate2":
        raise ValueError("it is a CTranslate2 export, which can only translate. Give the run or its model folder.")
    if stored.format == "foreign":
        cause = unsupported_part(stored.location, stored.config)
        raise InputError(
            f"{cause}, which our Transformer cannot run. Only the commands translate and evaluate take it."
        )
    if stored.format == "marian":
        return load_marian(stored.location)

    generation_config = _load_generation_config(stored.location)
    network = _load_stock_export(stored) if stored.format == "stock" else _load_hub_folder(stored)
    network.generation_config = generation_config
    return network, read_vocabulary(stored.location, network.config)


def _load_stock_export(stored: StoredModel) -> TransloomForConditionalGeneration:
    stock = load_weights(AutoModelForSeq2SeqLM, stored.location)
    network = from_stock(stock, transloom_config(stock.config))
    refuse_if_unequal(network, partial(target_logprobs, stock), "stock")
    return network


def _load_hub_folder(stored: StoredModel) -> TransloomForConditionalGeneration:
    network_class = _network_class(stored)
    is_variant = network_class is not TransloomForConditionalGeneration
    return load_weights(network_class, stored.location, may_be_zero=is_variant)


def _network_class(stored: StoredModel) -> type[TransloomForConditionalGeneration]:
    """Returns the installed class if it knows all of a folder's config, and otherwise the folder's own."""
    cause = None
    try:
        TransloomConfig.from_dict(dict(stored.config))
    except (ValueError, TypeError) as error:
        if stored.config.get("format_version", 0) > FORMAT_VERSION:
            raise
        cause = str(error)
    if unknown := unknown_part(stored.config):
        cause = f"its config.json has {unknown}, which Transloom does not know."
    if cause is None:
        return TransloomForConditionalGeneration

    class_path = stored_class_path(stored.config)
    if class_path is None:
        raise ValueError(f"{cause} The folder has no code of its own.")
    if not stored.trust_remote_code:
        raise untrusted_code_error(cause)
    return VariantCode.in_folder(stored.location, class_path).run()


def _load_generation_config(location: str) -> GenerationConfig:
    """Returns the search settings. Left to itself, transformers would pass over a damaged file and use its defaults."""
    try:
        generation_config = GenerationConfig.from_pretrained(location)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"its generation_config.json is missing or damaged. Export it again. ({error})") from error
    if generation_config.eos_token_id is None:
        raise ValueError("its generation_config.json has lost its settings. Export it again.")
    return generation_config
