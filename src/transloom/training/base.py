"""The model that a run fine-tunes, and what the run inherits from it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from transformers import PreTrainedTokenizerFast

from transloom.data.cleaning import sentence_hashes
from transloom.data.corpus import HELD_OUT, BaseData
from transloom.data.files import File
from transloom.data.formats import Part
from transloom.data.readers.pair import Pair
from transloom.data.settings import DataSettings
from transloom.decoding.loading import load_model
from transloom.decoding.translator import search_settings
from transloom.model import TransloomForConditionalGeneration
from transloom.text.languages import language_code

from .checkpoint_file import read_checkpoint, restore_network
from .flags import Flags
from .run_folder import RunFolder, read_hashes
from .settings import ARCHITECTURE


@dataclass
class Base:
    network: TransloomForConditionalGeneration
    tokenizer: PreTrainedTokenizerFast
    run: RunFolder | None  # None for a model folder or checkpoint that lies in no run

    def sizes(self) -> Flags:
        """Returns the settings that the weights decide, whatever the flags say."""
        config = self.network.config
        sizes = {f"--model.{name}": getattr(config, name) for name in ARCHITECTURE}
        return sizes | {"--data.vocab_size": config.vocab_size}

    def has_direction(self, settings: DataSettings) -> bool:
        """Whether the new run has the base's task, and so should keep what the base can do."""
        config = self.network.config
        labels = [(config.source_lang, settings.source_lang), (config.target_lang, settings.target_lang)]
        return all((language_code(one) or one) == (language_code(other) or other) for one, other in labels)

    def defaults(self) -> Flags:
        """Returns the settings that a run of the same direction takes from the base, unless flags give them."""
        config = self.network.config
        beam_size, length_penalty = search_settings(self.network.generation_config)
        defaults = {
            "--model.beam_size": beam_size,
            "--model.length_penalty": length_penalty,
            "--model.length_offset": config.length_offset,
            "--model.bleu_tokenize": config.bleu_tokenize,
        }
        if not config.carries_placeholders:
            defaults["--data.placeholder_rate"] = 0.0  # a gentle run could not teach them
        return defaults


def load_base(name: str) -> Base:
    path = Path(name).expanduser()
    network, tokenizer = restore_network(read_checkpoint(path)) if path.is_file() else load_model(name)
    return Base(network, tokenizer, RunFolder.around(path))


def data_of(run: RunFolder) -> BaseData:
    """Returns the sentences that a run's model has met."""
    validated, tested = (sentence_hashes(text for side in run.read_split(name) for text in side) for name in HELD_OUT)
    if run.base_test_hashes.exists():  # it was itself fine-tuned
        tested = np.concatenate([tested, read_hashes(run.base_test_hashes)])
    return BaseData(read_hashes(run.trained_hashes), tested, validated, {name: _part(run, name) for name in HELD_OUT})


def _part(run: RunFolder, name: str) -> Part:
    path = run.split(name)
    pairs = [Pair(*pair, line) for line, pair in enumerate(zip(*run.read_split(name), strict=True), start=1)]
    return Part(str(path), File(path).fingerprint, partial(iter, pairs), (path,))
