"""BLEU, chrF and chrF++, with their confidence intervals. sacrebleu computes them all, on detokenised text.

Throughout, `references` holds one or more reference sets, and each set has one line for each hypothesis.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from transloom.common.errors import InputError, setting
from transloom.text.languages import Direction, language_code, language_of_country
from transloom.text.writing_systems import OTHER_UNSPACED_SCRIPTS, is_in_script, script_of

References = Sequence[Sequence[str]]

# Each metric's key in a report, and its name in print.
METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++"}
MIN_USEFUL_BLEU, MIN_USEFUL_CHRF = 5, 35  # below both, hardly a phrase is right

# BLEU counts words, and these are the ways to find them. sacrebleu's other tokenizers would download a model.
TOKENIZERS = ("13a", "zh", "ja-mecab", "ko-mecab", "intl", "char", "none")
_DEFAULT_TOKENIZER = "13a"
_TOKENIZER_BY_SCRIPT = {
    "Hans": "zh", "Hant": "zh", "Hani": "zh", "Jpan": "ja-mecab", "Kore": "ko-mecab", "Hang": "ko-mecab",
    # These have no spaces between words, and sacrebleu has no word splitter for them.
    **dict.fromkeys(OTHER_UNSPACED_SCRIPTS, "char"),
}  # fmt: skip


def corpus_scores(
    hypotheses: Sequence[str], references: References, lang: str | None, tokenize: str | None = None
) -> dict[str, Any]:
    """Returns `bleu`, `chrf`, `chrf++` and their signatures.

    Segments that have no reference are left out. If there are any, `blank_references` counts them.
    """
    scored_hypotheses, scored_references = scorable(hypotheses, references)
    scores: dict[str, Any] = {}
    for key, metric in _metrics(references, lang, tokenize).items():
        scores[key] = metric.corpus_score(scored_hypotheses, scored_references).score
        scores[f"{key}_signature"] = str(metric.get_signature())
    if len(scored_hypotheses) < len(hypotheses):
        scores["blank_references"] = len(hypotheses) - len(scored_hypotheses)
    return scores


def _metrics(references: References, lang: str | None, tokenize: str | None) -> dict[str, Metric]:
    """Returns sacrebleu's metrics, by their keys in a report."""
    return {
        "bleu": bleu_metric(lang, tokenize or tokenizer_for_text(lang, references[0])),
        "chrf": CHRF(),
        "chrf++": CHRF(word_order=2),  # counts words and pairs of words, as well as runs of characters
    }


def scores_with_confidence(
    systems: Sequence[Sequence[str]], references: References, lang: str | None, tokenize: str | None
) -> list[dict[str, Any]]:
    """Returns the scores of each system's hypotheses, with 95% confidence intervals from bootstrap resampling.

    Each system but the first also gets the p-value of its difference from the first.
    """
    system_scores = [corpus_scores(system, references, lang, tokenize) for system in systems]
    metrics = _metrics(references, lang, tokenize)
    named_systems: Any = []
    for number, system in enumerate(systems):
        scored_hypotheses, scored_references = scorable(system, references)
        named_systems.append((str(number), scored_hypotheses))

    paired_bootstrap = PairedTest(named_systems, metrics, scored_references, test_type="bs")
    _signatures, table = paired_bootstrap()
    # The table's first column names the systems, and each of the others has one metric's results.
    metric_columns: list[Any] = list(table.values())[1:]
    for metric, column in zip(metrics, metric_columns, strict=True):
        for scores, result in zip(system_scores, column, strict=True):
            scores[f"{metric}_mean"] = float(result.mean)
            scores[f"{metric}_ci"] = float(result.ci)
            if result.p_value is not None:
                # sacrebleu counts the resamples that exceed the difference. Between a system and its copy none does,
                # so it would give its lowest p-value where there is no difference at all.
                is_tie = result.score == column[0].score
                scores[f"{metric}_p_value"] = 1.0 if is_tie else float(result.p_value)
    return system_scores


def scores_of_rows(
    rows: Sequence[int], hypotheses: Sequence[str], references: References, lang: str | None, tokenize: str | None
) -> dict[str, float]:
    """Returns the scores of a part of a test set, without their signatures."""
    chosen_hypotheses = [hypotheses[row] for row in rows]
    chosen_references = [[reference_set[row] for row in rows] for reference_set in references]
    scores = corpus_scores(chosen_hypotheses, chosen_references, lang, tokenize)
    return {key: scores[key] for key in METRIC_NAMES}


def unseen_scores(
    hypotheses: Sequence[str], references: References, was_seen: Sequence[bool], lang: str | None, tokenize: str | None
) -> dict[str, Any]:
    """Returns the entry "unseen" of a report: how many pairs were seen in training, and the scores of the others.

    If no pair was seen, there is no such entry.
    """
    if not any(was_seen):
        return {}
    rows = [row for row in rows_with_references(references) if not was_seen[row]]
    unseen: dict[str, Any] = {"seen": sum(was_seen), "sentences": len(rows)}
    if rows:
        unseen |= scores_of_rows(rows, hypotheses, references, lang, tokenize)
    return {"unseen": unseen}


def mean_scores(by_direction: Mapping[Direction, dict[str, Any]]) -> dict[str, Any]:
    """Returns one direction's scores as they are. Of several it returns the means, with each under "directions"."""
    first, *others = by_direction.values()
    if not others:
        return first
    keys = [key for key in ("loss", *METRIC_NAMES) if key in first]
    means = {key: fmean(scores[key] for scores in by_direction.values()) for key in keys}
    return means | {"directions": {str(direction): scores for direction, scores in by_direction.items()}}


def scores_to_log(split: str, scores: Mapping[str, Any]) -> dict[str, float]:
    """Returns a split's numbers under the names that logs have, such as "test/bleu" and "test/de-hsb/bleu"."""
    numbers = {f"{split}/{key}": scores[key] for key in ("loss", *METRIC_NAMES) if key in scores}
    for direction, direction_scores in scores.get("directions", {}).items():
        numbers |= scores_to_log(f"{split}/{direction}", direction_scores)
    return numbers


def cannot_translate(scores: Mapping[str, Any], copy_scores: Mapping[str, Any]) -> bool:
    """Whether translations score next to nothing, or no more than their sources do."""
    # BLEU is 0 for any test set of single words, so there chrF decides.
    is_poor = scores["bleu"] < MIN_USEFUL_BLEU and scores["chrf"] < MIN_USEFUL_CHRF
    return bool(is_poor or scores["chrf"] <= copy_scores["chrf"])


def describe_scores(scores: Mapping[str, Any], prefix: str = "") -> str:
    """Returns scores as lines for a person to read. `prefix`, such as "test ", goes before each score."""
    if "directions" in scores:
        lines = [f"{prefix}{name}: {_describe_direction(own)}" for name, own in scores["directions"].items()]
        return "\n".join([*lines, f"{prefix}mean: {list_scores(scores)}"])
    lines = []
    for key, name in METRIC_NAMES.items():
        if key not in scores:  # a run's stored scores may be older than a metric
            continue
        parts = [f"{prefix}{name} {scores[key]:.2f}"]
        if f"{key}_ci" in scores:
            parts.append(f"(95% of resamples: {scores[f'{key}_mean']:.2f} ± {scores[f'{key}_ci']:.2f})")
        if f"{key}_p_value" in scores:
            parts.append(f"p = {scores[f'{key}_p_value']:.4f}")
        parts.append(scores[f"{key}_signature"])
        lines.append("  ".join(parts))
    if "loss" in scores:
        lines.append(f"{prefix}loss {scores['loss']:.3f}")
    if "blank_references" in scores:
        lines.append(f"{prefix}segments left out, because their references are blank: {scores['blank_references']:,}")
    if unseen := scores.get("unseen"):
        lines.append(f"{prefix}pairs with a sentence that the model was trained on, or a near-copy: {unseen['seen']:,}")
        if unseen["sentences"]:
            lines.append(f"The {unseen['sentences']:,} unseen pairs have {list_scores(unseen)}.")
        else:
            lines.append("No pair is unseen, so the score says nothing about new text.")
    return "\n".join(lines)


def _describe_direction(scores: Mapping[str, Any]) -> str:
    text = list_scores(scores)
    if wrong_language := scores.get("wrong_language"):
        text += f"; {wrong_language:.1%} in another language"
    if unseen := scores.get("unseen"):
        text += f"; {unseen['seen']:,} pairs have a sentence that the model was trained on"
    return text


def list_scores(scores: Mapping[str, Any]) -> str:
    """Returns the scores as a part of a sentence, such as "BLEU 38.40, chrF 62.15, chrF++ 60.02"."""
    return ", ".join(f"{name} {scores[key]:.2f}" for key, name in METRIC_NAMES.items() if key in scores)


def scorable(hypotheses: Sequence[str], references: References) -> tuple[list[str], list[list[Any]]]:
    """Returns the hypotheses and the references as sacrebleu must get them.

    Segments that have no reference are left out, any other blank reference becomes None, and all text is composed.
    """
    # Given unequal lengths, sacrebleu would score the overlap and say nothing.
    lengths = [len(reference_set) for reference_set in references]
    if set(lengths) != {len(hypotheses)}:
        raise InputError(f"There are {len(hypotheses)} translations, but the sets of references have {lengths}.")
    if not hypotheses:
        raise InputError("There are no sentences to score.")
    rows = rows_with_references(references)
    if not rows:
        raise InputError("Every reference is blank, so there is nothing to score against.")

    scored_references = []
    for reference_set in references:
        texts = [reference_set[row] for row in rows]
        scored_references.append([_composed(text) if text.strip() else None for text in texts])
    return [_composed(hypotheses[row]) for row in rows], scored_references


def rows_with_references(references: References) -> list[int]:
    """Returns the indices of the segments that have at least one reference that is not blank."""
    segments = zip(*references, strict=True)
    return [row for row, texts in enumerate(segments) if any(text.strip() for text in texts)]


def _composed(text: str) -> str:
    """Returns text with each accent joined to its letter. Stored apart, they look the same but would match nothing."""
    return unicodedata.normalize("NFC", text)


def bleu_metric(lang: str | None, tokenize: str | None = None) -> BLEU:
    """Returns sacrebleu's BLEU with the tokenizer that `tokenize` names, or else that of the language's script."""
    tokenize = tokenize or tokenizer_for_text(lang, reference_set=[])
    if tokenize not in TOKENIZERS:
        raise InputError(f"There is no BLEU tokenizer {tokenize!r}. Choose from: {', '.join(TOKENIZERS)}.")
    try:
        # `force` silences the warning that the text looks tokenised already, which is just what "none" is for.
        return BLEU(tokenize=tokenize, force=tokenize == "none")
    except RuntimeError as error:
        extra = tokenize.removesuffix("-mecab")
        raise InputError(
            f'BLEU with {tokenize} needs a word splitter: pip install "sacrebleu[{extra}]". '
            f"Or score by character, with {setting('model.bleu_tokenize', 'char')}."
        ) from error


def tokenizer_for_text(lang: str | None, reference_set: Sequence[str]) -> str:
    """Returns the tokenizer for the language's script or, if `lang` does not tell that, for the references' script."""
    script = script_of(lang, reference_set)
    if script == "Jpan" and not language_code(lang):
        return "char"  # MeCab may not be installed, and a run would find that out only at its first validation
    return _TOKENIZER_BY_SCRIPT.get(script, _DEFAULT_TOKENIZER)


def refuse_country_code(lang: str) -> None:
    """Refuses a code such as "cn" or "jp", which would get the default tokenizer and so a wrong BLEU."""
    if meant := language_of_country(lang):
        raise InputError(f"{lang!r} is the code of a country, and of no language. Did you mean {meant}?")


def refuse_wrong_language(lang: str, reference_set: Sequence[str], file_name: str) -> None:
    """Refuses a language that the references are not written in, because the language chooses BLEU's tokenizer."""
    refuse_country_code(lang)
    texts = [text for text in reference_set if text.strip()]
    in_script_count = sum(is_in_script(text, lang) for text in texts)
    if in_script_count < len(texts) / 2:
        raise InputError(
            f"Most of {file_name} is not in the script of {lang!r}. "
            f"Check {setting('lang')}, or choose with {setting('model.bleu_tokenize')}."
        )
