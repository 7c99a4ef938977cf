"""How many protected spans and glossary terms come through, what that does to BLEU, and what plain text pays."""

import time
from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from measuring import HERE, Speed, in_turn, median_rate, print_table, read_split

from transloom import Translator
from transloom.corpus.settings import ReadSettings
from transloom.evaluation.scores import corpus_scores
from transloom.text.spans import SpanFinder, text_between
from transloom.translation.glossary_file import load_glossary
from transloom.translation.results import Translation

# Model-written, from the usual Chinese for Python's terms. No model was trained with it.
TERMS = HERE / "python_terms.tsv"
FIND = SpanFinder().find


def run(arguments: Namespace, scratch: Path) -> None:
    pairs = read_split(Path(arguments.run_dir), arguments.split)
    sources, references = ([pair[side] for pair in pairs] for side in ("source", "target"))
    if not any(map(FIND, sources)):
        return _time_plain_text(arguments.run_dir, sources, arguments.rounds)
    systems = {"With placeholders": (arguments.run_dir, True)}
    if arguments.baseline:
        systems |= {"Without, repaired": (arguments.baseline, True), "Without, off": (arguments.baseline, False)}
    found = {
        name: Translator.from_pretrained(run, protect=protect).search(sources, split=False)
        for name, (run, protect) in systems.items()
    }
    header = ["Model", "Spans", "Survive", "Before repair", "BLEU", "BLEU without spans"]
    print_table("Spans", header, ([name, *_span_cells(sources, own, references)] for name, own in found.items()))

    glossary = load_glossary(TERMS, ReadSettings(source_lang="en", target_lang="zh"))
    terms = [
        Counter(term.translation for part in text_between(source, FIND(source)) for term in glossary.find(part))
        for source in sources
    ]
    steered = Translator.from_pretrained(arguments.run_dir, glossary=TERMS).search(sources, split=False)
    rows = [
        [name, *_shares(terms, own), _bleu([one.text for one in own], references)]
        for name, own in [("None", found["With placeholders"]), (TERMS.name, steered)]
    ]
    print_table("Glossary", ["Glossary", "Terms", "Used", "Before repair", "BLEU"], rows)


def _span_cells(sources: list[str], translations: list[Translation], references: list[str]) -> list[str]:
    spans = [Counter(span.text for span in FIND(source)) for source in sources]
    texts = [translation.text for translation in translations]
    bare = [[" ".join(text_between(text, FIND(text))) for text in side] for side in (texts, references)]
    return [*_shares(spans, translations), _bleu(texts, references), _bleu(*bare)]


def _shares(wanted: list[Counter[str]], translations: list[Translation]) -> list[str]:
    """Their number, the share in the output, and that less those repaired. One repair counts against its twins too."""
    total, present, unrepaired = sum(counts.total() for counts in wanted), 0, 0
    for counts, translation in zip(wanted, translations, strict=True):
        for text, count in counts.items():
            present += (found := min(count, translation.text.count(text)))
            unrepaired += found * (f"Repaired: check the place of {text!r}." not in translation.warnings)
    return [f"{total:,}", f"{present / total:.1%}", f"{unrepaired / total:.1%}"]


def _bleu(translations: list[str], references: list[str]) -> str:
    return f"{corpus_scores(translations, [references], 'zh')['bleu']:.2f}"


def _time_plain_text(run: str, sources: list[str], rounds: int) -> None:
    def timed(translator: Translator) -> Speed:
        started = time.perf_counter()
        translator.search(sources)
        return Speed(len(sources) / (time.perf_counter() - started), 0)

    settings = {"On": True, "Off": False}
    systems = {name: partial(timed, Translator.from_pretrained(run, protect=on)) for name, on in settings.items()}
    rows = [[name, f"{median_rate(speeds):.0f}"] for name, speeds in in_turn(systems, rounds).items()]
    print_table(f"Plain text, median of {rounds} rounds", ["Protection", "Sentences a second"], rows)
