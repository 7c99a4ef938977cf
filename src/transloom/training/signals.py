"""SIGINT and SIGTERM, held back until the run has saved."""

import signal
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(BaseException):
    """Not an `Exception`, so that no library mistakes it for a failure of its own."""

    def __init__(self, number: int) -> None:
        self.number = number


def raise_on_signals() -> None:
    """For when there is nothing to save. `finally` blocks still run, which they do not after a plain SIGTERM."""

    def handler(number: int, frame: FrameType | None) -> None:
        raise Interrupted(number)

    for number in SIGNALS:
        signal.signal(number, handler)


class HeldSignal:
    """Remembers a signal. A second Ctrl-C stops at once; schedulers may repeat SIGTERM, so that one never does."""

    def __init__(self) -> None:
        self.number = 0

    def listen(self) -> None:
        for number in SIGNALS:
            signal.signal(number, self._hold)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self.number == number == signal.SIGINT:
            raise Interrupted(number)
        self.number = number
