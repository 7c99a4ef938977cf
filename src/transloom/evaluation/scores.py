"""BLEU and chrF, from sacrebleu, on detokenised text."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import regex
from sacrebleu.metrics import BLEU, CHRF

from transloom.common.errors import InputError
from transloom.text.languages import language_code, language_of_country

# sacrebleu's other tokenizers download a model.
TOKENIZERS = ("13a", "zh", "ja-mecab", "ko-mecab", "intl", "char", "none")
_TOKENIZER_OF = {"zh": "zh", "yue": "zh", "wuu": "zh", "lzh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
# No spaces between words, and no word splitter in sacrebleu.
_TOKENIZER_OF |= dict.fromkeys(["th", "lo", "km", "my", "bo"], "char")
_HAN = regex.compile(r"\p{Han}")


def corpus_scores(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], lang: str | None, tokenize: str | None = None
) -> dict[str, Any]:
    """Returns `bleu`, `chrf` and their signatures, and `blank_references` if any segments were left out for that.

    `references` holds one or more whole sets, each as long as `hypotheses`.
    """
    kept, kept_references = scorable(hypotheses, references)
    bleu, chrf = bleu_metric(lang, tokenize or tokenizer_for_text(lang, references[0])), CHRF()
    scores = {
        "bleu": bleu.corpus_score(kept, kept_references).score,
        "chrf": chrf.corpus_score(kept, kept_references).score,
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
    }
    if len(kept) < len(hypotheses):
        scores["blank_references"] = len(hypotheses) - len(kept)
    return scores


def scorable(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[list[str], list[list[Any]]]:
    """Returns the segments that have a reference, in composed Unicode. sacrebleu takes None for a missing reference."""
    # Given unequal lengths, sacrebleu scores the overlap and says nothing.
    if not references or any(len(one_set) != len(hypotheses) for one_set in references):
        lengths = [len(one_set) for one_set in references]
        raise InputError(f"There are {len(hypotheses)} translations, but the sets of references have {lengths}.")
    if not hypotheses:
        raise InputError("There are no sentences to score.")
    rows = rows_with_references(references)
    if not rows:
        raise InputError("Every reference is blank, so there is nothing to score against.")
    return [_composed(hypotheses[row]) for row in rows], [
        [_composed(one_set[row]) if one_set[row].strip() else None for row in rows] for one_set in references
    ]


def rows_with_references(references: Sequence[Sequence[str]]) -> list[int]:
    return [row for row, texts in enumerate(zip(*references, strict=True)) if any(text.strip() for text in texts)]


def _composed(text: str) -> str:
    """An accent may be stored apart from its letter. It looks the same, but would match nothing."""
    return unicodedata.normalize("NFC", text)


def unseen_scores(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    was_seen: Sequence[bool],
    lang: str | None,
    tokenize: str | None,
) -> dict[str, Any]:
    """Returns the entry "unseen" of a report: how many pairs were seen in training, and the scores of the others.

    If no pair was seen, there is no such entry.
    """
    if not any(was_seen):
        return {}
    rows = [row for row in rows_with_references(references) if not was_seen[row]]
    unseen: dict[str, Any] = {"seen": sum(was_seen), "sentences": len(rows)}
    if rows:
        unseen_references = [[reference_set[row] for row in rows] for reference_set in references]
        scores = corpus_scores([hypotheses[row] for row in rows], unseen_references, lang, tokenize)
        unseen |= {"bleu": scores["bleu"], "chrf": scores["chrf"]}
    return {"unseen": unseen}


def describe_scores(scores: Mapping[str, Any], prefix: str = "") -> str:
    """Returns scores as lines for a person to read, each starting with `prefix`."""
    lines = []
    for key, name in [("bleu", "BLEU"), ("chrf", "chrF")]:
        words = [f"{prefix}{name} {scores[key]:.2f}"]
        if f"{key}_ci" in scores:
            words.append(f"(95% of resamples: {scores[f'{key}_mean']:.2f} ± {scores[f'{key}_ci']:.2f})")
        if f"{key}_p_value" in scores:
            words.append(f"p = {scores[f'{key}_p_value']:.4f}")
        lines.append("  ".join([*words, scores[f"{key}_signature"]]))
    if "loss" in scores:
        lines.append(f"{prefix}loss {scores['loss']:.3f}")
    if "blank_references" in scores:
        lines.append(f"{prefix}segments left out, because their references are blank: {scores['blank_references']:,}")
    if unseen := scores.get("unseen"):
        lines.append(f"{prefix}pairs with a sentence that the model was trained on, or a near-copy: {unseen['seen']:,}")
        if unseen["sentences"]:
            lines.append("The {sentences:,} unseen pairs have BLEU {bleu:.2f}, chrF {chrf:.2f}.".format(**unseen))
        else:
            lines.append("No pair is unseen, so the score says nothing about new text.")
    return "\n".join(lines)


def tokenizer_for_text(lang: str | None, references: Sequence[str]) -> str | None:
    """Returns the tokenizer for Chinese if the references are Chinese and `lang` names no language."""
    if language_code(lang):
        return None
    return "zh" if 2 * sum(bool(_HAN.search(text)) for text in references) > len(references) else None


def refuse_country_code(lang: str) -> None:
    if meant := language_of_country(lang):
        raise InputError(f"{lang!r} is the code of a country, and of no language. Did you mean {meant}?")


def bleu_metric(lang: str | None, tokenize: str | None = None) -> BLEU:
    tokenize = tokenize or _TOKENIZER_OF.get(language_code(lang) or "", "13a")
    if tokenize not in TOKENIZERS:
        raise InputError(f"There is no BLEU tokenizer {tokenize!r}. Choose from: {', '.join(TOKENIZERS)}.")
    try:
        return BLEU(tokenize=tokenize, force=tokenize == "none")
    except RuntimeError as error:
        raise InputError(
            f'BLEU with {tokenize} needs a word splitter: pip install "sacrebleu[{tokenize[:2]}]". '
            "Or score by character, with --tokenize char (--model.bleu_tokenize char in fit)."
        ) from error
