"""The LightningDataModule: a corpus as batches for training, validation and testing."""

from collections.abc import Iterator
from typing import NamedTuple

from lightning.pytorch import LightningDataModule, Trainer

from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.placeholders import MadeUpPlaceholders
from transloom.data.prepare import TokenizedPairs
from transloom.data.settings import DataSettings
from transloom.data.tokenizer import Vocabulary
from transloom.storage.run_folder import TextPairs
from transloom.translation.limits import SentenceTooLongError, encode_within_limit

from .budget import run_progress

HELD_OUT_BATCH_PAIRS = 1024


class HeldOutPair(NamedTuple):
    row: int  # its index in its split
    source: str
    reference: str


class HeldOutBatches:
    """One process's share of a validation or test split. All processes get as many batches, even if some are empty."""

    def __init__(self, split: TextPairs, rank: int, world_size: int) -> None:
        pairs = [HeldOutPair(row, *texts) for row, texts in enumerate(zip(*split, strict=True))]
        size = HELD_OUT_BATCH_PAIRS * world_size
        self._batches = [pairs[start : start + size][rank::world_size] for start in range(0, len(pairs), size)]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[HeldOutPair]]:
        return iter(self._batches)


class TranslationData(LightningDataModule):
    """Serves the training pairs as batches of token ids, and the held-out splits as text, which BLEU needs.

    Args:
        held_out: The "validation" and "test" splits, or the one of them that is to be scored.
        train: The training pairs. They may be left out if nothing is trained.
    """

    trainer: Trainer

    def __init__(
        self,
        settings: DataSettings,
        vocabulary: Vocabulary,
        held_out: dict[str, TextPairs],
        train: TokenizedPairs | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        for name, split in held_out.items():
            _refuse_overlong_sentences(name, split, vocabulary)
        self.settings, self.vocabulary, self.held_out, self.train, self.seed = (
            settings,
            vocabulary,
            held_out,
            train,
            seed,
        )

    def train_dataloader(self) -> TrainingBatches:
        trainer, settings, pairs = self.trainer, self.settings, self.train
        if pairs is None:
            raise ValueError("This data module was made without training pairs.")
        augmentation = Augmentation(
            self.vocabulary,
            reverse_fraction=settings.reverse_fraction,
            token_dropout=settings.token_dropout,
            consistency=settings.consistency,
            placeholder_rate=settings.placeholder_rate,
            placeholders=MadeUpPlaceholders(self.vocabulary, *pairs.sample()) if settings.placeholder_rate else None,
        )

        def progress(epoch: int, update: int) -> float:
            updates_per_epoch = trainer.num_training_batches / trainer.accumulate_grad_batches
            return run_progress(trainer, epoch * updates_per_epoch + update)

        return TrainingBatches(
            pairs,
            augmentation,
            settings.batch_tokens,
            self.seed,
            rank=trainer.global_rank,
            world_size=trainer.world_size,
            accumulation=trainer.accumulate_grad_batches,
            for_gpu=trainer.strategy.root_device.type == "cuda",
            progress=progress,
        )

    def val_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("validation")

    def test_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("test")

    def predict_dataloader(self) -> HeldOutBatches:
        return self._held_out_batches("test")

    def _held_out_batches(self, name: str) -> HeldOutBatches:
        return HeldOutBatches(self.held_out[name], self.trainer.global_rank, self.trainer.world_size)


def _refuse_overlong_sentences(name: str, split: TextPairs, vocabulary: Vocabulary) -> None:
    """Refuses now what could not be scored after hours of training."""
    try:
        encode_within_limit(vocabulary, split.sources)
        encode_within_limit(vocabulary, split.targets)
    except SentenceTooLongError as error:
        raise SentenceTooLongError(error.index, f"In the {name} split, pair") from None
