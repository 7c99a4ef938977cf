"""The network that a run starts from: new, or a trained one to fine-tune."""

from transformers import GenerationConfig

from transloom.common.errors import InputError
from transloom.data.prepare import TOKEN_SIDES, Prepared
from transloom.data.settings import DataSettings
from transloom.data.tokens import NEVER_GENERATED
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from .base import Base
from .settings import ARCHITECTURE, ModelSettings


def network_config(settings: ModelSettings, data: DataSettings) -> TransloomConfig:
    try:
        return TransloomConfig(
            **{name: getattr(settings, name) for name in ARCHITECTURE},
            dropout=settings.dropout,
            source_lang=data.source_lang,
            target_lang=data.target_lang,
            bleu_tokenize=settings.bleu_tokenize,
            carries_placeholders=data.placeholder_rate > 0,
            length_offset=settings.length_offset,
        )
    except ValueError as error:
        raise InputError(str(error)) from error


def build_network(
    settings: ModelSettings, data_settings: DataSettings, data: Prepared, base: Base | None
) -> TransloomForConditionalGeneration:
    config = network_config(settings, data_settings)
    config.vocab_size = base.network.config.vocab_size if base else len(data.tokenizer)
    config.max_length_ratio, config.token_sides = data.max_length_ratio(), data.token_sides()
    config.usual_source_tokens = data.usual_source_tokens()
    if base and base.has_direction(data_settings):
        _keep_statistics(config, base.network.config)
    network = TransloomForConditionalGeneration(config)
    if base:
        network.load_state_dict(base.network.state_dict())
    network.generation_config = GenerationConfig(
        pad_token_id=config.pad_token_id,
        decoder_start_token_id=config.decoder_start_token_id,
        eos_token_id=config.eos_token_id,
        num_beams=settings.beam_size,
        # transformers refuses to save a length penalty for greedy search.
        length_penalty=settings.length_penalty if settings.beam_size > 1 else None,
        max_length=config.max_translation_length(max(256, int(data.source_lengths.max()))),
        begin_suppress_tokens=[config.eos_token_id],
        suppress_tokens=NEVER_GENERATED,
    )
    return network


def _keep_statistics(config: TransloomConfig, base: TransloomConfig) -> None:
    """A model that is tuned on short strings can still translate the sentences that its base could."""
    config.max_length_ratio = max(config.max_length_ratio, base.max_length_ratio)
    config.usual_source_tokens = max(config.usual_source_tokens, base.usual_source_tokens)
    if config.token_sides and base.token_sides:
        letters = zip(config.token_sides, base.token_sides, strict=True)
        config.token_sides = "".join(
            TOKEN_SIDES[TOKEN_SIDES.index(own) | TOKEN_SIDES.index(other)] for own, other in letters
        )


def ready_to_train(network: TransloomForConditionalGeneration) -> TransloomForConditionalGeneration:
    # The ids come from its own tokenizer, and checking them would wait for a GPU at every step.
    network.encoder.embedding.check_ids = network.decoder.embedding.check_ids = False
    return network.train()
