"""What a user can say about how a corpus is read, cleaned and split."""

from dataclasses import dataclass, field, fields
from itertools import product
from typing import Literal, TypedDict

from transloom.common.errors import InputError, setting
from transloom.text.languages import Direction, best_matches, language_code, normalise_label, parse_language

# Each of these drops single training pairs, and they apply in this order.
PairRule = Literal[
    "empty", "mojibake", "lost_characters", "duplicate", "copy", "too_long", "length_ratio", "wrong_script"
]
# Each of these respells texts, and drops none.
SpellingRule = Literal["decomposed", "entities"]
# Each of these looks at a whole file or folder, and at every split.
Guard = Literal["left_out", "error_cell", "ragged", "swapped", "wrong_language", "slipped", "mixed_script"]
Rule = Literal[SpellingRule, PairRule, Guard]
Names = str | list[str]  # one corpus, or several to join
CORPUS_SETTINGS = ("corpus", "validation", "test")  # the data settings that name a corpus
MAX_WEIGHT = 100


class WeightedCorpus(TypedDict):
    """A corpus, and how many times an epoch its pairs are trained on. With 0.1, each epoch takes a tenth of them."""

    path: str
    weight: float


def listed(names: Names) -> list[str]:
    """Returns one name, or several, as a list."""
    return [names] if isinstance(names, str) else names


class GuardError(InputError):
    """A guard has refused a corpus. `finding` says what it found, without the advice on how to turn `guard` off."""

    def __init__(self, message: str, guard: Guard, finding: str) -> None:
        super().__init__(message)
        self.guard = guard
        self.finding = finding


def refusal_by(guard: Guard, finding: str) -> GuardError:
    """Returns the error of a guard, whose message ends by naming the setting that turns it off."""
    message = f"{finding}\nTo go on as it is, give {setting('data.disable_rules', [guard])}."
    return GuardError(message, guard, finding)


def require_positive(settings: object, *names: str) -> None:
    """Refuses any of the named settings that is set, and is not above zero."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not value > 0:  # not `<= 0`, which would let NaN through
            raise InputError(f"{name} must be above 0, not {value}.")


@dataclass(frozen=True, kw_only=True)
class _Reading:
    """How files become pairs, whatever their languages.

    Args:
        name: The subset of a Hub dataset, such as de-en.
        source_column: The source's column, by name or by number from 1, if the language does not name it.
        target_column: The target's column, by name or by number from 1, if the language does not name it.
        encoding: The encoding of text files that have no byte-order mark.
        chinese_script: Convert Chinese text to this script.
        inline_tags: Keep a translation memory's inline codes as <1>, </1> and <2/>, or drop them.
        disable_rules: Rules to turn off, such as [duplicate,copy].
    """

    name: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    encoding: str = "utf-8"
    chinese_script: Literal["simplified", "traditional"] | None = None
    inline_tags: Literal["keep", "drop"] = "keep"
    disable_rules: list[Rule] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Splitting(_Reading):
    """How pairs become clean splits, whatever their languages.

    Args:
        validation: A corpus to validate on, in place of the corpus's own split or one cut from training.
        test: A corpus to test on, in place of the corpus's own split or one cut from training.
        remove_overlap: Drop training pairs that repeat a sentence of a supplied validation or test split.
        max_pairs: Train on a sample of this many pairs, for each two languages.
        split_seed: Decides which pairs are cut for validation and test, and which are sampled.
        split_by: A column that names each pair's document. Validation and test then get whole documents.
    """

    validation: Names | None = None
    test: Names | None = None
    remove_overlap: bool = True
    max_pairs: int | None = None
    split_seed: int = 0
    split_by: str | None = None

    def __post_init__(self) -> None:
        require_positive(self, "max_pairs")


@dataclass(frozen=True, kw_only=True)
class ReadSettings(_Reading):
    """How files become pairs of two languages. If other languages are read too, `all_langs` has the labels of all."""

    source_lang: str = ""
    target_lang: str = ""
    all_langs: tuple[str, ...] = ()
    is_glossary: bool = False  # a glossary's terms may be the very words that head a table, such as "English"

    def language_named(self, label: str) -> str | None:
        """Returns the language that a file's ending or a column's name stands for, even if the user has made it up."""
        own_labels = [normalise_label(lang) for lang in self.all_langs]
        return language_code(label) or (normalise_label(label) if normalise_label(label) in own_labels else None)


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(ReadSettings, _Splitting):
    """How files become clean splits of two languages."""


@dataclass(frozen=True, kw_only=True)
class MixtureSettings(_Splitting):
    """All that a run learns from, which may be several corpora in several languages.

    Args:
        corpus: A file, a prefix (train for train.en and train.de), a folder of splits, or a Hub dataset id.
            Several go in a list, where each may have a weight: '[a.tmx,{path: b.csv, weight: 2}]'.
        source_lang: The language to translate from, such as en, or several: [de,hsb]. For other tasks, the input's
            column or suffix.
        target_lang: The language to translate into, such as de or zh, or several. For other tasks, the output's column
            or suffix.
        temperature: Directions with few pairs are repeated, so that a direction's share of an epoch follows its pairs
            to the power of 1 / temperature. With 1, every pair comes once.
        monolingual: Text in a target language alone, one sentence a line, as in --data.monolingual.dsb FILE. The run
            translates it back, and learns from those pairs too.
    """

    corpus: str | WeightedCorpus | list[str | WeightedCorpus] = ""
    source_lang: Names = ""
    target_lang: Names = ""
    temperature: float = 2.0
    monolingual: dict[str, Names] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("source_lang", "target_lang"):
            object.__setattr__(self, name, _languages_in(getattr(self, name)))
        if not self.temperature >= 1:
            raise InputError(f"temperature must be at least 1, not {self.temperature}.")
        for path, weight in self.weights.items():
            if not 0 < weight <= MAX_WEIGHT:
                raise InputError(f"The weight of {path} must be above 0 and at most {MAX_WEIGHT}, not {weight}.")
        if (self.source_column or self.target_column) and len(self.language_pairs) > 1:
            raise InputError(
                f"{setting('data.source_column')} and {setting('data.target_column')} are for two languages. With "
                "more, name the languages in each table's header."
            )

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each corpus, by its name."""
        weights: dict[str, float] = {}
        for item in self.corpus if isinstance(self.corpus, list) else [self.corpus]:
            if isinstance(item, str):
                weights.setdefault(item, 1.0)
            else:
                weights[item["path"]] = item["weight"]
        return weights

    @property
    def corpus_names(self) -> list[str]:
        """The corpora in the order of reading. Those with a weight come first, since a copy of a pair is dropped."""
        weights = self.weights
        return sorted(weights, key=lambda name: (weights[name] == 1, -weights[name]))

    @property
    def directions(self) -> list[Direction]:
        """Each source language to each other target language. The corpora need not have pairs for them all."""
        sources, targets = listed(self.source_lang), listed(self.target_lang)
        # A language keeps the spelling that it has among the sources.
        targets = [_as_spelled_in(sources, target) if len(targets) + len(sources) > 2 else target for target in targets]
        directions = [Direction(*languages) for languages in product(sources, targets)]
        if len(directions) == 1:  # it may be a task within one language, such as paraphrasing
            return directions
        return [direction for direction in directions if direction.source != direction.target]

    @property
    def language_pairs(self) -> list[Direction]:
        """The directions, less each that is the reverse of an earlier one. Those two are read and split as one."""
        pairs: list[Direction] = []
        for direction in self.directions:
            if direction.reverse not in pairs:
                pairs.append(direction)
        return pairs

    @property
    def all_langs(self) -> tuple[str, ...]:
        """The labels of all the languages, if there are more than two."""
        labels = tuple(dict.fromkeys(label for pair in self.language_pairs for label in pair))
        return labels if len(labels) > 2 else ()

    def for_direction(self, direction: Direction) -> CorpusSettings:
        shared = {shared_field.name: getattr(self, shared_field.name) for shared_field in fields(_Splitting)}
        return CorpusSettings(
            source_lang=direction.source, target_lang=direction.target, all_langs=self.all_langs, **shared
        )

    def monolingual_files(self) -> dict[str, list[str]]:
        """Returns the files of text in one language, by that language's label among the targets."""
        targets = list(dict.fromkeys(direction.target for direction in self.directions))
        files: dict[str, list[str]] = {}
        for language, names in (self.monolingual or {}).items():
            matches = best_matches(language, targets)
            if len(matches) != 1:
                raise InputError(
                    f"Text in one language teaches a model to write that language, so {setting('data.monolingual')} "
                    f"takes a target language, and not {language}. The targets: {', '.join(targets)}."
                )
            files.setdefault(targets[matches[0]], []).extend(listed(names))
        return files


def _languages_in(given: Names) -> Names:
    """Returns one language as a string, and several as a list in which each comes once."""
    # A list comes as text from the commands that take no brackets, and if it holds `no`, which YAML reads as false.
    if isinstance(given, str) and "," in given and not parse_language(given):
        given = [label.strip() for label in given.strip("[]").split(",") if label.strip()]
    if isinstance(given, str):
        return given
    labels = list(dict.fromkeys(_as_spelled_in(given, label) for label in given))
    return labels if len(labels) > 1 else "".join(labels)


def _as_spelled_in(labels: list[str], label: str) -> str:
    """Returns the first of the labels that names the same language as this one, or else this one."""
    language = parse_language(label)
    return next((other for other in labels if language and parse_language(other) == language), label)
