"""SIGINT and SIGTERM. While a run trains they are held back until it has saved, and at other times they stop it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(BaseException):
    """A signal has stopped the run. This is no `Exception`, so that no library mistakes it for a failure of its own."""

    def __init__(self, number: int) -> None:
        # When a process that Lightning started fails, Lightning kills the first one, perhaps in mid-message.
        is_first_on_its_node = os.environ.get("LOCAL_RANK", "0") == "0"
        self.exit_status = 128 + number if is_first_on_its_node else 0


def _raise_interrupted(number: int, frame: FrameType | None) -> None:
    raise Interrupted(number)


def _set_handler(number: int, handler: Any) -> None:
    """Only the main thread gets signals, and only it may set a handler. W&B's sweeps call `fit` from another."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)


def _handle_signals(handler: Callable[[int, FrameType | None], None]) -> None:
    for number in SIGNALS:
        _set_handler(number, handler)


@contextmanager
def handling_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Within this context both signals go to the handler. Afterwards they go where they went before."""
    earlier_handlers = {number: signal.getsignal(number) for number in SIGNALS}
    _handle_signals(handler)
    try:
        yield
    finally:
        for number, earlier in earlier_handlers.items():
            _set_handler(number, earlier)


def raising_on_signals() -> AbstractContextManager[None]:
    """Turns a signal into `Interrupted`, so that `finally` blocks still run, which a plain SIGTERM would skip."""
    return handling_signals(_raise_interrupted)


class SignalHolder(Callback):
    """Remembers a signal that comes during training, for `Checkpointer` to act on.

    A second Ctrl-C stops the run at once. A second SIGTERM does not, because schedulers may repeat it.
    """

    def __init__(self) -> None:
        self.number = 0  # of the signal that has come, or 0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        _handle_signals(self._hold)  # only now, because Lightning has just installed a handler that does not save

    def teardown(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        _handle_signals(_raise_interrupted)
        if self.number:  # it came after the last save
            raise Interrupted(self.number)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.number == signal.SIGINT:
            raise Interrupted(number)
        self.number = number
