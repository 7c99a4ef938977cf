"""When a run saves, which weights are its best, and when it stops early."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from transloom.storage.card import Provenance
from transloom.storage.checkpoints import describe, write_checkpoint
from transloom.storage.run_folder import RunFolder

from .agreement import highest_of_any_process
from .averaging import WeightAverage
from .monitor import Monitor, log_scores
from .signals import HeldSignal, Interrupted

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 120


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own goes by way of the temporary folder, which may be another filesystem."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


class Checkpointer(Checkpoint):
    """Saves at one kind of moment only: just before an update, when all that follows the last one is done.

    So there is one way to resume, and it neither repeats nor skips a validation.
    """

    provenance: Provenance  # set once the corpus is read
    validates_base = False  # whether the weights that the run starts from are the first to beat

    def __init__(self, run: RunFolder, every_n_steps: int | None, monitor: Monitor, average: WeightAverage) -> None:
        self._run, self._every_n_steps, self._monitor, self._average = run, every_n_steps, monitor, average
        self.signal = HeldSignal()
        self._best: list[float] | None = None  # BLEU, then minus the loss, which decides while BLEU is still 0
        self._validations_since_best = 0
        self._latest: dict[str, Any] = {}  # validation scores, if they are of the present weights
        self._best_unsaved = self._done = self._before_update = False
        self._saved_step, self._saved_at = 0, 0.0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.signal.listen()  # now, because Lightning has just installed a handler that does not save
        self._saved_step, self._saved_at = trainer.global_step, time.monotonic()
        if not self._run.best.exists():
            self._best = None
        if self.validates_base and trainer.global_step == 0:
            self._record(trainer, "validation", module.assess(trainer.datamodule.val_dataloader()).scores)  # type: ignore[attr-defined]
            self._save_to(trainer, self._run.best)
            self._best_unsaved = False
            module.train()
            self._monitor.restart_clock()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.sanity_checking:
            self._record(trainer, "validation", module.assessment.scores)
            if self._validations_since_best >= module.settings.validations_before_stopping:
                log.info("Stopping early: no new best in %d validations.", self._validations_since_best)
                trainer.should_stop = True

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches:
            return
        is_late = not self._every_n_steps and time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS
        signal, overdue = map(int, highest_of_any_process(self.signal.number, is_late))
        on_interval = self._every_n_steps and trainer.global_step % self._every_n_steps == 0
        if (signal or overdue or on_interval or self._latest) and trainer.global_step > self._saved_step:
            self._before_update = True
            self._save(trainer)
            self._before_update = False
        self._latest = {}
        if signal:
            raise Interrupted(signal)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        """The last weights and their average each get their chance to be the best."""
        batches = trainer.datamodule.val_dataloader()  # type: ignore[attr-defined]
        self._monitor.log_window(trainer)
        if not self._latest:
            self._record(trainer, "validation", module.assess(batches).scores)
        self._done = True
        if self._average.weights:
            own_scores, own_is_best = self._latest, self._best_unsaved
            with self._average.applied(module):
                if self._record(trainer, "averaged", module.assess(batches).scores):
                    self._save_to(trainer, self._run.best)
                    own_is_best = False
            self._latest, self._best_unsaved = own_scores, own_is_best
        self._save(trainer)
        if signal := int(highest_of_any_process(self.signal.number)[0]):
            raise Interrupted(signal)

    def _record(self, trainer: Trainer, name: str, scores: dict[str, Any]) -> bool:
        log_scores(trainer, name, scores)
        rank = [scores["bleu"], -scores["loss"]]
        self._latest, self._best_unsaved = scores, self._best is None or rank > self._best
        self._validations_since_best += 1
        if self._best_unsaved:
            self._best, self._validations_since_best = rank, 0
        log.info(
            "Epoch %.3g, step %d%s: validation loss %.3f, BLEU %.2f%s",
            self._monitor.epoch, trainer.global_step, ", averaged weights" * (name == "averaged"),
            scores["loss"], scores["bleu"], " (best)" * self._best_unsaved,
        )  # fmt: skip
        return self._best_unsaved

    def _save(self, trainer: Trainer) -> None:
        """The best goes first. A run that dies in between resumes from it, as the later of the two."""
        if self._best_unsaved:
            self._save_to(trainer, self._run.best)
        self._save_to(trainer, self._run.last)
        self._best_unsaved, self._saved_step, self._saved_at = False, trainer.global_step, time.monotonic()
        self._monitor.restart_clock()

    def _save_to(self, trainer: Trainer, path: Path) -> None:
        self._monitor.check_finite(trainer)
        trainer.save_checkpoint(path, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        scores = {"validation": self._latest} if self._latest else {}
        provenance = replace(self.provenance, steps=trainer.global_step, scores=scores)
        checkpoint["transloom"] = describe(module.network, module.tokenizer, provenance, self._done)
        if self._before_update:
            # Lightning has already counted the coming batch, and would skip it if it is the epoch's last.
            batches = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
            batches["is_last_batch"] = False
            for counts in (batches["total"], batches["current"]):
                counts["ready"] = counts["completed"]

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "validations_since_best": self._validations_since_best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best, self._validations_since_best = state_dict["best"], state_dict["validations_since_best"]
