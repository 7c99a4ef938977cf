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
from transloom.corpus.mixture import Mixture
from transloom.corpus.overlap import BaseData
from transloom.corpus.parts import Part
from transloom.corpus.readers.pair import Pair
from transloom.corpus.split_names import HELD_OUT
from transloom.corpus.splits import Split
from transloom.data.direction import directions_of, nearest_direction, new_tag, tagged_for
from transloom.data.prepare import languages_to_tag, sample_texts
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import BpeVocabulary, with_more_tokens
from transloom.data.vocabulary import Side, Vocabulary, split_language_tag
from transloom.model import TransloomForConditionalGeneration
from transloom.search.policy import SearchPolicy
from transloom.storage.card import license_of, read_card
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.loading import opening_model
from transloom.storage.networks import load_network
from transloom.storage.run_folder import RunFolder, read_hashes
from transloom.text.languages import Direction, language_code, language_of_country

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

    @property
    def language_codes(self) -> set[str]:
        """The languages that it reads or writes."""
        return {code for direction in directions_of(self.network.config) for code in _codes(direction)}

    def own_direction(self, direction: Direction) -> Direction | None:
        """Returns the base's labels for a direction of the new run, or None if it does not translate that way."""
        config = self.network.config
        if not config.directions:
            config, _ = nearest_direction(config, self.vocabulary, *direction)
        return next((own for own in directions_of(config) if _codes(own) == _codes(direction)), None)

    def for_mixture(self, mixture: Mixture) -> "Base":
        """Returns the base with the tags that a new run's targets need, and the characters of any new language."""
        vocabulary, own_directions = self.vocabulary, directions_of(self.network.config)
        targets = dict.fromkeys(direction.target for direction in mixture.directions)
        untagged = [lang for lang in targets if not tagged_for(lang, vocabulary).language_tag]
        if not isinstance(vocabulary, BpeVocabulary):
            self._check_published_tags(mixture, untagged)
            return self

        languages = languages_to_tag(mixture)
        if len({direction.target for direction in own_directions}) > 1:  # then no language goes without a tag
            languages += untagged
        tags = [new_tag(lang) for lang in dict.fromkeys(languages) if not tagged_for(lang, vocabulary).language_tag]
        has_new_language = not all(
            self.language_codes.issuperset(_codes(direction)) for direction in mixture.directions
        )
        grown = with_more_tokens(vocabulary, tags, sample_texts(mixture) if has_new_language else [])
        if new_tokens := len(grown) - len(vocabulary):
            log.info("The base model gains %d language tags and %d characters.", len(tags), new_tokens - len(tags))
        return replace(self, vocabulary=grown)

    def _check_published_tags(self, mixture: Mixture, untagged: list[str]) -> None:
        tags = " ".join(sorted(self.vocabulary.language_tags)) or "none"
        if untagged and len({direction.target for direction in mixture.directions}) > 1:
            raise InputError(
                f"To write several languages, a published model needs a tag for each, and this one has none for "
                f"{untagged[0]}. Its tags: {tags}."
            )
        if untagged and self.vocabulary.language_tags and not self.own_direction(mixture.directions[0]):
            log.warning("The base model has no tag for %s, so it is trained without one. It has %s", untagged[0], tags)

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
            if data.monolingual:
                raise InputError(
                    f"{setting('data.monolingual')} needs one of our own vocabularies. For a published model, "
                    "translate the text with a model of the other direction, and give those pairs as a further corpus."
                )
            for name in _NEED_OUR_VOCABULARY:
                if getattr(data, name):
                    log.warning("%s is ignored: a Marian vocabulary cannot take it.", setting(f"data.{name}"))
            data = replace(data, **dict.fromkeys(_NEED_OUR_VOCABULARY, 0.0))  # type: ignore[arg-type]
        if not any(map(self.own_direction, data.directions)):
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
        """Returns the sentences that the base has met, if its run is at hand and shares a language with the new one."""
        run, own_directions = self.run, directions_of(self.network.config)
        if not run or all(self.language_codes.isdisjoint(_codes(direction)) for direction in data.directions):
            return None
        validation, test = run.read_split("validation"), run.read_split("test")
        validated = sentence_hashes(validation.sources + validation.targets)
        tested = sentence_hashes(test.sources + test.targets)
        if run.base_test_hashes.exists():  # the base was itself fine-tuned
            tested = np.concatenate([tested, read_hashes(run.base_test_hashes)])
        held_out = {}
        for pair in data.language_pairs:
            for own in own_directions:
                if sorted(_codes(own)) == sorted(_codes(pair)):
                    swaps = _codes(own) != _codes(pair)
                    held_out[pair] = {name: _split_as_part(run, name, own, swaps) for name in HELD_OUT}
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


def _codes(direction: Direction) -> list[str]:
    """Returns the source and the target language, in one spelling. A model may have been labelled `cn` for `zh`."""
    return [language_code(label) or language_of_country(label) or label for label in direction]


def _split_as_part(run: RunFolder, name: str, direction: Direction, swap_sides: bool) -> Part:
    """Returns a split that a run has stored in the form of a corpus's file, so that the new run can read it."""
    sources, targets = run.read_split(name, direction)
    if swap_sides:
        sources, targets = targets, sources
    pairs = [Pair(*texts, line) for line, texts in enumerate(zip(sources, targets, strict=True), start=1)]
    path = run.split(name)
    fingerprint = partial(File(path).fingerprint, f"{direction} swapped {swap_sides}")
    return Part(str(path), fingerprint, lambda: iter(pairs), (path,))
