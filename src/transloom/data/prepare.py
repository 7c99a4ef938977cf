"""From a clean corpus to what training needs: a tokenizer, and the text with its lengths in tokens."""

from dataclasses import dataclass

import datasets
import numpy as np
from transformers import PreTrainedTokenizerFast

from .atomic import written_atomically
from .cache import Columns, cache_folder, cache_key, column, derive_columns
from .cleaning import mix
from .corpus import Corpus, Split, load_corpus
from .errors import InputError
from .settings import DataSettings
from .tokenizer import encode, load_tokenizer, train_tokenizer

# BPE holds every distinct word in memory, and a sample this large already gives the same common merges.
TOKENIZER_SAMPLE_WIDTH = 20_000_000


@dataclass
class Prepared:
    corpus: Corpus
    tokenizer: PreTrainedTokenizerFast
    train: datasets.Dataset  # text, which is tokenized batch by batch
    source_lengths: np.ndarray
    target_lengths: np.ndarray

    def max_length_ratio(self) -> float:
        """Room for 99.9% of the training targets, and never less than twice the source."""
        ratios = (self.target_lengths - 10) / self.source_lengths
        return round(max(2.0, float(np.quantile(ratios, 0.999))), 2)


def prepare(settings: DataSettings, tokenizer: PreTrainedTokenizerFast | None = None) -> Prepared:
    """Trains a tokenizer, on the training split alone, unless one is given."""
    corpus = load_corpus(settings.corpus, settings)
    train = corpus["train"]
    if tokenizer is None:
        tokenizer = _trained_tokenizer(train, settings.vocab_size)
    source_lengths, target_lengths = _lengths(train.dataset(), tokenizer)
    fits = np.maximum(source_lengths, target_lengths) <= settings.max_tokens
    if not fits.any():
        raise InputError(f"Every training pair has more than {settings.max_tokens} tokens. Raise --data.max_tokens.")
    train.drop("over_max_tokens", ~fits)
    return Prepared(corpus, tokenizer, train.dataset(), source_lengths[fits], target_lengths[fits])


def _trained_tokenizer(train: Split, vocab_size: int) -> PreTrainedTokenizerFast:
    path = cache_folder() / "tokenizers" / f"{cache_key(train.fingerprint(), vocab_size)}.json"
    if not path.exists():
        measures = train.origin.measures
        rows = train.rows[np.argsort(mix(measures.pair_hash[train.rows]), kind="stable")]
        widths = np.cumsum(measures.source.width[rows] + measures.target.width[rows])
        sources, targets = Split(train.origin, np.sort(rows[widths <= TOKENIZER_SAMPLE_WIDTH])).texts()
        with written_atomically(path) as draft:
            draft.write_text(train_tokenizer(sources + targets, vocab_size).to_str(), encoding="utf-8")
    return load_tokenizer(path.read_text(encoding="utf-8"))


def _lengths(pairs: datasets.Dataset, tokenizer: PreTrainedTokenizerFast) -> tuple[np.ndarray, np.ndarray]:
    def count(batch: Columns) -> Columns:
        return {side: [len(ids) for ids in encode(tokenizer, batch[side])] for side in ("source", "target")}

    key = cache_key(tokenizer.backend_tokenizer.to_str())
    lengths = derive_columns(pairs, count, {"source": "int32", "target": "int32"}, key, "Tokenizing")
    return column(lengths, "source"), column(lengths, "target")
