"""The model that a run fine-tunes, and what the run inherits from it."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from transformers import PreTrainedTokenizerFast

from transloom.common.files import File
from transloom.corpus.corpus import HELD_OUT, BaseData
from transloom.corpus.formats import Part
from transloom.corpus.hashes import sentence_hashes
from transloom.corpus.readers.pair import Pair
from transloom.data.settings import DataSettings
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.storage.checkpoints import read_checkpoint, restore_network
from transloom.storage.loading import load_model
from transloom.storage.run_folder import RunFolder, read_hashes
from transloom.text.languages import language_code, language_of_country
from transloom.translation.translator import search_settings

from .flags import Flags
from .settings import ARCHITECTURE


@dataclass
class Base:
    network: TransloomForConditionalGeneration
    tokenizer: PreTrainedTokenizerFast
    run: RunFolder | None  # None for a model folder or checkpoint that lies in no run
    files: list[Path]  # those on this machine that hold its tokenizer

    def sizes(self) -> Flags:
        """Returns the settings that the weights decide, whatever the flags say."""
        config = self.network.config
        sizes = {f"--model.{name}": getattr(config, name) for name in ARCHITECTURE}
        return sizes | {"--data.vocab_size": config.vocab_size}

    def has_direction(self, settings: DataSettings) -> bool:
        """Whether the new run has the base's task, and so should keep what the base can do."""
        return _languages(self.network.config) == _languages(settings)

    def data(self, settings: DataSettings) -> BaseData | None:
        """Returns the sentences that the base has met, if its run is at hand and has the same two languages."""
        run = self.run
        if not run or sorted(_languages(self.network.config)) != sorted(_languages(settings)):
            return None
        validated, tested = (sentence_hashes(chain(*run.read_split(name))) for name in HELD_OUT)
        if run.base_test_hashes.exists():  # it was itself fine-tuned
            tested = np.concatenate([tested, read_hashes(run.base_test_hashes)])
        held_out = {name: _part(run, name, turned=not self.has_direction(settings)) for name in HELD_OUT}
        return BaseData(read_hashes(run.trained_hashes), tested, validated, held_out)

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
    files = [file for file in (path, path / "tokenizer.json", path / "model" / "tokenizer.json") if file.is_file()]
    return Base(network, tokenizer, RunFolder.around(path), files)


def _languages(owner: TransloomConfig | DataSettings) -> list[str]:
    """Returns the source and the target, in one spelling. A model may have been labelled `cn` for `zh`."""
    labels = [owner.source_lang or "", owner.target_lang or ""]
    return [language_code(label) or language_of_country(label) or label for label in labels]


def _part(run: RunFolder, name: str, turned: bool) -> Part:
    sides = run.read_split(name)
    rows = zip(*(sides[::-1] if turned else sides), strict=True)
    pairs = [Pair(source, target, line) for line, (source, target) in enumerate(rows, start=1)]
    path = run.split(name)
    return Part(str(path), partial(File(path).fingerprint, f"turned {turned}"), partial(iter, pairs), (path,))
