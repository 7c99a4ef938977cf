"""BLEU and chrF, from sacrebleu, on detokenised text."""

import unicodedata
from collections.abc import Sequence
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
    seen: Sequence[bool],
    lang: str | None,
    tokenize: str | None,
) -> dict[str, Any]:
    """Returns how many pairs were `seen` in training, and the number and the scores of the others."""
    rows = [row for row in rows_with_references(references) if not seen[row]]
    counts = {"seen": sum(seen), "sentences": len(rows)}
    if not rows:
        return counts
    own, *theirs = ([texts[row] for row in rows] for texts in (hypotheses, *references))
    scores = corpus_scores(own, theirs, lang, tokenize)
    return counts | {"bleu": scores["bleu"], "chrf": scores["chrf"]}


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
