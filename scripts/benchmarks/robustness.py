"""What a model makes of text as people type it: seeded altered copies of a test set, against the clean one."""

import unicodedata
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import altered_text
import regex
from measuring import HERE, print_table, read_split

from transloom import Translator
from transloom.corpus.corpus import read_split as read_corpus_split
from transloom.corpus.settings import ReadSettings
from transloom.evaluation.scores import corpus_scores
from transloom.text.languages import language_code

# An article or a measure word is no invented sentence.
ARTICLE = regex.compile(r"^(?:(?:eine?|der|die|das|an?|the) |一[个只本辆条张位封])")
SHOWN_MISTAKES = 5


class Row(NamedTuple):
    input: str
    sentences: int
    bleu: str = ""
    share_of_clean: str = ""
    other: str = ""


def run(arguments: Namespace, scratch: Path) -> None:
    translator = Translator.from_pretrained(arguments.run_dir, protect=False if arguments.no_protect else None)
    sources, references = _test_set(arguments, translator)
    test = RobustnessTest(translator, sources[: arguments.sentences], references[: arguments.sentences], arguments.seed)
    rows = [test.clean()]
    for name in arguments.only or GROUPS:
        rows += [row for row in GROUPS[name](test) if row.sentences]
    title = f"{test.source_lang} to {test.target_lang}, {arguments.split} split, seed {arguments.seed}"
    print_table(title, ["Input", "Sentences", "BLEU", "Of clean", "Also"], rows)


def _test_set(arguments: Namespace, translator: Translator) -> tuple[list[str], list[str]]:
    if arguments.corpus:
        config = translator.config
        settings = ReadSettings(source_lang=config.source_lang or "", target_lang=config.target_lang or "")
        return read_corpus_split(arguments.corpus, arguments.split, settings)
    if not (Path(arguments.run_dir) / "splits").is_dir():
        raise SystemExit(f"{arguments.run_dir} is no run, so it has no test set of its own. Give one with --corpus.")
    pairs = read_split(Path(arguments.run_dir), arguments.split)
    return [pair["source"] for pair in pairs], [pair["target"] for pair in pairs]


class RobustnessTest:
    """Each public method gives some rows of the table.

    A row counts only the sentences that its alteration changes, and compares them with the same sentences when clean.
    So a row that does not apply to a language, such as capitals to Chinese, has none.
    """

    def __init__(self, translator: Translator, sources: list[str], references: list[str], seed: int) -> None:
        self.translator, self.sources, self.references, self.seed = translator, sources, references, seed
        self.source_lang = language_code(translator.config.source_lang) or ""
        self.target_lang = language_code(translator.config.target_lang) or ""
        self.clean_results = translator.search(sources)
        self.clean_outputs = [translation.text for translation in self.clean_results]

    def clean(self) -> Row:
        warned = _share([bool(translation.warnings) for translation in self.clean_results])
        bleu = self._bleu(self.clean_outputs, self.references)
        return Row("Clean", len(self.sources), f"{bleu:.2f}", other=f"{warned} get a warning")

    def case(self) -> Iterator[Row]:
        if self.source_lang == "zh":
            return  # the few Latin words of a Chinese test set would say nothing
        outputs = self._translate_changed([source.upper() for source in self.sources])
        row = self._scored("ALL CAPS, ignoring case", outputs, str.casefold)
        if self.target_lang != "zh":
            row = row._replace(other=f"{_share([text.isupper() for text in outputs.values()])} come back in capitals")
        yield row
        outputs = self._translate_changed([altered_text.title_case(source) for source in self.sources])
        yield self._scored("Title Case, ignoring case", outputs, str.casefold)
        outputs = self._translate_changed([source.lower() for source in self.sources])
        yield self._scored("All lower case", outputs)

    def final_stop(self) -> Iterator[Row]:
        """The stops are also taken from the references and from the clean translations, so that like meets like."""
        without_stop = altered_text.without_final_stop
        outputs = self._translate_changed([without_stop(source) for source in self.sources])
        added = _share([without_stop(text) != text for text in outputs.values()])
        yield self._scored("No final stop, ignoring stops", outputs, without_stop)._replace(other=f"{added} get one")

    def spelling(self) -> Iterator[Row]:
        """Other ways to write the very same words."""
        gap = altered_text.fill_gap
        alterations: dict[str, Callable[[str, Random], str]] = {
            "A doubled space": lambda text, random: gap(text, "  ", random),
            "One no-break space": lambda text, random: gap(text, "\N{NO-BREAK SPACE}", random),
            "One soft hyphen": altered_text.with_soft_hyphen,
            "`’` for `'`": lambda text, _: text.replace("'", "’"),
            "Half-width or full-width forms": lambda text, _: altered_text.other_width(text),
        }
        for name, alter in alterations.items():
            random = self._random(name)
            outputs = self._translate_changed([alter(source, random) for source in self.sources])
            same = [_words(text) == _words(self.clean_outputs[index]) for index, text in outputs.items()]
            yield self._scored(name, outputs)._replace(other=f"{_share(same)} keep their words")

        accented = [altered_text.with_accent(source) for source in self.sources]
        composed = [text for text in accented if not unicodedata.is_normalized("NFD", text)]
        decomposed = [unicodedata.normalize("NFD", text) for text in composed]
        both_outputs = zip(self._translate(composed), self._translate(decomposed), strict=True)
        same = [_words(first) == _words(second) for first, second in both_outputs]
        yield Row("Decomposed accents", len(same), other=f"{_share(same)} keep their words")

    def typo(self) -> Iterator[Row]:
        random = self._random("typo")
        outputs = self._translate_changed([altered_text.with_typo(source, random) for source in self.sources])
        yield self._scored("One typo", outputs)

    def numbers(self) -> Iterator[Row]:
        phrases = altered_text.PHRASES.get(self.source_lang, altered_text.PLAIN_PHRASES)
        kinds = [
            ("A number such as 17", phrases.small_number, range(13, 100), ""),
            ("A year such as 2026", phrases.year, range(1900, 2100), ""),
            ("A number such as 4,817", phrases.large_number, range(1001, 10_000), phrases.thousands_separator),
        ]
        for name, phrase, choices, separator in kinds:
            numbers = self._random(name).choices(choices, k=len(self.sources))
            sources = []
            for source, number in zip(self.sources, numbers, strict=True):
                written = f"{number:,}".replace(",", separator)
                sources.append(altered_text.with_phrase(source, phrase.format(written), phrases.goes_first))
            kept = list(map(altered_text.holds_number, self._translate(sources), numbers))
            yield Row(name, len(kept), other=f"{_share(kept)} survive")

    def names(self) -> Iterator[Row]:
        """A name survives if it is spelled the same, so a good transliteration counts as a loss."""
        phrases = altered_text.PHRASES.get(self.source_lang, altered_text.PLAIN_PHRASES)
        names = self._random("names").choices(altered_text.NAMES, k=len(self.sources))
        as_subject, as_companion = [], []
        for source, name in zip(self.sources, names, strict=True):
            as_subject.append(regex.sub(phrases.person, name, source))
            as_companion.append(altered_text.with_phrase(source, phrases.companion.format(name), phrases.goes_first))
        for title, sources in [("A name as the first word", as_subject), ("A name further on", as_companion)]:
            outputs = self._translate_changed(sources)
            kept = [names[index].casefold() in _words(text) for index, text in outputs.items()]
            yield Row(title, len(kept), other=f"{_share(kept)} survive")

    def emoji(self) -> Iterator[Row]:
        random = self._random("emoji")
        emoji = random.choices(altered_text.EMOJI, k=len(self.sources))
        outputs = self._translate_changed(
            list(map(partial(altered_text.with_emoji, random=random), self.sources, emoji))
        )
        kept = _share([emoji[index] in text for index, text in outputs.items()])
        without_emoji = {index: text.replace(emoji[index], "") for index, text in outputs.items()}
        yield self._scored("An emoji, which BLEU ignores", without_emoji)._replace(other=f"{kept} survive")

    def single_words(self) -> Iterator[Row]:
        right_words = _right_words(self.source_lang, self.target_lang)
        bare_count, mistakes = 0, []
        for word, output in zip(right_words, self._translate(list(right_words)), strict=True):
            answer = regex.sub(r"^\W+|\W+$", "", output).casefold()
            if answer in right_words[word]:
                bare_count += 1
            elif ARTICLE.sub("", answer) not in right_words[word]:
                mistakes.append(f"{word}: {output}")
        right_count = len(right_words) - len(mistakes)
        result = f"{right_count} are right, {bare_count} of them with no article"
        if mistakes:
            result += f". Wrong: {'; '.join(mistakes[:SHOWN_MISTAKES])}"
        yield Row("One word", len(right_words), other=result)

    def _random(self, row_name: str) -> Random:
        """Each row has its own random numbers, so that it is the same whichever others are measured."""
        return Random(f"{self.seed} {row_name}")

    def _translate(self, sources: list[str]) -> list[str]:
        return [translation.text for translation in self.translator.search(sources)]

    def _translate_changed(self, altered_sources: list[str]) -> dict[int, str]:
        """Returns the translation of each source that differs from the clean one, by its index."""
        changed = {index: text for index, text in enumerate(altered_sources) if text != self.sources[index]}
        return dict(zip(changed, self._translate(list(changed.values())), strict=True))

    def _scored(self, name: str, outputs: dict[int, str], normalise: Callable[[str], str] = str) -> Row:
        """Returns a row with the BLEU of some outputs. `normalise` takes out of every text what BLEU is to ignore."""
        if not outputs:
            return Row(name, 0)
        references = [normalise(self.references[index]) for index in outputs]
        bleu = self._bleu([normalise(text) for text in outputs.values()], references)
        clean_bleu = self._bleu([normalise(self.clean_outputs[index]) for index in outputs], references)
        return Row(name, len(outputs), f"{bleu:.2f}", f"{bleu / clean_bleu:.1%}" if clean_bleu else "")

    def _bleu(self, outputs: list[str], references: list[str]) -> float:
        scores = corpus_scores(outputs, [references], self.target_lang, self.translator.config.bleu_tokenize)
        return float(scores["bleu"])


GROUPS = {
    "case": RobustnessTest.case,
    "stop": RobustnessTest.final_stop,
    "spelling": RobustnessTest.spelling,
    "typo": RobustnessTest.typo,
    "numbers": RobustnessTest.numbers,
    "names": RobustnessTest.names,
    "emoji": RobustnessTest.emoji,
    "words": RobustnessTest.single_words,
}


def _right_words(source_lang: str, target_lang: str) -> dict[str, set[str]]:
    """Returns common nouns, each with its right translations in lower case, if there is a list for the languages.

    The lists are model-written. They hold the 100 commonest English nouns of Multi30k (en-de) and of Tatoeba (en-zh).
    Into English a list is read backwards, from the first translation of each noun.
    """
    other_lang = target_lang if source_lang == "en" else source_lang
    path = HERE / f"nouns.en-{other_lang}.tsv"
    if "en" not in (source_lang, target_lang) or not path.exists():
        return {}
    lines = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    translations = {noun: words for noun, *words in lines}
    if source_lang == "en":
        return {noun: {word.casefold() for word in words} for noun, words in translations.items()}
    nouns: dict[str, set[str]] = defaultdict(set)
    for noun, words in translations.items():
        for word in words:
            nouns[word].add(noun)
    return {words[0]: nouns[words[0]] for words in translations.values()}


def _words(text: str) -> list[str]:
    """Returns a text's words without their case or the punctuation between them. A Chinese character counts as one."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{SOFT HYPHEN}", "").casefold()
    return list(regex.findall(r"\p{Han}|[^\W\p{Han}]+", plain))


def _share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes) / max(1, len(outcomes)):.1%}"
