"""`transloom fit` as a function."""

import json
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transloom.common.progress import show_log
from transloom.training.signals import SIGNALS


def fit(config: str | os.PathLike[str] | None = None, **settings: Any) -> Path:
    """Trains, exports and scores as `transloom fit` does, and returns the run's folder.

    Args:
        config: A recipe's name, or a YAML file.
        settings: The command's flags, with a dict for each section: `run_dir="runs/mine", model={"dropout": 0.2}`.
    """
    flags: dict[str, Any] = {} if config is None else {"config": config}
    for name, value in settings.items():
        flags |= {f"{name}.{key}": inner for key, inner in value.items()} if isinstance(value, dict) else {name: value}
    show_log()
    from . import lightning_cli  # only now, because the libraries read those settings as they load

    with ExitStack() as stack:
        for number in SIGNALS:
            stack.callback(signal.signal, number, signal.getsignal(number))
        return lightning_cli.run(["fit", *(f"--{name}={_as_text(value)}" for name, value in flags.items())]).folder


def _as_text(value: Any) -> str:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=os.fspath)
