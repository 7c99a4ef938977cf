"""The network that a run starts from: built from the settings, with random weights or with those of a base model."""

import logging
from copy import deepcopy
from typing import Any

import torch
from transformers import GenerationConfig

from transloom.common.errors import InputError, setting
from transloom.data.pairs import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.dropout import Dropout
from transloom.search.policy import length_limit
from transloom.storage.variant import import_variant, is_variant, own_fields

from .corpus_facts import add_languages, add_statistics, widen_statistics
from .settings import ARCHITECTURE, ModelSettings
from .variant_check import blaming_variant, check_variant

log = logging.getLogger(__name__)

# `generate()` has one length limit for all sources, so that limit allows for a source of at least this many tokens.
GENERATE_SOURCE_TOKENS = 256
# These fields of a base's config belong to its weights and its tokenizer, and are no settings of a run.
_INHERITED = ("vocab_size", "source_vocab_size", "output_bias", "max_positions", "tokenizer_class")


def named_class(settings: ModelSettings) -> type[TransloomForConditionalGeneration] | None:
    """Returns the variant that the user has named, if any."""
    return import_variant(settings.network) if settings.network else None


def network_class(
    settings: ModelSettings, base: TransloomForConditionalGeneration | None
) -> type[TransloomForConditionalGeneration]:
    return named_class(settings) or (type(base) if base else TransloomForConditionalGeneration)


def network_config(settings: ModelSettings, base: TransloomForConditionalGeneration | None = None) -> TransloomConfig:
    """Returns a config with the architecture that the settings give, or refuses one that cannot be built."""
    given = {name: getattr(settings, name) for name in (*ARCHITECTURE, "dropout", "length_offset", "bleu_tokenize")}
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}

    config_class = network_class(settings, base).config_class
    fields, arguments = own_fields(config_class), settings.network_args or {}
    for name in arguments:
        if name not in fields:
            raise _unknown_argument_error(name, fields)
    if base:
        values |= {name: getattr(base.config, name) for name in fields if hasattr(base.config, name)}
    values.update(arguments)
    try:
        return config_class(**values)
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from error


def _unknown_argument_error(name: str, fields: list[str]) -> InputError:
    if name in vars(ModelSettings):
        cure = f"Give it as {setting(f'model.{name}')}."
    elif fields:
        cure = f"Those are: {', '.join(fields)}."
    else:
        cure = (
            f"There are none. A variant, which {setting('model.network')} names, declares them in a subclass of "
            "TransloomConfig, and has that as its `config_class`."
        )
    return InputError(f"{setting('model.network_args')} has {name!r}, which is none of a variant's own fields. {cure}")


def build_network(
    settings: ModelSettings,
    data_settings: DataSettings,
    pairs: TokenizedPairs,
    base: TransloomForConditionalGeneration | None = None,
    keeps_task: bool = False,
) -> TransloomForConditionalGeneration:
    """Returns a network for these pairs, with random weights or with those of a base model.

    `keeps_task` says that the base translates in one of the same directions, so that its statistics still count.
    """
    config, vocabulary = network_config(settings, base), pairs.vocabulary
    config.vocab_size = len(vocabulary)
    if base:
        config.update({name: getattr(base.config, name) for name in _INHERITED if hasattr(base.config, name)})
        config.vocab_size = max(config.vocab_size, len(vocabulary))  # it may have gained tokens
    config.pad_token_id = vocabulary.pad_id
    config.decoder_start_token_id = vocabulary.start_id
    config.eos_token_id = vocabulary.end_id
    config.carries_placeholders = bool(vocabulary.placeholder_ids)
    config.protected_patterns = data_settings.protect or None
    add_languages(config, pairs)
    add_statistics(config, pairs)
    if base and (keeps_task or vocabulary.is_published):
        widen_statistics(config, base.config)

    chosen_class = network_class(settings, base)
    if chosen_class is TransloomForConditionalGeneration:
        network = chosen_class(config)
    else:
        with blaming_variant(chosen_class.__name__):
            network = chosen_class(config)
    if base:
        _copy_weights(base, network)
    if base and vocabulary.is_published:  # so that the result can take the original's place
        network.generation_config = deepcopy(base.generation_config)
    else:
        network.generation_config = _new_search_settings(config, pairs)
    _apply_search_settings(network.generation_config, settings)
    if is_variant(network):
        _warn_of_unused_defaults(config)
        check_variant(network)
    return network


def _new_search_settings(config: TransloomConfig, pairs: TokenizedPairs) -> GenerationConfig:
    vocabulary = pairs.vocabulary
    return GenerationConfig(
        pad_token_id=vocabulary.pad_id,
        decoder_start_token_id=vocabulary.start_id,
        eos_token_id=vocabulary.end_id,
        max_length=length_limit(max(GENERATE_SOURCE_TOKENS, int(pairs.source_lengths.max())), config.max_length_ratio),
        begin_suppress_tokens=[vocabulary.end_id],
        suppress_tokens=vocabulary.banned_ids,
    )


def apply_settings(network: TransloomForConditionalGeneration, settings: ModelSettings) -> None:
    """Gives a network that exists already those settings that change no weight, unless they are on auto."""
    config = network.config
    earlier_dropout = config.dropout
    for name in ("dropout", "length_offset", "bleu_tokenize"):
        if getattr(settings, name) is not None:
            setattr(config, name, getattr(settings, name))
    for module in network.modules():
        if isinstance(module, Dropout) and module.p == earlier_dropout:  # a variant may have other rates too
            module.p = config.dropout
    _apply_search_settings(network.generation_config, settings)


def _apply_search_settings(search: GenerationConfig, settings: ModelSettings) -> None:
    search.num_beams = settings.beam_size or search.num_beams
    if search.num_beams == 1:
        search.length_penalty = None  # transformers refuses to save one for greedy search
    elif settings.length_penalty is not None:
        search.length_penalty = settings.length_penalty


def _warn_of_unused_defaults(config: TransloomConfig) -> None:
    """Says where a variant's config class has its own default for a field that a setting of the run decides."""
    for name in (*ARCHITECTURE, "dropout"):
        default, value = getattr(type(config), name), getattr(config, name)
        if default not in (getattr(TransloomConfig, name), value):
            cure = setting(f"model.{name}", default)
            log.warning("This run's %s is %s. For the default of the variant's config, give %s.", name, value, cure)


def _copy_weights(base: TransloomForConditionalGeneration, network: TransloomForConditionalGeneration) -> None:
    """Gives the network the base's weights. A variant may have more, but must have a place for each of them."""
    shapes = {name: weight.shape for name, weight in network.state_dict().items()}
    weights, new_rows = base.state_dict(), network.config.vocab_size - base.config.vocab_size
    for name, weight in weights.items():
        if new_rows and shapes.get(name) == (len(weight) + new_rows, *weight.shape[1:]):
            # A new token starts as the mean of the others, so that at first the model makes little of it.
            weight = weights[name] = torch.cat([weight, weight.mean(dim=0).expand(new_rows, *weight.shape[1:])])
        if shapes.get(name) != weight.shape:
            raise InputError(
                f"{type(network).__name__} has no place for {name}, of shape {tuple(weight.shape)}, so it cannot "
                f"start from {setting('model.init_from')}."
            )
    if new := network.load_state_dict(weights, strict=False).missing_keys:
        log.info("The base model lacks %d of the variant's weights, such as %s. They start afresh.", len(new), new[0])
