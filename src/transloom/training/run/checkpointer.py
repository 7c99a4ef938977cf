"""When a run saves its checkpoints, and what goes into them."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from transloom.storage.checkpoints import our_entry, read_checkpoint, write_checkpoint
from transloom.storage.run_folder import RunFolder

from ..hardware import highest_of_any_process
from ..monitor import Monitor
from .selection import Selection
from .signals import Interrupted, SignalHolder

SAVE_EVERY_SECONDS = 120


class CheckpointFiles(TorchCheckpointIO):
    """Makes Lightning write checkpoints atomically, on any filesystem, and read them through our migration."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Checkpointer(Checkpoint):
    """Saves the run after each validation, every so often, at a signal and at the end.

    During training it saves at one kind of moment only: just before an update, when all that follows the last one is
    done. So there is one way to resume, and it neither repeats nor skips a validation.
    """

    def __init__(
        self,
        run: RunFolder,
        every_n_steps: int | None,
        monitor: Monitor,
        selection: Selection,
        signals: SignalHolder,
    ) -> None:
        self._run, self._every_n_steps = run, every_n_steps
        self._monitor, self._selection, self._signals = monitor, selection, signals
        self._saved_step, self._saved_time = 0, 0.0
        self._is_before_update = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved_step, self._saved_time = trainer.global_step, time.monotonic()
        # A fraction of an epoch may end within an update, and the weights that it validates could not be saved.
        if isinstance(trainer.val_check_batch, int):
            accumulation = trainer.accumulate_grad_batches
            trainer.val_check_batch = math.ceil(trainer.val_check_batch / accumulation) * accumulation

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches:  # an update is half made
            return
        signal_number, is_due = highest_of_any_process(self._signals.number, self._is_due(trainer.global_step))
        if (signal_number or is_due or self._selection.latest) and trainer.global_step > self._saved_step:
            self._is_before_update = True
            self._save(trainer)
            self._is_before_update = False
        self._selection.latest = None  # the weights are about to change
        if signal_number:
            raise Interrupted(int(signal_number))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save(trainer)
        [signal_number] = highest_of_any_process(self._signals.number)
        if signal_number:
            raise Interrupted(int(signal_number))

    def _is_due(self, step: int) -> bool:
        if self._every_n_steps:
            return step % self._every_n_steps == 0
        return time.monotonic() - self._saved_time > SAVE_EVERY_SECONDS

    def _save(self, trainer: Trainer) -> None:
        self._monitor.check_finite(trainer)
        # The best goes first. A run that dies between the two resumes from it, because it is the later one.
        if self._selection.latest and self._selection.latest.is_best:
            trainer.save_checkpoint(self._run.best, weights_only=False)
        trainer.save_checkpoint(self._run.last, weights_only=False)
        self._saved_step, self._saved_time = trainer.global_step, time.monotonic()
        self._monitor.restart_clock()

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        validation = self._selection.latest
        scores = {"validation": validation.scores} if validation else {}
        provenance = replace(module.provenance, steps=trainer.global_step, scores=scores)
        checkpoint["transloom"] = our_entry(
            module.network, module.vocabulary, provenance, self._selection.training_done
        )
        if self._is_before_update:
            # Lightning has already counted the coming batch, and would skip it if it is the epoch's last.
            batch_progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
            batch_progress["is_last_batch"] = False
            for counts in (batch_progress["total"], batch_progress["current"]):
                counts["ready"] = counts["completed"]
