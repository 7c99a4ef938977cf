"""Scoring a checkpoint with Lightning's own loops, as the commands `validate`, `test` and `predict` do."""

import logging
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from transloom.common.errors import InputError, setting
from transloom.corpus.corpus import read_split
from transloom.corpus.settings import CorpusSettings
from transloom.data.settings import DataSettings
from transloom.evaluation.scores import unseen_scores
from transloom.storage.checkpoints import provenance_of, read_checkpoint, restore_network
from transloom.storage.run_folder import RunFolder, TextPairs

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
        scores, translations = module.assessment.scores, module.assessment.translations
        if self.run:
            sources, references = data.held_out[split]
            was_seen = self.run.was_trained_on(sources, references).tolist()
            config = module.network.config
            scores |= unseen_scores(translations, [references], was_seen, config.target_lang, config.bleu_tokenize)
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

        settings = self.given.data
        settings = replace(
            settings,
            source_lang=settings.source_lang or network.config.source_lang or "",
            target_lang=settings.target_lang or network.config.target_lang or "",
        )
        data = TranslationData.from_prepared(settings, vocabulary, {split: self._pairs(split, settings)}, train=None)
        module = TranslationModule.from_network(self.given.model, network, vocabulary, provenance_of(checkpoint))
        return module, data, trainer

    def _checkpoint_path(self) -> Path:
        if self.run and self.checkpoint in (None, "best"):
            return self.run.best_checkpoint()
        if self.run and self.checkpoint == "last":
            return self.run.last
        if self.checkpoint is None:
            raise InputError(f"Name the run with {setting('run_dir')}, or a checkpoint with {setting('ckpt_path')}.")
        return Path(self.checkpoint).expanduser()

    def _pairs(self, split: str, settings: DataSettings) -> TextPairs:
        """Returns the run's own copy of the split, unless the user has named other pairs."""
        stored, split_setting = self.stored.data, setting(f"data.{split}")
        named = getattr(settings, split)
        if named and named != getattr(stored, split):
            return TextPairs(*read_split(named, split, settings))
        if settings.corpus != stored.corpus:
            return TextPairs(*read_split(settings.corpus, split, settings))
        if not self.run:
            raise InputError(
                f"This checkpoint lies in no run, so name the pairs with {split_setting} or {setting('data.corpus')}."
            )
        for name in sorted({field.name for field in fields(CorpusSettings)} - {"validation", "test"}):
            if getattr(settings, name) != getattr(stored, name):
                raise InputError(
                    f"{setting(f'data.{name}')} cannot change the pairs that the run has stored, and a split that was "
                    f"cut again could hold training pairs. Leave it out, or name other pairs with {split_setting}."
                )
        return self.run.read_split(split)
