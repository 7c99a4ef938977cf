"""Scoring a checkpoint with Lightning's own loops, as the commands `validate`, `test` and `predict` do."""

import logging
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from transloom.common.errors import InputError, setting
from transloom.corpus.settings import CorpusSettings
from transloom.data.direction import directions_of
from transloom.data.settings import DataSettings
from transloom.evaluation.scores import unseen_scores
from transloom.model import TransloomConfig
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.run_folder import HeldOut, RunFolder
from transloom.text.languages import Direction, directions_matching, list_directions

from ..assessment import read_held_out
from ..datamodule import TranslationData
from ..module import TranslationModule
from ..network import apply_settings, named_class
from .settings import RunSettings
from .trainer import build_trainer


@dataclass(frozen=True)
class Scoring:
    """A request to score a checkpoint.

    Attributes:
        run: The run that the checkpoint belongs to, if that is known.
        checkpoint: A path, "best" or "last". The default is the run's best.
        stored: The settings that the run was trained with.
        given: The same, with the user's changes.
    """

    run: RunFolder | None
    checkpoint: str | None
    stored: RunSettings
    given: RunSettings

    def scores(self, split: str) -> dict[str, Any] | None:
        """Returns the scores on the "validation" or the "test" split. Only the first process gets them."""
        module, data, trainer = self._build(split)
        loop = trainer.validate if split == "validation" else trainer.test
        loop(module, datamodule=data, verbose=False)
        if not trainer.is_global_zero:
            return None
        scores, remaining = module.assessment.scores, iter(module.assessment.translations)
        if self.run:
            config = module.network.config
            for direction, (sources, references) in data.held_out[split].items():
                own_scores = scores["directions"][str(direction)] if "directions" in scores else scores
                translations, lang = list(islice(remaining, len(sources))), config.target_lang or direction.target
                was_seen = self.run.was_trained_on(sources, references).tolist()
                own_scores |= unseen_scores(translations, [references], was_seen, lang, config.bleu_tokenize)
        return scores

    def translations(self) -> list[str]:
        """Returns the translations of the test split."""
        module, data, trainer = self._build("test")
        if trainer.world_size > 1:
            raise InputError(f"predict prints in order, so it runs in one process. Drop {setting('trainer.devices')}.")
        return [line for batch in trainer.predict(module, datamodule=data) or [] for line in batch]

    def _build(self, split: str) -> tuple[TranslationModule, TranslationData, Trainer]:
        trainer = build_trainer(self.given.trainer, enable_progress_bar=False, enable_checkpointing=False)
        if not trainer.is_global_zero:
            logging.getLogger("transloom").setLevel(logging.ERROR)
        checkpoint = read_checkpoint(self._checkpoint_path())
        network, vocabulary = restore_network(checkpoint, self.given.trust_remote_code, named_class(self.given.model))
        apply_settings(network, self.given.model)

        directions = self._directions(network.config)
        sources, targets = (list(languages) for languages in zip(*directions, strict=True))
        settings = replace(self.given.data, source_lang=sources, target_lang=targets)
        pairs = self._pairs(split, settings, directions, has_several=bool(network.config.directions))
        data = TranslationData.from_prepared(settings, vocabulary, {split: pairs}, train=None)
        module = TranslationModule.from_network(self.given.model, network, vocabulary, provenance_of(checkpoint))
        return module, data, trainer

    def _directions(self, config: TransloomConfig) -> list[Direction]:
        """Returns the directions to score. The settings choose among a model's several, or relabel its only one."""
        own, data = directions_of(config), self.given.data
        if not config.directions:
            [(source, target)] = own
            if len(data.directions) > 1:  # the run asked for more directions than its corpus had
                return own
            return [Direction(str(data.source_lang or source), str(data.target_lang or target))]
        asked = {match for direction in data.directions for match in directions_matching(own, *direction)}
        if not asked:
            raise InputError(f"This model translates only {list_directions(own)}.")
        return [direction for direction in own if direction in asked]

    def _checkpoint_path(self) -> Path:
        if self.run and self.checkpoint in (None, "best"):
            return self.run.best_checkpoint()
        if self.run and self.checkpoint == "last":
            return self.run.last
        if self.checkpoint is None:
            raise InputError(f"Name the run with {setting('run_dir')}, or a checkpoint with {setting('ckpt_path')}.")
        return Path(self.checkpoint).expanduser()

    def _pairs(self, split: str, settings: DataSettings, directions: list[Direction], has_several: bool) -> HeldOut:
        """Returns the run's own copy of the split, unless the user has named other pairs."""
        stored, split_setting = self.stored.data, setting(f"data.{split}")
        named = getattr(settings, split)
        if named and named != getattr(stored, split):
            return read_held_out(named, split, settings, directions)
        if settings.corpus != stored.corpus:
            return read_held_out(settings.corpus_names, split, settings, directions)
        if not self.run:
            raise InputError(
                f"This checkpoint lies in no run, so name the pairs with {split_setting} or {setting('data.corpus')}."
            )
        free_to_change = {"validation", "test", "source_lang", "target_lang"} if has_several else {"validation", "test"}
        for name in sorted(
            {field.name for field in fields(CorpusSettings)} - free_to_change - {"all_langs", "is_glossary"}
        ):
            if getattr(self.given.data, name) != getattr(stored, name):
                raise InputError(
                    f"{setting(f'data.{name}')} cannot change the pairs that the run has stored, and a split that was "
                    f"cut again could hold training pairs. Leave it out, or name other pairs with {split_setting}."
                )
        return self.run.read_held_out(split, directions)
