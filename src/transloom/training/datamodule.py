"""The LightningDataModule: a corpus as batches."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
from filelock import BaseFileLock, FileLock
from lightning.pytorch import LightningDataModule, Trainer
from transformers import PreTrainedTokenizerFast

from transloom.common.errors import InputError
from transloom.corpus.cache import cache_folder, cache_key
from transloom.corpus.corpus import HELD_OUT, BaseData, Corpus, load_corpus
from transloom.data.augmentation import Augmentation
from transloom.data.batching import TrainingBatches
from transloom.data.prepare import Prepared, prepare
from transloom.data.settings import DataSettings
from transloom.storage.run_folder import RunFolder
from transloom.translation.limits import SentenceTooLongError, encode_within_limit

HELD_OUT_BATCH_PAIRS = 1024


class HeldOutPair(NamedTuple):
    row: int
    source: str
    reference: str


class TranslationData(LightningDataModule):
    """The corpus, its tokenizer and its batches."""

    trainer: Trainer
    corpus: Corpus
    prepared: Prepared
    progress: Callable[[float], float]  # of the run, after so many updates

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = DataSettings(**settings)
        self.seed = 0
        self.held_out: dict[str, tuple[list[str], list[str]]] = {}

    def read(self, base: BaseData | None = None) -> None:
        """Like `prepare`, runs before the trainer starts, because the model's size depends on it."""
        with self._lock():
            self.corpus = load_corpus(self.settings.corpus, self.settings, base)

    def prepare(self, tokenizer: PreTrainedTokenizerFast | None = None) -> None:
        with self._lock():
            self.prepared = prepare(self.corpus, self.settings, tokenizer)
        for name in HELD_OUT:
            self.hold_out(name, self.corpus[name].texts(), self.prepared.tokenizer)

    def load(self, run: RunFolder, tokenizer: PreTrainedTokenizerFast) -> None:
        """Takes the pairs that a run has stored, in place of reading and preparing its corpus."""
        try:
            self.prepared = Prepared.load(run.training_ids, tokenizer)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"{run.training_ids} is missing or damaged, so the run cannot resume. To go on from its weights, "
                f"start a new run with --model.init_from {run.best_checkpoint()}"
            ) from error
        for name in HELD_OUT:
            self.hold_out(name, run.read_split(name), tokenizer)

    def _lock(self) -> BaseFileLock:
        """Of a run's processes, the first to get it does the work, and the others find that in the cache."""
        return FileLock(cache_folder() / f"{cache_key(self.settings)}.lock")

    def hold_out(self, name: str, texts: tuple[list[str], list[str]], tokenizer: PreTrainedTokenizerFast) -> None:
        """Refuses now what could not be scored after hours of training."""
        try:
            for side in texts:
                encode_within_limit(tokenizer, side)
        except SentenceTooLongError as error:
            raise SentenceTooLongError(error.index, f"In the {name} split, pair") from None
        self.held_out[name] = texts

    def train_dataloader(self) -> TrainingBatches:
        trainer, settings = self.trainer, self.settings

        def progress(epoch: int, update: int) -> float:
            return self.progress(epoch * trainer.num_training_batches / trainer.accumulate_grad_batches + update)

        return TrainingBatches(
            self.prepared,
            settings.batch_tokens,
            self.seed,
            trainer.global_rank,
            trainer.world_size,
            trainer.accumulate_grad_batches,
            for_gpu=trainer.strategy.root_device.type == "cuda",
            augmentation=Augmentation(
                settings.reverse_fraction,
                settings.token_dropout,
                settings.placeholder_rate,
                self.prepared.made_up_placeholders() if settings.placeholder_rate else None,
                settings.consistency,
            ),
            progress=progress,
        )

    def val_dataloader(self) -> "HeldOutBatches":
        return self._batches("validation")

    def test_dataloader(self) -> "HeldOutBatches":
        return self._batches("test")

    def predict_dataloader(self) -> "HeldOutBatches":
        return self._batches("test")

    def _batches(self, name: str) -> "HeldOutBatches":
        return HeldOutBatches(*self.held_out[name], self.trainer.global_rank, self.trainer.world_size)


class HeldOutBatches:
    """Each pair goes to exactly one process. All get as many batches, even if some are empty."""

    def __init__(self, sources: list[str], references: list[str], rank: int, world_size: int) -> None:
        pairs = [HeldOutPair(row, *pair) for row, pair in enumerate(zip(sources, references, strict=True))]
        size = HELD_OUT_BATCH_PAIRS * world_size
        self._batches = [pairs[start + rank : start + size : world_size] for start in range(0, len(pairs), size)]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[HeldOutPair]]:
        return iter(self._batches)
