"""`transloom translate`"""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice

from transloom.data.progress import progress
from transloom.decoding.translator import SentenceTooLongError, Translator, check_search

from .console import output_to, refuse_to_replace
from .lines import read_lines

log = logging.getLogger(__name__)

# Sentences are sorted by length within this many lines. Memory does not grow with the input.
WINDOW_LINES = 2048


def run(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size)
    refuse_to_replace(arguments.output, [arguments.input])
    translator = Translator.from_pretrained(arguments.model, device=arguments.device)
    typed = arguments.input in (None, "-") and sys.stdin.isatty()
    if typed:
        log.info("Type one sentence a line. End with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    lines = read_lines(arguments.input, arguments.encoding)
    with output_to(arguments.output) as output:
        for translations in translate_windows(translator, lines, arguments, typed or arguments.batch_size == 1):
            output.writelines(f"{line}\n" for line in translations)
            output.flush()


def translate_windows(
    translator: Translator, lines: Iterable[str], arguments: Namespace, line_by_line: bool = False
) -> Iterator[list[str]]:
    lines, done = iter(lines), 0
    with progress("Translating", unit="lines", disable=line_by_line) as bar:
        while window := list(islice(lines, 1 if line_by_line else WINDOW_LINES)):
            try:
                yield translator.translate(window, beam_size=arguments.beam_size, batch_size=arguments.batch_size)
            except SentenceTooLongError as error:
                raise SentenceTooLongError(done + error.index, "Line") from None
            done += len(window)
            bar.update(len(window))
