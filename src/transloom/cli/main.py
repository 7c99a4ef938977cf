"""The `transloom` command."""

import os
import sys
from functools import partial
from importlib import import_module

from transloom.common.errors import InputError, spelling_settings
from transloom.common.progress import show_log

from . import console
from .memory import explaining_lack_of_memory
from .parser import LIGHTNING_COMMANDS, as_flag, build_parser


def main(argv: list[str] | None = None) -> None:
    argv = (sys.argv[1:] if argv is None else argv) or ["--help"]
    console.use_utf8()
    show_log()
    try:
        with explaining_lack_of_memory(argv[0]), spelling_settings(partial(as_flag, argv[0])):
            if argv[0] in LIGHTNING_COMMANDS:
                import_module("transloom.cli.lightning_cli").run(argv)
            else:
                arguments = build_parser().parse_args(argv)
                import_module(f"transloom.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
