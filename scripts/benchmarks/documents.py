"""BLEU of the test split as each kind of document, how well scores find the worst sentences, and time against size."""

import html
import json
import re
import textwrap
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docx
import pandas
from measuring import print_table, read_split
from sacrebleu import sentence_chrf

from transloom import Translator
from transloom.common.files import File
from transloom.documents.document import DocumentSettings, open_document, translate_in_windows
from transloom.evaluation.scores import corpus_scores
from transloom.translation.results import Candidate, Translation

SETTINGS = DocumentSettings(source_lang="en", target_lang="de")


def _with_one_word_in(before: str, after: str, sentence: str) -> str:
    words = sentence.split()
    words[len(words) // 2] = before + words[len(words) // 2] + after
    return " ".join(words)


def _cues(sentences: list[str]) -> str:
    """Returns SubRip in which each sentence takes cues of up to 30 characters, with a pause after it."""
    cues, second = [], 0
    for sentence in sentences:
        for text in textwrap.wrap(sentence, 30, break_on_hyphens=False):
            start, end = (time.strftime("%H:%M:%S,000", time.gmtime(second + offset)) for offset in (0, 1))
            cues.append(f"{len(cues) + 1}\n{start} --> {end}\n{text}\n")
            second += 1
        second += 2
    return "\n".join(cues)


def _each(write: Callable[[str], str]) -> Callable[[list[str], Path], object]:
    return lambda sentences, path: path.write_text("\n".join(map(write, sentences)), encoding="utf-8")


def _word(sentences: list[str], path: Path) -> None:
    document = docx.Document()
    for sentence in sentences:
        paragraph = document.add_paragraph()
        for index, text in enumerate(_with_one_word_in("\0", "\0", sentence).split("\0")):
            paragraph.add_run(text).bold = index == 1 or None
    document.save(str(path))


# Each kind of document: its format, and what writes some sentences as one passage each.
DOCUMENTS: dict[str, tuple[str, Callable[[list[str], Path], object]]] = {
    "A sentence on each line": ("text", _each(str)),
    "Text wrapped at 72 columns": ("text", _each(lambda text: textwrap.fill(text, 72, break_on_hyphens=False) + "\n")),
    "Markdown, one word bold": ("markdown", _each(lambda text: _with_one_word_in("**", "**", text) + "\n")),
    "HTML, one word in `<strike>`": (
        "html",
        _each(lambda text: f"<p>{_with_one_word_in('<strike>', '</strike>', html.escape(text))}</p>"),
    ),
    "HTML, each word in a `<span>`": (
        "html",
        _each(lambda text: "<p>" + re.sub(r"\S+", r"<span>\g<0></span>", html.escape(text)) + "</p>"),
    ),
    "Word, one word bold": ("docx", _word),
    "SubRip, 30 characters a cue": ("srt", lambda sentences, path: path.write_text(_cues(sentences), encoding="utf-8")),
    "JSON": ("json", lambda sentences, path: path.write_text(json.dumps(sentences), encoding="utf-8")),
}


class _Capitals:
    """A translator that takes no time, and changes every passage."""

    def __init__(self, translator: Translator) -> None:
        self.memory = translator.memory

    def with_memory(self, _: object) -> "_Capitals":
        return self

    def search(self, texts: list[str]) -> list[Translation]:
        return [Translation([Candidate(text.upper(), 0.0)]) for text in texts]


def _translate(path: Path, format_name: str, translator: Any) -> list[Translation]:
    document = open_document(format_name, File(path), SETTINGS)
    results = [result for window in translate_in_windows(document, translator) for result in window]
    document.write(results)
    return [result.translation for result in results]


def run(arguments: Namespace, scratch: Path) -> None:
    # A sentence with a stop inside it would be two passages of a subtitle.
    pairs = [pair for pair in read_split(Path(arguments.run_dir)) if re.fullmatch(r"[^.!?()]+\.", pair["source"])]
    sources, references = ([pair[side] for pair in pairs] for side in ("source", "target"))
    translator, path, rows = Translator.from_pretrained(arguments.run_dir), scratch / "document", []
    for name, (format_name, write) in DOCUMENTS.items():
        write(sources, path)
        texts = [translation.text for translation in _translate(path, format_name, translator)]
        rows.append([name, f"{corpus_scores(texts, [references], 'de')['bleu']:.2f}"])
        for copies in (1, 10):
            write(sources * copies, path)
            started = time.perf_counter()
            _translate(path, format_name, _Capitals(translator))
            rows[-1].append(f"{time.perf_counter() - started:.2f}")
    print_table(f"{len(pairs)} sentences", ["Document", "BLEU", "Seconds without the model", "Ten times as long"], rows)
    _print_ranking(translator.search(sources), references)


def _print_ranking(translations: list[Translation], references: list[str]) -> None:
    table = pandas.DataFrame(
        {
            "is_intact": not translation.is_repaired,
            "score": translation.weakest.score if translation.weakest else 0.0,
            "chrf": sentence_chrf(translation.text, [reference]).score,
        }
        for translation, reference in zip(translations, references, strict=True)
    )
    fifth = len(table) // 5
    listed, worst = (set(table.sort_values(by).index[:fifth]) for by in (["is_intact", "score"], "chrf"))
    print(f"The first fifth of the ranking holds {len(listed & worst) / fifth:.0%} of the worst fifth by chrF.")
    print(f"The rank correlation of the score with chrF is {table.score.rank().corr(table.chrf.rank()):.2f}.")
