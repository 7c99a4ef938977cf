"""The network that a run starts from, and the facts about the corpus that it stores in its config."""

import numpy as np
from transformers import GenerationConfig

from transloom.common.errors import InputError
from transloom.data.prepare import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.policy import LENGTH_SLACK, length_limit

from .settings import ARCHITECTURE, ModelSettings

# The length statistics cover this share of the training pairs, and never fall below these values.
COVERED_SHARE, MIN_LENGTH_RATIO, MIN_USUAL_TOKENS = 0.999, 2.0, 20
# A token belongs to a side that has at least a tenth of its uses. Names stray into both languages.
MAX_SIDE_ODDS = 9


def network_config(settings: ModelSettings) -> TransloomConfig:
    """Returns a config with the architecture that the settings give, or refuses one that cannot be built."""
    given = {name: getattr(settings, name) for name in (*ARCHITECTURE, "dropout", "length_offset", "bleu_tokenize")}
    try:
        return TransloomConfig(**{name: value for name, value in given.items() if value is not None})
    except ValueError as error:
        raise InputError(str(error)) from error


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
    config, vocabulary = network_config(settings), pairs.vocabulary
    config.vocab_size = base.config.vocab_size if base else len(vocabulary)
    config.pad_token_id = vocabulary.pad_id
    config.decoder_start_token_id = vocabulary.start_id
    config.eos_token_id = vocabulary.end_id
    config.carries_placeholders = bool(vocabulary.placeholder_ids)
    config.protected_patterns = data_settings.protect or None
    config.source_lang, config.target_lang = data_settings.source_lang, data_settings.target_lang
    _add_statistics(config, pairs)
    if base and keeps_task:
        _widen_statistics(config, base.config)

    network = TransloomForConditionalGeneration(config)
    if base:
        network.load_state_dict(base.state_dict())
    network.generation_config = GenerationConfig(
        pad_token_id=vocabulary.pad_id,
        decoder_start_token_id=vocabulary.start_id,
        eos_token_id=vocabulary.end_id,
        num_beams=settings.beam_size,
        # transformers refuses to save a length penalty for greedy search.
        length_penalty=settings.length_penalty if settings.beam_size > 1 else None,
        max_length=length_limit(max(256, int(pairs.source_lengths.max())), config.max_length_ratio),
        begin_suppress_tokens=[vocabulary.end_id],
        suppress_tokens=vocabulary.banned_ids,
    )
    return network


def _add_statistics(config: TransloomConfig, pairs: TokenizedPairs) -> None:
    """Fills in the config's facts about the training pairs. `TransloomConfig` says what each is for."""
    ratios = (pairs.target_lengths - LENGTH_SLACK) / pairs.source_lengths
    config.max_length_ratio = round(max(MIN_LENGTH_RATIO, float(np.quantile(ratios, COVERED_SHARE))), 2)
    config.usual_source_tokens = max(MIN_USUAL_TOKENS, int(np.quantile(pairs.source_lengths, COVERED_SHARE)))

    sources, targets = pairs.sample()
    source_counts = np.bincount(np.concatenate(sources), minlength=len(pairs.vocabulary))
    target_counts = np.bincount(np.concatenate(targets), minlength=len(pairs.vocabulary))
    config.token_sides = "".join(
        _side_letter(in_sources=MAX_SIDE_ODDS * source > target, in_targets=MAX_SIDE_ODDS * target > source)
        for source, target in zip(source_counts.tolist(), target_counts.tolist(), strict=True)
    )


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
