"""The `transloom` program. It runs one command, and turns a user's mistake into one message and an exit status."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name

from transloom.common.errors import InputError, is_out_of_memory, spelling_settings
from transloom.common.progress import show_log

from .parser import LIGHTNING_COMMANDS, as_flag, build_parser

# The function that runs each command but LightningCLI's. Only the module of the command in use is imported.
_COMMANDS = {
    "corpus": "transloom.cli.corpus:run_corpus",
    "rate": "transloom.cli.corpus:run_rate",
    "translate": "transloom.cli.translate:run",
    "evaluate": "transloom.cli.scoring:run_evaluate",
    "score": "transloom.cli.scoring:run_score",
    "export": "transloom.cli.models:run_export",
    "explain": "transloom.cli.models:run_explain",
    "serve": "transloom.cli.models:run_serve",
}

_EXIT_MISTAKE = 2
# These are what a shell reports for a program that the signal has ended: 128 and the signal's number.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141
_EXIT_TERMINATED = 143

# pathlib raises a plain RuntimeError for `~nobody` and for a link that leads to itself.
_WRONG_PATH_PHRASES = ("Could not determine home directory", "Symlink loop")


def main(argv: list[str] | None = None) -> None:
    """Runs the command that `argv` names. Results go to standard output, and all else to standard error."""
    if argv is None:
        argv = sys.argv[1:]
    if not argv:
        argv = ["--help"]
    command = argv[0]
    _print_in_utf8()
    show_log()
    try:
        with _explaining_runtime_errors(command), spelling_settings(partial(as_flag, command)):
            _run_command(argv)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as with `| head`
        # Python flushes standard output once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_EXIT_BROKEN_PIPE)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_EXIT_MISTAKE)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)


def _run_command(argv: list[str]) -> None:
    if argv[0] in LIGHTNING_COMMANDS and {"-h", "--help"} & set(argv):
        from .lightning_help import help_text

        print(help_text(argv[0]))
    elif argv[0] in LIGHTNING_COMMANDS:
        from . import lightning_cli

        lightning_cli.run(argv)
    else:
        arguments = build_parser().parse_args(argv)
        run = resolve_name(_COMMANDS[arguments.command])
        # Left to itself, SIGTERM would skip all tidying up, and leave the draft of an output behind.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(_EXIT_TERMINATED))
        run(arguments)


def _print_in_utf8() -> None:
    """Makes standard output and standard error UTF-8 with LF line ends, whatever the system and its locale."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def _explaining_runtime_errors(command: str) -> Iterator[None]:
    """Within this context, running out of memory and a path that leads nowhere each become a message."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise InputError(_out_of_memory_message(command)) from error
        if str(error).startswith(_WRONG_PATH_PHRASES):
            raise InputError(f"A path in this command leads nowhere: {error}") from error
        raise


def _out_of_memory_message(command: str) -> str:
    match command:
        case "fit":
            return (
                "Out of memory. Split each update with a higher --trainer.accumulate_grad_batches, such as 4, in a new "
                "--run_dir. If that is not enough, lower --data.max_tokens, --model.beam_size or the model's size."
            )
        case "validate" | "test" | "predict":
            return "Out of memory. Lower --model.beam_size, or use --trainer.accelerator cpu."
        case "translate" | "evaluate":
            return "Out of memory. Lower --batch_size, such as to 16, or --beam_size."
        case "rate":
            return "Out of memory. Lower --batch_size, such as to 16."
    return "Out of memory."
