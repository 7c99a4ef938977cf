"""Running out of memory is a mistake that a flag can cure."""

from collections.abc import Iterator
from contextlib import contextmanager

from transloom.common.errors import InputError

# torch's words for it: on a GPU, on a CPU, and on a CPU under Windows.
_SIGNS = ("out of memory", "can't allocate memory", "not enough memory")
_CURES = {
    "fit": "Split each update with a higher --trainer.accumulate_grad_batches, such as 4, in a new --run_dir. If "
    "that is not enough, lower --data.max_tokens, --model.beam_size or the model's size.",
    **dict.fromkeys(["validate", "test", "predict"], "Lower --model.beam_size, or use --trainer.accelerator cpu."),
    "rate": "Lower --batch_size, such as to 16.",
    **dict.fromkeys(["translate", "evaluate"], "Lower --batch_size, such as to 16, or --beam_size."),
}


@contextmanager
def explaining_lack_of_memory(command: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS):
            raise InputError(f"Out of memory. {_CURES.get(command, '')}".strip()) from error
        raise
