"""`transloom.fit`, which is the `fit` command for a script or a notebook.

Lightning starts further processes by running the program again from its top, which would repeat all else that a script
does. So a run of several processes is handed to a program of its own, which is this file, while the caller waits.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

import datasets
import dill
import transformers
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from lightning.pytorch.profilers import Profiler

from transloom.common.errors import InputError, setting
from transloom.common.progress import show_log
from transloom.corpus.in_memory import with_named_corpora
from transloom.model import TransloomForConditionalGeneration
from transloom.storage.record import Config
from transloom.storage.run_folder import RunFolder
from transloom.storage.variant import variant_name

from .fit import choose_folder, fit_run
from .parsing import SettingsParser, last_path, read_config, stored_settings
from .settings import RunSettings
from .signals import Interrupted, handling_signals
from .slurm import as_slurm_task
from .trainer import TrainerObjects, as_list, find_process, quieten_lightning

MAX_EXPORT_SECONDS = 3600
_JOB_FILE, _ERROR_FILE = "job.pickle", "error.txt"


@as_slurm_task()
def fit(config: str | os.PathLike[str] | None = None, **settings: Any) -> Path:
    """Trains, exports and scores as `transloom fit` does, and returns the run's folder.

    Args:
        config: A recipe's name, or a YAML file.
        settings: The command's flags, with a dict for each section: `run_dir="runs/mine", model={"dropout": 0.2}`.
            A corpus may also be a `Dataset`, a `DatasetDict`, a DataFrame or a list of pairs. The trainer's callbacks,
            logger and profiler may be objects.

    Raises:
        ValueError: A setting or the corpus is wrong. The message names the cause.
        KeyboardInterrupt: Ctrl-C or SIGTERM has stopped the run, which has saved first.
    """
    _set_up_output()
    own_config, objects = _config_and_objects(settings)
    configs = [own_config] if config is None else [read_config(os.fspath(config)), own_config]
    run_dir = last_path("run_dir", configs)

    parser = SettingsParser()
    parser.add_settings()
    given = parser.settings_of(parser.parse_configs([stored_settings(run_dir), *configs]))
    run, process = choose_folder(run_dir, given), find_process(given.trainer)
    try:
        if process.starts_others:
            _fit_in_other_processes(run, given, objects)
        else:
            fit_run(run, given, objects)
    except Interrupted:
        raise KeyboardInterrupt(f"To resume, call fit again with {setting('run_dir', str(run))}.") from None
    if not process.is_first and not given.trainer["fast_dev_run"]:
        _wait_for_export(run)
    return run.path


def _set_up_output() -> None:
    show_log()
    quieten_lightning()
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()


def _config_and_objects(settings: dict[str, Any]) -> tuple[Config, TrainerObjects]:
    """Parts a caller's settings into what a config file could hold, and the objects for the Trainer."""
    settings = dict(settings)
    if isinstance(settings.get("data"), dict):
        settings["data"] = with_named_corpora(settings["data"])
    objects = TrainerObjects()
    if isinstance(settings.get("trainer"), dict):
        settings["trainer"] = trainer = dict(settings["trainer"])
        profiler = trainer.pop("profiler") if isinstance(trainer.get("profiler"), Profiler) else None
        objects = TrainerObjects(_take(trainer, "callbacks", Callback), _take(trainer, "logger", Logger), profiler)
    return json.loads(json.dumps(settings, default=_as_plain_value)), objects


def _take(trainer: dict[str, Any], name: str, kind: type) -> list[Any]:
    """Removes the objects from one of the Trainer's arguments, and returns them. Classes given by their paths stay."""
    items = as_list(trainer.get(name))
    objects = [item for item in items if isinstance(item, kind)]
    if objects:
        trainer[name] = [item for item in items if not isinstance(item, kind)]
        if not trainer[name]:
            del trainer[name]
    return objects


def _as_plain_value(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type) and issubclass(value, TransloomForConditionalGeneration):
        return variant_name(value)
    if isinstance(value, timedelta):
        return {"seconds": int(value.total_seconds())}
    if hasattr(value, "tolist"):  # one of numpy's numbers, as a sweep may give them
        return value.tolist()
    raise InputError(
        f"A run stores its settings as text, and cannot store a {type(value).__name__}. Give its name, or "
        '{"class_path": ..., "init_args": ...}. Only corpora, callbacks, loggers and a profiler may be objects.'
    )


def _wait_for_export(run: RunFolder) -> None:
    """Under torchrun every process runs the script. None may go on before the first has written the model."""
    deadline = time.monotonic() + MAX_EXPORT_SECONDS
    while not run.is_finished():
        if time.monotonic() > deadline:
            raise InputError(f"The first process has not finished {run} within an hour. See its log for the cause.")
        time.sleep(0.2)


def _fit_in_other_processes(run: RunFolder, given: RunSettings, objects: TrainerObjects) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            # dill, unlike pickle, can carry a class that the script or the notebook has defined itself.
            (folder / _JOB_FILE).write_bytes(dill.dumps((run, given, objects), recurse=True))
        except (dill.PicklingError, TypeError) as error:
            raise InputError(
                f"Each process needs a copy of the callbacks and loggers, which failed: {error}"
            ) from error

        search_path = os.pathsep.join(entry or os.curdir for entry in sys.path)
        program = subprocess.Popen(
            [sys.executable, "-m", __name__, scratch], env=os.environ | {"PYTHONPATH": search_path}
        )
        signal_numbers = []

        def pass_on(number: int, _: object) -> None:
            signal_numbers.append(number)
            program.send_signal(signal.SIGTERM)  # a terminal has sent it the SIGINT too, and a second would not save

        with handling_signals(pass_on):
            status = program.wait()
        if (folder / _ERROR_FILE).exists():
            raise InputError((folder / _ERROR_FILE).read_text(encoding="utf-8"))
    if status and signal_numbers:
        raise Interrupted(signal_numbers[0])
    if status:
        raise RuntimeError(f"The run's processes ended with status {status}. Their output above has the cause.")


def _run_job(folder: Path) -> None:
    """Runs what `_fit_in_other_processes` has left in a folder, and leaves any message for the user there."""
    _set_up_output()
    try:
        fit_run(*dill.loads((folder / _JOB_FILE).read_bytes()))
    except InputError as error:
        (folder / _ERROR_FILE).write_text(str(error), encoding="utf-8")
        sys.exit(2)
    except Interrupted as interruption:
        sys.exit(interruption.exit_status)


if __name__ == "__main__":
    _run_job(Path(sys.argv[1]))
