"""The LightningDataModule: a corpus as batches for training, validation and testing."""

from functools import partial
from typing import Any, Self

from lightning.pytorch import LightningDataModule, Trainer

from transloom.common.errors import InputError
from transloom.corpus.mixture import load_mixture
from transloom.corpus.split_names import HELD_OUT
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.pairs import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.data.vocabulary import Vocabulary
from transloom.storage.run_folder import HeldOut, TextPairs
from transloom.translation.limits import SentenceTooLongError, encode_within_limit

from .arguments import current_seed, data_settings, hyperparameters
from .assessment import HeldOutBatches, read_held_out
from .automatic import Budget
from .budget import budget_of_trainer
from .module import TranslationModule
from .settings import ModelSettings
from .start import find_start, held_out_texts


class TranslationData(LightningDataModule):
    """Serves the training pairs as batches of token ids, and the held-out splits as text, which BLEU needs.

    Args:
        corpus: What `fit` takes as a corpus, or a `Dataset`, a `DatasetDict`, a DataFrame or a list of pairs.
        settings: The other `--data.NAME` flags of `fit`, such as `source_lang="en"`. `DataSettings` explains them.

    Attributes:
        train: The training pairs, with their `vocabulary`. `setup("fit")` makes them.
        held_out: The texts of the "validation" and the "test" split, for each direction.
    """

    trainer: Trainer

    def __init__(self, corpus: Any = "", **settings: Any) -> None:
        super().__init__()
        self._given = self.settings = data_settings({"corpus": corpus, **settings})
        self._is_prepared_by_run = False
        self.train: TokenizedPairs | None = None
        self.held_out: dict[str, HeldOut] = {}

    @classmethod
    def from_prepared(
        cls,
        settings: DataSettings,
        vocabulary: Vocabulary,
        held_out: dict[str, HeldOut],
        train: TokenizedPairs | None,
    ) -> Self:
        """Returns a data module for pairs that a run has prepared or stored already. It never reads the corpus."""
        data = cls(**vars(settings) | {"monolingual": None})  # that is for the run to handle
        data._is_prepared_by_run = True
        data._serve(settings, vocabulary, held_out, train)
        return data

    def setup(self, stage: str) -> None:
        """Reads, cleans and splits the corpus. For training, it also learns a tokenizer and encodes the pairs."""
        if self._is_prepared_by_run:
            return
        if stage == "fit":
            self._set_up_training()
        elif not self.held_out:
            self.held_out = _read_held_out(self._given)

    def _set_up_training(self) -> None:
        """The settings on auto depend on the model, the budget and the device too, which the Trainer knows."""
        if not self._given.corpus:
            raise InputError("To train, TranslationData needs a corpus.")
        module, model, base, budget, has_gpu = None, ModelSettings(), None, Budget(), False
        if trainer := self.trainer:
            budget, has_gpu = budget_of_trainer(trainer), trainer.strategy.root_device.type == "cuda"
            if isinstance(trainer.lightning_module, TranslationModule):
                module = trainer.lightning_module
                model, base = module.starting_point(self._given)

        start = find_start(self._given, model, base, budget, has_gpu)
        pairs = start.tokenize()
        self._serve(start.data, pairs.vocabulary, start.held_out(), pairs)
        if not trainer or trainer.is_global_zero:
            start.announce()
        if module:
            module.start_training(start, pairs)

    def _serve(
        self,
        settings: DataSettings,
        vocabulary: Vocabulary,
        held_out: dict[str, HeldOut],
        train: TokenizedPairs | None,
    ) -> None:
        for name, split in held_out.items():
            for direction, pairs in split.items():
                _refuse_overlong_sentences(name if len(split) == 1 else f"{direction} {name}", pairs, vocabulary)
        self.settings, self.held_out, self.train = settings, held_out, train
        self.save_hyperparameters(hyperparameters(settings))

    def train_dataloader(self) -> TrainingBatches:
        trainer, settings, pairs = self.trainer, self.settings, self.train
        if pairs is None:
            raise InputError('There are no training pairs yet. Call setup("fit") first, as a Trainer does.')
        directions = dict.fromkeys(source.direction for source in pairs.sources)
        augmentations = {direction: Augmentation.for_direction(direction, pairs, settings) for direction in directions}
        batches = partial(
            TrainingBatches,
            pairs,
            augmentations,
            settings.batch_tokens,
            current_seed(),
            consistency=settings.consistency,
        )
        if not trainer:
            return batches()
        return batches(
            rank=trainer.global_rank,
            world_size=trainer.world_size,
            accumulation=trainer.accumulate_grad_batches,
            for_gpu=trainer.strategy.root_device.type == "cuda",
            batches_done=lambda: trainer.fit_loop.batch_idx + 1,
            repeats_first_epoch=bool(trainer.overfit_batches),  # type: ignore[attr-defined]
        )

    def val_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("validation", self.trainer.limit_val_batches if self.trainer else None)

    def test_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("test", self.trainer.limit_test_batches if self.trainer else None)

    def predict_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("test", self.trainer.limit_predict_batches if self.trainer else None)

    def _held_out_batches(self, name: str, limit: float | None) -> HeldOutBatches:
        if name not in self.held_out:
            raise InputError(f"There is no {name} split. TranslationData needs a corpus or {name}=..., and its setup.")
        if not self.trainer:
            return HeldOutBatches(self.held_out[name])
        return HeldOutBatches(self.held_out[name], self.trainer.global_rank, self.trainer.world_size, limit)


def _read_held_out(settings: DataSettings) -> dict[str, HeldOut]:
    """Returns the held-out splits that training on this corpus would have had or, with no corpus, those given."""
    if settings.corpus:
        return held_out_texts(load_mixture(settings))
    given = {name: getattr(settings, name) for name in HELD_OUT}
    return {name: read_held_out(names, name, settings, settings.directions) for name, names in given.items() if names}


def _refuse_overlong_sentences(name: str, split: TextPairs, vocabulary: Vocabulary) -> None:
    """Refuses now what could not be scored after hours of training."""
    try:
        encode_within_limit(vocabulary, split.sources)
        encode_within_limit(vocabulary, split.targets, "target")
    except SentenceTooLongError as error:
        raise SentenceTooLongError(error.index, f"In the {name} split, pair") from None
