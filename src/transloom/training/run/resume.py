"""Whether a folder holds the very run that the user is asking for, and where that run stopped."""

from pathlib import Path
from typing import Any, NamedTuple

from transloom.common.errors import InputError, setting
from transloom.data.settings import DataSettings
from transloom.storage.checkpoints import Checkpoint, DamagedCheckpointError, read_checkpoint
from transloom.storage.record import Config, RunRecord, by_name, edited_files, hash_files, with_values
from transloom.storage.run_folder import RunFolder

from ..base import Base
from .settings import RunSettings

# Settings whose names start so do not affect the weights. Files count by their content, so that they may move.
_FREE_TO_CHANGE = (
    "wandb", "checkpoint_every_n_steps", "data.corpus", "data.validation", "data.test", "data.monolingual",
    "model.init_from", "trainer.default_root_dir", "trainer.enable_model_summary", "trainer.enable_progress_bar",
    "trainer.log_every_n_steps", "trainer.logger", "trainer.profiler",
)  # fmt: skip


class ResumePoint(NamedTuple):
    """The latest checkpoint of an unfinished run."""

    path: Path
    checkpoint: Checkpoint

    @property
    def step(self) -> int:
        return int(self.checkpoint["global_step"])

    @property
    def training_done(self) -> bool:
        """Whether only the export and the test score are still to do."""
        return bool(self.checkpoint["transloom"]["training_done"])


def find_resume_point(run: RunFolder) -> ResumePoint | None:
    points = []
    for path in (run.last, run.best):
        try:
            if path.exists():
                points.append(ResumePoint(path, read_checkpoint(path)))
        except DamagedCheckpointError as error:
            raise InputError(
                f"{error} Delete it and run this command again: the run then goes on from its other checkpoint, or "
                "starts over if there is none."
            ) from error
    # A checkpoint of step 0 is the base model, kept as the one to beat. It holds no training to go on from.
    points = [point for point in points if point.step > 0]
    return max(points, key=lambda point: (point.step, point.training_done), default=None)


def resumed_settings(record: RunRecord, given: RunSettings) -> RunSettings:
    """Returns the run's own value for every setting that affects the weights, and the given value for the others."""
    config = given.as_config()
    stored = _weight_settings(record.settings)
    known = {name: stored[name] for name in by_name(config) if name in stored}
    return RunSettings.from_config(with_values(config, known | {"trust_remote_code": given.trust_remote_code}))


def refuse_changed_settings(run: RunFolder, record: RunRecord, given: RunSettings) -> None:
    """Refuses a setting that has neither the value that the run uses, nor the one that the user first gave."""
    used, first_given = by_name(record.settings), by_name(record.given)
    differences = []
    for name, value in _weight_settings(given.as_config()).items():
        if name not in used:
            continue  # such as an argument that a later Lightning has gained
        if _comparable(value) not in (_comparable(used[name]), _comparable(first_given.get(name, used[name]))):
            differences.append(f"{setting(name)}: was {used[name]}, is now {value}")
    if differences:
        raise run.different_run_error(differences)


def _weight_settings(config: Config) -> dict[str, Any]:
    values = {name: value for name, value in by_name(config).items() if not name.startswith(_FREE_TO_CHANGE)}
    values.pop("model.network", None)  # a stored name must never be imported, so `refuse_other_variant` sees to it
    return values


def _comparable(value: Any) -> str:
    """Returns one spelling for equal values. The number of devices may come as 1 or "1", and rules in any order."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return str(sorted(value))
    return str(value)


def _how_it_is_used(setting_name: str, data: DataSettings) -> list[Any]:
    """Returns what a setting says beside the names of its files: the corpora's weights, or the texts' languages."""
    if setting_name == "monolingual":
        return sorted(data.monolingual_files())
    weights = list(data.weights.values())
    return weights if setting_name == "corpus" and set(weights) != {1} else []


def refuse_changed_inputs(run: RunFolder, record: RunRecord, given: RunSettings) -> None:
    """Refuses another corpus or base model. The run has its own copy of what it needs, so they may be gone or moved."""
    differences, stored = [], DataSettings(**record.settings["data"])
    for name, hashes in record.files.items():
        earlier, corpus = getattr(stored, name), getattr(given.data, name)
        if corpus != earlier:
            # A Hub dataset has no hashes, so there another name is another corpus.
            has_same_files = hashes and sorted(hash_files(name, given.data).values()) == sorted(hashes.values())
            if not has_same_files or _how_it_is_used(name, given.data) != _how_it_is_used(name, stored):
                differences.append(f"{setting(f'data.{name}')}: was {earlier}, is now {corpus}, which differs")
        elif not run.is_finished():
            differences += [f"{path} was edited or added" for path in edited_files(hashes, name, given.data)]

    earlier, base = record.settings["model"].get("init_from"), given.model.init_from
    if base != earlier and not (
        base and Base.load(base, given.trust_remote_code).weights_hash() == record.base_weights
    ):
        differences.append(f"{setting('model.init_from')}: was {earlier}, is now {base}, whose weights differ")
    if differences:
        raise run.different_run_error(differences)
