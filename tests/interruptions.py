"""Real processes that get a real signal at a chosen moment of a run."""

import multiprocessing
import os
import signal
import tempfile
from itertools import count
from pathlib import Path
from pkgutil import resolve_name

import psutil
from lightning.pytorch import Callback
from support import Result


def fit_in_a_process(arguments, signal_number=None, moment=None, max_file_bytes=None):
    """`moment` is (a function's full name, N). The signal comes as its Nth call returns."""
    # Forked from a server that has done the imports, a process starts at once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["transloom.cli.lightning_cli", "transloom.cli.main"])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        child = context.Process(
            target=_fit, args=(list(map(str, arguments)), log, signal_number, moment, max_file_bytes)
        )
        child.start()
        child.join(200)
        child.kill()
        return Result(child.exitcode, "", log.read_text(encoding="utf-8"))


def _fit(arguments, log, signal_number, moment, max_file_bytes):
    from transloom.cli.main import main

    with log.open("wb") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if max_file_bytes:
        import resource  # Windows lacks it

        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    if moment:
        owner_name, _, name = moment[0].rpartition(".")
        owner, calls = resolve_name(owner_name), count(1)
        original = getattr(owner, name)

        def then_signal(*given, **keywords):
            result = original(*given, **keywords)
            if next(calls) == moment[1]:
                os.kill(os.getpid(), signal_number)
            return result

        setattr(owner, name, then_signal)
    main(arguments)


class TerminateAtStep(Callback):
    """For processes that Lightning starts. The step comes from the environment, so that the command stays the same."""

    def on_train_batch_end(self, trainer, *_):
        if os.environ.get("TERMINATE_AT") == f"rank {trainer.global_rank} step {trainer.global_step}":
            os.kill(os.getpid(), signal.SIGTERM)


class TerminateAllAtStep(Callback):
    """As SLURM does, it signals the run's helpers too. The step's metrics are logged only after that."""

    def on_before_optimizer_step(self, trainer, *_):
        if trainer.global_step == 3:
            helpers = psutil.Process().children(recursive=True)
            for process in [*helpers, psutil.Process()]:
                process.terminate()
            psutil.wait_procs(helpers, timeout=30)
