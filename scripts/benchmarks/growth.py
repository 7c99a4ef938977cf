"""How the time to handle one line grows with its length, for lines that are made to slow patterns down."""

import logging
import os
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from measuring import print_table

# Each line is a letter, one of these many times over, and a letter. They are the starts of what some pattern looks for.
UNITS = [
    ".", ". ", "?!", "?", "…", "。", "1.", "1. 2, ", "1,", "1", "1 ", "1-", "1:", "一", "狗", "Ã¼",
    "a", "A", "Aa ", "a.", "A. ", "a-", "a_", "a/", "a'", " ", " a", "\t", "a\t", "- ", "> ",
    "\u2028", "\u00a0", "\u00ad", "\u0301", "\u200d", "🇩🇪", "😀", "😀\u200d", ":)",
    "<", "<a ", "<a>", "<!--", "&", "&a", "{", "{a", "{{", "%", "%(", "$", "$(", "$t(", "`", "[", "[a](", "(",
    '"', "#", "@", "a@", "\\", "http://", "www.",
]  # fmt: skip
LINEAR_FACTOR = 30  # ten times the text may take so many times as long. Quadratic work would take a hundred
MIN_SECONDS = 0.1  # a shorter time is mostly noise


def run(arguments: Namespace, scratch: Path) -> None:
    os.environ["HF_DATASETS_CACHE"] = str(scratch)
    logging.disable(logging.WARNING)
    rows, is_linear = [], True
    for name, stage in _stages(arguments.run_dir, scratch).items():
        _seconds(stage, "a", 10)  # to warm up
        times = {unit: [_seconds(stage, unit, arguments.characters // n) for n in (10, 1)] for unit in UNITS}
        slowest = max(times, key=lambda unit: times[unit][1])
        worse = [unit for unit, (short, long) in times.items() if long > max(MIN_SECONDS, LINEAR_FACTOR * short)]
        is_linear = is_linear and not worse
        faults = ", ".join(f"{unit!a} {times[unit][1]:.1f} s" for unit in worse)
        rows.append([name, ascii(slowest), *(f"{seconds:.2f}" for seconds in times[slowest]), faults or "None"])
    header = ["Work", "Slowest line", "Seconds for a tenth", "Seconds", "Worse than linear"]
    print_table(
        f"{len(UNITS)} lines of {arguments.characters:,} characters, in CPU time, without the model", header, rows
    )
    if not is_linear:
        raise SystemExit("Some work grows faster than its text.")


def _seconds(stage: Callable[[str], object], unit: str, characters: int) -> float:
    from transloom.common.errors import InputError

    started = time.process_time()
    with suppress(InputError):  # a refusal must be quick too
        stage(f"a {unit * (characters // len(unit))} b")
    return time.process_time() - started


def _stages(run_dir: str, scratch: Path) -> dict[str, Callable[[str], object]]:
    from transloom import Translator
    from transloom.corpus.mixture import load_mixture
    from transloom.corpus.settings import MixtureSettings
    from transloom.documents.document import DocumentSettings, open_document
    from transloom.documents.message import Message
    from transloom.documents.subtitle_lines import Line
    from transloom.search.policy import Hypothesis
    from transloom.serving.languages import detect
    from transloom.storage.loading import load_for_translating

    class Echo:
        """A back end that takes no time, and gives the text layer the same line to check on its way out."""

        def search(self, sources: list[list[int]], *_: object) -> list[list[Hypothesis]]:
            return [[Hypothesis(ids, 0.0)] for ids in sources]

    def translate_from(source_lang: str, target_lang: str) -> Callable[[str], object]:
        model = load_for_translating(run_dir)
        model.config.source_lang, model.config.target_lang = source_lang, target_lang
        translator = Translator(replace(model, backend=Echo()), glossary={"a b": "c"})
        return lambda line: translator.search([line], n_best=2)

    def clean(line: str) -> None:
        (scratch / "pairs.en").write_text(f"A dog.\nA cat.\nA man.\n{line}\n", encoding="utf-8")
        (scratch / "pairs.de").write_text(f"Ein Hund.\nEine Katze.\nEin Mann.\n{line} c\n", encoding="utf-8")
        load_mixture(MixtureSettings(corpus=str(scratch / "pairs"), source_lang="en", target_lang="de"))

    settings = DocumentSettings(source_lang="en", target_lang="de")
    return {
        "Translating from English": translate_from("en", "de"),
        "Translating from German": translate_from("de", "en"),
        "Translating from Chinese": translate_from("zh", "en"),
        "Reading HTML": partial(open_document, "html", settings=settings),
        "Reading Markdown": partial(open_document, "markdown", settings=settings),
        "Reading a message": lambda line: Message(line, 1, "", "ru").texts(),
        "Reading a subtitle": lambda line: Line(line, 0, "en"),
        "Detecting the language": partial(detect, sources=["en"], others=["de"]),
        "Cleaning a corpus": clean,
    }
