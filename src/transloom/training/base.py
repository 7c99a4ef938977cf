"""The model that a run fine-tunes, and what the run inherits from it."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import xxhash

from transloom.common.errors import InputError, setting
from transloom.common.files import File
from transloom.corpus.hashes import sentence_hashes
from transloom.corpus.overlap import BaseData
from transloom.corpus.parts import Part
from transloom.corpus.readers.pair import Pair
from transloom.corpus.split_names import HELD_OUT
from transloom.corpus.splits import Split
from transloom.data.direction import nearest_direction, tagged_for
from transloom.data.marian_vocabulary import split_language_tag
from transloom.data.settings import DataSettings
from transloom.data.vocabulary import Side, Vocabulary
from transloom.model import TransloomConfig, TransloomForConditionalGeneration
from transloom.search.policy import SearchPolicy
from transloom.storage.card import license_of, read_card
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.loading import load_network, opening_model
from transloom.storage.run_folder import RunFolder, read_hashes
from transloom.text.languages import language_code, language_of_country

from .automatic import with_defaults
from .settings import ARCHITECTURE, ModelSettings

log = logging.getLogger(__name__)

# These rely on the reserved tokens of our own vocabulary, or on the way in which it cuts words.
_NEED_OUR_VOCABULARY = ("placeholder_rate", "noise_rate")
# With a larger share of unknown tokens on a side, a vocabulary is not one for that language.
MAX_UNKNOWN_SHARE = 0.2
COVERAGE_SAMPLE_PAIRS = 2000


@dataclass(frozen=True)
class Base:
    network: TransloomForConditionalGeneration
    vocabulary: Vocabulary
    run: RunFolder | None  # None for a model folder or checkpoint that lies in no run
    files: list[Path]  # the local files that hold its tokenizer, which spells words of its corpus
    license: dict[str, str] = field(default_factory=dict)  # as its card's header has it

    @classmethod
    def load(cls, name: str, trust_remote_code: bool = False) -> "Base":
        """Loads a model folder, a run, a checkpoint or a model on the Hub."""
        path = Path(name).expanduser()
        if path.is_file():
            checkpoint = read_checkpoint(path)
            network, vocabulary = restore_network(checkpoint, trust_remote_code)
            license_fields = provenance_of(checkpoint).base_license
        else:
            with opening_model(name, trust_remote_code) as stored:
                network, vocabulary = load_network(stored)
                license_fields = license_of(read_card(stored.location))
        folders = path, RunFolder(path).model
        candidates = [path, *(folder / file for folder in folders for file in ("tokenizer.json", "vocab.json"))]
        files = [file for file in candidates if file.is_file()]
        return cls(network, vocabulary, RunFolder.around(path), files, license_fields)

    def with_language_tag(self, data: DataSettings) -> "Base":
        """Returns the base with the language tag of the new run's target, if it has one."""
        vocabulary = tagged_for(data.target_lang, self.vocabulary)
        if vocabulary.language_tags and not vocabulary.language_tag and not self.has_direction(data):
            tags = " ".join(sorted(vocabulary.language_tags))
            log.warning(
                "The base model has no tag for %s, so it is trained without one. It has %s", data.target_lang, tags
            )
        return replace(self, vocabulary=vocabulary)

    def has_direction(self, data: DataSettings) -> bool:
        """Whether the new run has the base's task, and so should keep what the base can do."""
        config, _ = nearest_direction(self.network.config, self.vocabulary, data.source_lang, data.target_lang)
        return _languages(config) == _languages(data)

    def pass_on_settings(self, data: DataSettings, model: ModelSettings) -> tuple[DataSettings, ModelSettings]:
        """Returns the new run's settings with the base's sizes and, if it has the same task, the base's defaults."""
        config = self.network.config
        sizes = {name: getattr(config, name) for name in ARCHITECTURE}
        for name, size in sizes.items():
            _warn_if_ignored(f"model.{name}", getattr(model, name), getattr(ModelSettings, name), size)
        _warn_if_ignored("data.vocab_size", data.vocab_size, DataSettings.vocab_size, config.vocab_size)
        data, model = replace(data, vocab_size=config.vocab_size), replace(model, **sizes)
        data = replace(data, protect=list(dict.fromkeys([*(config.protected_patterns or []), *data.protect])))
        if self.vocabulary.is_published:
            for name in _NEED_OUR_VOCABULARY:
                if getattr(data, name):
                    log.warning("%s is ignored: a Marian vocabulary cannot take it.", setting(f"data.{name}"))
            data = replace(data, **dict.fromkeys(_NEED_OUR_VOCABULARY, 0.0))  # type: ignore[arg-type]
        if not self.has_direction(data):
            return data, model

        policy = SearchPolicy.of_model(config, self.network.generation_config, self.vocabulary)
        model = with_defaults(
            model,
            beam_size=policy.beam_size,
            length_penalty=policy.length_penalty,
            length_offset=policy.length_offset,
            bleu_tokenize=config.bleu_tokenize,
        )
        if not self.vocabulary.placeholder_ids and not data.protect:
            data = with_defaults(data, placeholder_rate=0.0)  # a gentle run could not teach them
        return data, model

    def known_sentences(self, data: DataSettings) -> BaseData | None:
        """Returns the sentences that the base has met, if its run is at hand and has the same two languages."""
        run = self.run
        if not run or sorted(_languages(self.network.config)) != sorted(_languages(data)):
            return None
        validation, test = run.read_split("validation"), run.read_split("test")
        validated = sentence_hashes(validation.sources + validation.targets)
        tested = sentence_hashes(test.sources + test.targets)
        if run.base_test_hashes.exists():  # the base was itself fine-tuned
            tested = np.concatenate([tested, read_hashes(run.base_test_hashes)])
        held_out = {name: _split_as_part(run, name, swap_sides=not self.has_direction(data)) for name in HELD_OUT}
        return BaseData(read_hashes(run.trained_hashes), tested, validated, held_out)

    def weights_hash(self) -> str:
        digest = xxhash.xxh3_64()
        for weight in self.network.parameters():
            digest.update(weight.detach().float().numpy().tobytes())
        return digest.hexdigest()


def check_coverage(train: Split, vocabulary: Vocabulary) -> None:
    """Names the characters that a published vocabulary cannot spell, and refuses one that lacks the whole script."""
    stride = max(1, len(train) // COVERAGE_SAMPLE_PAIRS)
    sample = Split(train.origin, train.rows[::stride])
    sides: tuple[Side, Side] = ("source", "target")
    for side, texts in zip(sides, sample.texts(), strict=True):
        texts = [split_language_tag(text, vocabulary)[1] for text in texts]
        counts = Counter(character for text in texts for character in text if not character.isspace())
        unknown: Counter[str] = Counter()
        for character, ids in zip(counts, vocabulary.encode(list(counts), side), strict=True):
            if vocabulary.unknown_id in ids:
                unknown[character] = counts[character]
        if not unknown:
            continue
        examples = " ".join(character for character, _ in unknown.most_common(10))
        finding = f"The base model's vocabulary lacks characters in the {side}s, such as {examples}"
        finding += f" ({unknown.total():,} of {counts.total():,} in a sample)"
        if unknown.total() / counts.total() > MAX_UNKNOWN_SHARE:
            raise InputError(f"{finding}. Check the direction, or choose a base model whose {side}s have this script.")
        log.warning("%s. Training cannot add them.", finding)


def _warn_if_ignored(name: str, given: object, default: object, inherited: object) -> None:
    if given not in (default, inherited):
        log.warning("%s is ignored: %s has %s.", setting(name), setting("model.init_from"), inherited)


def _languages(owner: TransloomConfig | DataSettings) -> list[str]:
    """Returns the source and the target language, in one spelling. A model may have been labelled `cn` for `zh`."""
    labels = [owner.source_lang or "", owner.target_lang or ""]
    return [language_code(label) or language_of_country(label) or label for label in labels]


def _split_as_part(run: RunFolder, name: str, swap_sides: bool) -> Part:
    """Returns a split that a run has stored in the form of a corpus's file, so that the new run can read it."""
    sources, targets = run.read_split(name)
    if swap_sides:
        sources, targets = targets, sources
    pairs = [Pair(*texts, line) for line, texts in enumerate(zip(sources, targets, strict=True), start=1)]
    path = run.split(name)
    fingerprint = partial(File(path).fingerprint, f"swapped {swap_sides}")
    return Part(str(path), fingerprint, lambda: iter(pairs), (path,))
