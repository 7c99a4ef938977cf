"""Whether a folder holds this very run, and where that run stopped."""

from pathlib import Path
from typing import Any, NamedTuple

from transloom.text.errors import InputError

from .checkpoint_file import DamagedCheckpointError, check_format, read_checkpoint
from .run_folder import RunFolder, read_json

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


def as_flags(config: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= {f"{key}.{name}": inner for name, inner in value.items()} if isinstance(value, dict) else {key: value}
    return {f"--{key}": value for key, value in flat.items()}


def weight_settings(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that affect the weights, by their flags."""
    return {flag: value for flag, value in as_flags(config).items() if not flag[2:].startswith(_FREE_TO_CHANGE)}


def refuse_changes(run: RunFolder, now: dict[str, Any], defaults: dict[str, Any]) -> None:
    """A setting that is newer than the run counts as having had its default."""
    if not run.identity.exists():
        return
    stored = read_json(run.identity)
    check_format(stored["format_version"], run.identity)
    then = defaults | stored["identity"]
    # As text, because a setting that takes either, such as --trainer.devices, may come as 1 or as "1".
    changed = [key for key in now if str(then.get(key)) != str(now[key])]
    if changes := [f"\n  {key}: was {then.get(key)}, is now {now[key]}" for key in changed]:
        saved = [path for path in (run.best, run.last) if path.exists()]
        cure = (
            "Restore that to resume it, or choose another --run_dir. "
            f"To go on from its weights, add --model.init_from {saved[0]}"
            if saved
            else "That run has saved no weights. Delete its folder, or choose another --run_dir."
        )
        raise InputError(f"{run} holds a different run:{''.join(changes)}\n{cure}")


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
    return max(points, default=None)
