"""The network that a run starts from: new, or a trained one to fine-tune."""

import logging
from pathlib import Path

from transformers import GenerationConfig, PreTrainedTokenizerFast

from transloom.data.prepare import Prepared
from transloom.data.settings import DataSettings
from transloom.decoding.loading import load_model
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.text.errors import InputError
from transloom.text.tokens import NEVER_GENERATED

from .checkpoint_file import read_checkpoint, restore_network
from .settings import ARCHITECTURE, ModelSettings

log = logging.getLogger(__name__)


def load_base(name: str) -> tuple[TransloomForConditionalGeneration, PreTrainedTokenizerFast]:
    path = Path(name).expanduser()
    return restore_network(read_checkpoint(path)) if path.is_file() else load_model(name)


def check_network(settings: ModelSettings, data: DataSettings, base: TransloomConfig | None) -> None:
    """So that a bad size is refused before the corpus is read."""
    for name in ARCHITECTURE if base else ():
        if getattr(settings, name) not in (getattr(ModelSettings, name), getattr(base, name)):
            log.warning("--model.%s is ignored: --model.init_from has %s.", name, getattr(base, name))
    network_config(settings, data, base)


def network_config(settings: ModelSettings, data: DataSettings, base: TransloomConfig | None) -> TransloomConfig:
    try:
        return TransloomConfig(
            **{name: getattr(base or settings, name) for name in ARCHITECTURE},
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
    config: TransloomConfig, settings: ModelSettings, data: Prepared, base: TransloomForConditionalGeneration | None
) -> TransloomForConditionalGeneration:
    config.vocab_size = base.config.vocab_size if base else len(data.tokenizer)
    config.max_length_ratio, config.token_sides = data.max_length_ratio(), data.token_sides()
    config.usual_source_tokens = data.usual_source_tokens()
    network = TransloomForConditionalGeneration(config)
    # The ids come from its own tokenizer, and checking them would wait for a GPU at every step.
    network.encoder.embedding.check_ids = network.decoder.embedding.check_ids = False
    if base:
        network.load_state_dict(base.state_dict())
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
