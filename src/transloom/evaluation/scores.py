"""BLEU and chrF, from sacrebleu, on detokenised text."""

from collections.abc import Sequence
from typing import TypedDict

from sacrebleu.metrics import BLEU, CHRF

from transloom.text.errors import InputError
from transloom.text.languages import language_code

# sacrebleu's other tokenizers download a model.
TOKENIZERS = ("13a", "zh", "ja-mecab", "ko-mecab", "intl", "char", "none")
_TOKENIZER_OF = {"zh": "zh", "yue": "zh", "wuu": "zh", "lzh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
# No spaces between words, and no word splitter in sacrebleu.
_TOKENIZER_OF |= dict.fromkeys(["th", "lo", "km", "my", "bo"], "char")


class Scores(TypedDict):
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def corpus_scores(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], lang: str | None, tokenize: str | None = None
) -> Scores:
    """`references` holds one or more whole sets, each as long as `hypotheses`."""
    # Given unequal lengths, sacrebleu scores the overlap and says nothing.
    if not references or any(len(one_set) != len(hypotheses) for one_set in references):
        lengths = [len(one_set) for one_set in references]
        raise InputError(f"There are {len(hypotheses)} translations, but the sets of references have {lengths}.")
    if not hypotheses:
        raise InputError("There are no sentences to score.")
    bleu, chrf = bleu_metric(lang, tokenize), CHRF()
    return Scores(
        bleu=bleu.corpus_score(hypotheses, references).score,
        chrf=chrf.corpus_score(hypotheses, references).score,
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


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
