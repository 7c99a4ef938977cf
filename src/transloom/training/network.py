"""The network that a run starts from, and the facts about the corpus that it stores in its config."""

import logging
from copy import deepcopy
from typing import Any

import numpy as np
from transformers import GenerationConfig

from transloom.common.errors import InputError, setting
from transloom.data.prepare import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import BpeVocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.model.dropout import Dropout
from transloom.search.policy import LENGTH_SLACK, length_limit
from transloom.storage.variant import import_variant, is_variant, own_fields

from .settings import ARCHITECTURE, ModelSettings
from .variant_check import blaming_variant, check_variant

log = logging.getLogger(__name__)

# The length statistics cover this share of the training pairs, and never fall below these values.
COVERED_SHARE, MIN_LENGTH_RATIO, MIN_USUAL_TOKENS = 0.999, 2.0, 20
# A token counts as a side's own unless the other side uses it nine times as often. A stray use, as in a name, does not.
MAX_SIDE_ODDS = 9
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

    `keeps_task` says that the base translates in the same direction, so that its statistics still count.
    """
    config, vocabulary = network_config(settings, base), pairs.vocabulary
    config.vocab_size = len(vocabulary)
    if base:
        config.update({name: getattr(base.config, name) for name in _INHERITED if hasattr(base.config, name)})
    config.pad_token_id = vocabulary.pad_id
    config.decoder_start_token_id = vocabulary.start_id
    config.eos_token_id = vocabulary.end_id
    config.carries_placeholders = bool(vocabulary.placeholder_ids)
    config.protected_patterns = data_settings.protect or None
    config.source_lang, config.target_lang = data_settings.source_lang, data_settings.target_lang
    _add_statistics(config, pairs)
    if base and (keeps_task or vocabulary.is_published):
        _widen_statistics(config, base.config)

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
    for name, weight in base.state_dict().items():
        if shapes.get(name) != weight.shape:
            raise InputError(
                f"{type(network).__name__} has no place for {name}, of shape {tuple(weight.shape)}, so it cannot "
                f"start from {setting('model.init_from')}."
            )
    if new := network.load_state_dict(base.state_dict(), strict=False).missing_keys:
        log.info("The base model lacks %d of the variant's weights, such as %s. They start afresh.", len(new), new[0])


def _add_statistics(config: TransloomConfig, pairs: TokenizedPairs) -> None:
    """Fills in the config's facts about the training pairs. `TransloomConfig` says what each is for."""
    ratios = (pairs.target_lengths - LENGTH_SLACK) / pairs.source_lengths
    config.max_length_ratio = round(max(MIN_LENGTH_RATIO, float(np.quantile(ratios, COVERED_SHARE))), 2)
    config.usual_source_tokens = max(MIN_USUAL_TOKENS, int(np.quantile(pairs.source_lengths, COVERED_SHARE)))
    if not isinstance(pairs.vocabulary, BpeVocabulary):  # a published model has read far more than these pairs
        return

    sources, targets = pairs.sample()
    source_counts = np.bincount(np.concatenate(sources), minlength=len(pairs.vocabulary))
    target_counts = np.bincount(np.concatenate(targets), minlength=len(pairs.vocabulary))
    sides = [
        _side_letter(in_sources=MAX_SIDE_ODDS * source > target, in_targets=MAX_SIDE_ODDS * target > source)
        for source, target in zip(source_counts.tolist(), target_counts.tolist(), strict=True)
    ]
    config.token_sides = "".join(sides[: len(pairs.vocabulary.learned_tokens())])  # and none that a user has added


def _widen_statistics(config: TransloomConfig, base: TransloomConfig) -> None:
    """Widens the statistics by the base's, so that a model tuned on short strings still translates long sentences."""
    config.max_length_ratio = max(config.max_length_ratio, base.max_length_ratio)
    config.usual_source_tokens = max(config.usual_source_tokens, base.usual_source_tokens)
    if config.token_sides and base.token_sides:
        config.token_sides = "".join(
            _side_letter(in_sources=new in "sb" or old in "sb", in_targets=new in "tb" or old in "tb")
            for new, old in zip(config.token_sides, base.token_sides, strict=True)
        )


def _side_letter(in_sources: bool, in_targets: bool) -> str:
    if in_sources:
        return "b" if in_targets else "s"
    return "t" if in_targets else "-"
