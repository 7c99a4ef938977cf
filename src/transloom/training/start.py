"""What training starts from: the corpus, any base model, and a value for every setting that was left on auto.

`transloom fit` and a user's own Trainer both come through here, so a setting has the same default under either.
"""

import logging
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from transloom.common.errors import InputError, setting
from transloom.corpus import builtin
from transloom.corpus.cache import cache_folder, cache_key
from transloom.corpus.corpus import SPLIT_NAMES
from transloom.corpus.mixture import Mixture, load_mixture
from transloom.corpus.overlap import BaseData, new_parts
from transloom.corpus.report import corpus_report, direction_sizes, short_form
from transloom.corpus.split_names import HELD_OUT
from transloom.data.direction import directions_of
from transloom.data.pairs import TokenizedPairs
from transloom.data.prepare import prepare
from transloom.data.settings import AUTO, DataSettings
from transloom.evaluation.scores import bleu_metric
from transloom.model import TransloomForConditionalGeneration
from transloom.search.policy import SearchPolicy
from transloom.storage.card import Provenance, public_name
from transloom.storage.migration import read_record
from transloom.storage.run_folder import HeldOut, TextPairs
from transloom.text.languages import list_directions

from .automatic import LARGE_BASE_PARAMETERS, Budget, Choices, choose, choose_for_large_base, with_defaults
from .base import Base, check_coverage
from .network import build_network, network_config
from .settings import ModelSettings

log = logging.getLogger(__name__)

FEW_PAIRS = 5000
TOLERATED_BLEU_LOSS = 0.5
MONOLINGUAL_LINES_PER_PAIR = 3  # synthetic pairs are at most half of a direction, so more would seldom be seen


@dataclass(frozen=True)
class Start:
    data: DataSettings  # with none left on auto
    model: ModelSettings  # likewise
    max_epochs: int | None  # the user's, or the number that suits the corpus if the user gave no budget
    given: Choices  # those three before any auto was given a value
    mixture: Mixture
    base: Base | None  # the model to fine-tune
    base_data: BaseData | None  # the sentences that the base has met, if they are known
    keeps_task: bool  # whether the base has all the directions, and so a skill to keep and a score to beat
    added_tokens: int  # if the run adds a few pairs to those that the base knows, such as corrections: their tokens

    def with_budget(self, budget: Budget, has_gpu: bool) -> "Start":
        """Returns the start with a value for each auto that suits the corpus and this budget."""
        data, model, tokens = self.given.data, self.given.model, self.mixture.estimated_tokens()
        if data.monolingual:
            most_pairs = max(map(len, self.mixture.splits("train")))
            data = with_defaults(data, max_monolingual=MONOLINGUAL_LINES_PER_PAIR * most_pairs)
        if self.base and self.base.network.num_parameters() >= LARGE_BASE_PARAMETERS:
            choices = choose_for_large_base(data, model, budget, tokens, has_gpu, self.keeps_task)
        else:
            choices = choose(data, model, budget, tokens, has_gpu, self.keeps_task, self.added_tokens)
        network_config(choices.model, self.base.network if self.base else None)
        _refuse_useless(choices.data, choices.model)
        return replace(self, **choices._asdict())

    @property
    def base_handicap(self) -> float | None:
        """The BLEU by which the new weights may fall short of the base's and still be exported. None if it is no rival.

        The base's own validation pairs cannot show what added pairs have taught, but only whether they have done harm.
        """
        if not self.keeps_task:
            return None
        return TOLERATED_BLEU_LOSS if self.added_tokens else 0.0

    @property
    def knows_base(self) -> bool:
        """Whether there is a base, and all the sentences that it was trained on are known."""
        return bool(self.base and self.base.run and self.base_data and read_record(self.base.run).knows_all_sentences())

    def tokenize(self) -> TokenizedPairs:
        """Returns the training pairs as token ids, in the base's vocabulary or in a new one."""
        with _corpus_lock(self.data):
            return prepare(self.mixture, self.data, self.base.vocabulary if self.base else None)

    def held_out(self) -> dict[str, HeldOut]:
        return held_out_texts(self.mixture)

    def build_network(self, pairs: TokenizedPairs) -> TransloomForConditionalGeneration:
        if not self.base:
            return build_network(self.model, self.data, pairs)
        shares_direction = any(map(self.base.own_direction, self.mixture.directions))
        return build_network(self.model, self.data, pairs, self.base.network, shares_direction)

    def provenance(self) -> Provenance:
        """Returns what the model card will say about the data. Call it after `tokenize`, which may drop pairs."""
        mixture, names, base_model = self.mixture, list(self.data.weights), self.model.init_from
        fingerprints = [split.fingerprint() for name in SPLIT_NAMES for split in mixture.splits(name)]
        overlap = {}
        for name in HELD_OUT:
            hashes = mixture.sentence_hashes(name)
            overlap[name] = sum(int(train.repeats(hashes).sum()) for train in mixture.splits("train"))
        return Provenance(
            corpus=", ".join(public_name(name) for name in names),
            corpus_hash=xxhash.xxh3_64_hexdigest("".join(fingerprints).encode()),
            pairs={name: sum(map(len, mixture.splits(name))) for name in SPLIT_NAMES},
            directions=direction_sizes(mixture) if len(mixture.directions) > 1 else {},
            credit=" ".join(builtin.CREDITS[name] for name in names if name in builtin.CREDITS),
            base_model=public_name(base_model) if base_model else "",
            base_license=self.base.license if self.base else {},
            overlap=overlap,
            base_overlap_unknown=bool(self.base) and not self.knows_base,
        )

    def announce(self) -> dict[str, Any]:
        """Tells the user what was found in the corpus and what was chosen for it, and returns the corpus's report."""
        report = corpus_report(self.mixture)
        log.info("%s", short_form(report))
        for warning in report["warnings"]:
            log.warning("%s", warning)
        pair_count = report["splits"]["train"]
        if pair_count < FEW_PAIRS and not self.base:
            log.warning(
                "%s training pairs are too few to learn a language from, so expect poor translations. Add pairs, or "
                "fine-tune a model with %s, such as one of Helsinki-NLP's OPUS-MT.",
                f"{pair_count:,}",
                setting("model.init_from"),
            )
        if self.base and self.base.network.config.directions:
            kept = {self.base.own_direction(direction) for direction in self.mixture.directions}
            if lost := [own for own in directions_of(self.base.network.config) if own not in kept]:
                log.warning(
                    "The base model also translates %s, which the new one will not. To keep a direction, name its "
                    "languages, and list its corpus too.",
                    list_directions(lost),
                )
        chosen = _changes("model", self.given.model, self.model) | _changes("data", self.given.data, self.data)
        if self.max_epochs != self.given.max_epochs:
            chosen = {"trainer.max_epochs": self.max_epochs} | chosen
        if chosen:
            choices = " ".join(setting(name, value) for name, value in chosen.items())
            log.info("Chosen for this corpus and device, and open to any flag: %s", choices)
        return report


def held_out_texts(mixture: Mixture) -> dict[str, HeldOut]:
    """Returns the texts of the validation and the test split."""
    return {
        name: {direction: TextPairs(*mixture.split(name, direction).texts()) for direction in mixture.directions}
        for name in HELD_OUT
    }


def find_start(data: DataSettings, model: ModelSettings, base: Base | None, budget: Budget, has_gpu: bool) -> Start:
    """Reads the corpus, and gives every auto a value: from the base model, or else by the size of the corpus."""
    if base:
        data, model = base.pass_on_settings(data, model)
    model = with_defaults(
        model,
        beam_size=SearchPolicy.beam_size,
        length_penalty=SearchPolicy.length_penalty,
        length_offset=SearchPolicy.length_offset,
    )

    # What can be refused without the corpus is refused before it is read.
    for direction in data.directions:
        bleu_metric(direction.target, model.bleu_tokenize)
    data.monolingual_files()
    _refuse_contradictions(data, model, base)
    base_network = base.network if base else None
    has_sizes = model.d_model is not None and model.num_heads is not None
    network_config(model if has_sizes else replace(model, d_model=AUTO, num_heads=AUTO), base_network)
    if model.schedule == "linear" and budget.is_endless:
        raise InputError(
            f"The linear schedule needs a budget to fit. Give {setting('trainer.max_epochs')}, "
            f"{setting('trainer.max_steps')} or {setting('trainer.max_time')}, or "
            f"{setting('model.schedule', 'inverse_sqrt')}."
        )
    if data.monolingual and budget.is_endless:
        raise InputError(f"{setting('data.monolingual')} is translated in the middle of a run, so that needs a budget.")

    # What the base has met stays out of the held-out splits, even if the new run translates the other way.
    base_data = base.known_sentences(data) if base else None
    with _corpus_lock(data):
        mixture = load_mixture(data, base_data)
    if base:
        base = base.for_mixture(mixture)
    if base and base.vocabulary.is_published:
        for direction in mixture.directions:
            check_coverage(mixture.split("train", direction), base.vocabulary)
    keeps_task = base is not None and all(map(base.own_direction, mixture.directions))
    given = Choices(data, model, budget.epochs)
    added_tokens = _added_tokens(mixture, base_data) if keeps_task and base_data else 0
    return Start(*given, given, mixture, base, base_data, keeps_task, added_tokens).with_budget(budget, has_gpu)


def _added_tokens(mixture: Mixture, base: BaseData) -> int:
    """Returns the tokens of the files that are new to the base, if the other files and the validation are not."""
    trains = mixture.splits("train")
    added = [new_parts(train, base) for train in trains]
    was_validated = np.concatenate([split.repeats(base.validated) for split in mixture.splits("validation")])
    if 2 * sum(map(len, added)) > sum(map(len, trains)) or was_validated.mean() < 0.5:
        return 0
    return sum(pairs.estimated_tokens() for pairs in added if len(pairs))


def _refuse_contradictions(data: DataSettings, model: ModelSettings, base: Base | None) -> None:
    if model.freeze_embeddings and not base:
        raise InputError(f"{setting('model.freeze_embeddings')} needs a base model: {setting('model.init_from')}.")
    # A published model cannot learn placeholders. It gets such codes as text, or as stand-ins.
    if data.protect and data.placeholder_rate == 0 and not (base and base.vocabulary.is_published):
        raise InputError(
            f"The codes that a model protects (here {data.protect[0]!r}) go through it as placeholders, so it must "
            f"learn those. Give {setting('data.placeholder_rate', 0.05)}."
        )


def _refuse_useless(data: DataSettings, model: ModelSettings) -> None:
    if model.label_smoothing == 1:
        raise InputError(f"With {setting('model.label_smoothing', 1)}, every token is as right as any other.")
    if data.consistency and not model.dropout:
        raise InputError(
            f"{setting('data.consistency')} compares two copies of a pair, which differ only if "
            f"{setting('model.dropout')} is above 0."
        )


def _changes(section: str, before: Any, after: Any) -> dict[str, Any]:
    """Returns the settings that differ between two dataclasses, by their full names."""
    return {f"{section}.{name}": value for name, value in asdict(after).items() if value != getattr(before, name)}


def _corpus_lock(data: DataSettings) -> FileLock:
    """Returns a lock for work on a corpus. The first process to get it does the work, and the others find it cached."""
    return FileLock(cache_folder() / f"{cache_key(data.corpus)}.lock")
