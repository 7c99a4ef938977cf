"""Whether a folder holds this very run, and where that run stopped."""

from pathlib import Path
from typing import Any, NamedTuple

from transloom.common.errors import InputError
from transloom.data.settings import DataSettings
from transloom.storage.checkpoints import DamagedCheckpointError, read_checkpoint
from transloom.storage.run_folder import RunFolder

from .base import load_base
from .flags import Config, Flags, as_flags
from .provenance import changed_files, file_hashes, weights_hash
from .record import RunRecord

# These do not affect the weights. Files count by their content, so that they may move.
_FREE_TO_CHANGE = (
    "wandb", "checkpoint_every_n_steps", "data.corpus", "data.validation", "data.test", "model.init_from",
    "trainer.default_root_dir", "trainer.enable_model_summary", "trainer.enable_progress_bar",
    "trainer.log_every_n_steps", "trainer.logger", "trainer.profiler",
)  # fmt: skip


class ResumePoint(NamedTuple):
    step: int
    training_done: bool
    path: Path


def weight_settings(config: Config) -> Flags:
    """Returns the settings that affect the weights."""
    return {flag: value for flag, value in as_flags(config).items() if not flag[2:].startswith(_FREE_TO_CHANGE)}


def refuse_changed_settings(run: RunFolder, record: RunRecord, given: Config) -> None:
    """Each setting may have the value that the run uses, or the one that the user first gave."""
    then, changes = as_flags(record.settings), []
    for flag, value in weight_settings(given).items():
        if flag not in then:
            continue  # such as an argument that a later Lightning has gained
        if _spelling(value) not in (_spelling(then[flag]), _spelling(record.replaced.get(flag, then[flag]))):
            changes.append(f"{flag}: was {then[flag]}, is now {value}")
    refuse_changes(run, changes)


def _spelling(value: Any) -> str:
    """A setting that takes either, such as --trainer.devices, may come as 1 or as "1". Rules come in any order."""
    is_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return str(sorted(value) if is_names else value)


def refuse_changed_inputs(run: RunFolder, record: RunRecord, data: DataSettings, init_from: str | None) -> None:
    """The run has its own copy of what it needs, so files may be gone or moved. But an edit must not go unnoticed."""
    then, changes = as_flags(record.settings), []
    for role, hashes in record.files.items():
        names = getattr(data, role)
        if names != then[f"--data.{role}"]:
            is_same = bool(hashes) and sorted(file_hashes(names, data).values()) == sorted(hashes.values())
            if not is_same:  # a Hub dataset has no hashes, so another name is another corpus
                changes.append(f"--data.{role}: was {then[f'--data.{role}']}, is now {names}, which differs")
        elif not run.metrics.exists():
            changes += [f"{path} was edited or added" for path in changed_files(hashes, names, data)]
    has_other_base = init_from != then.get("--model.init_from")
    if has_other_base and not (init_from and weights_hash(load_base(init_from).network) == record.base_weights):
        changes.append(
            f"--model.init_from: was {then.get('--model.init_from')}, is now {init_from}, whose weights differ"
        )
    refuse_changes(run, changes)


def refuse_changes(run: RunFolder, changes: list[str]) -> None:
    if not changes:
        return
    saved = [path for path in (run.best, run.last) if path.exists()]
    cure = (
        "Restore that to resume it, or choose another --run_dir. "
        f"To go on from its weights, add --model.init_from {saved[0]}"
        if saved
        else "That run has saved no weights. Delete its folder, or choose another --run_dir."
    )
    listing = "".join(f"\n  {change}" for change in changes)
    raise InputError(f"{run} holds a different run:{listing}\n{cure}")


def find_resume_point(run: RunFolder) -> ResumePoint | None:
    points = []
    for path in (run.last, run.best):
        if path.exists():
            try:
                checkpoint = read_checkpoint(path)
            except DamagedCheckpointError as error:
                raise InputError(
                    f"{error} Delete it and run this command again: the run then goes on from its other "
                    "checkpoint, or starts over if there is none."
                ) from error
            points.append(ResumePoint(checkpoint["global_step"], checkpoint["transloom"]["training_done"], path))
    # A checkpoint of step 0 is the base model, kept as the one to beat. It holds no training to go on from.
    return max((point for point in points if point.step), default=None)
